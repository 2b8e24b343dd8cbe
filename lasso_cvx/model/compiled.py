"""The one way in which loops are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, is_jitted


class _OptionalCache(FunctionCache):
    """Numba's cache on disk, except that a damaged file or a full disk costs only a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # an empty index, so that the next save repairs the cache
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any], reorders: bool = True) -> Any:
    """Compile on first use, and cache on disk where that is possible.

    If it `reorders`, sums may be reordered, which lets them use vector units; inf and NaN keep their meaning.
    """
    fastmath = {"reassoc", "contract"} if reorders else False
    kernel = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(OSError, RuntimeError, ValueError):  # no folder can be written, or there is no source file
        # Numba renews a cached function when its own file changes, so the other files go in its name.
        if source := _source_of_callees(function):
            function.__qualname__ += f"_{zlib.crc32(source):x}"
        kernel._cache = _OptionalCache(function)  # where cache=True would put Numba's own
    return kernel


@cache
def _callback(method: Callable[..., Any]) -> Any:
    real = numba.float64
    callback: Any = CFunc(
        method, ((numba.intp, real, real), real), locals={}, options={"error_model": "numpy"}
    )
    with suppress(OSError, RuntimeError, ValueError):
        callback._cache = _OptionalCache(method)
    callback.compile()
    return callback


def address_of(method: Callable[..., Any]) -> int:
    """Where the compiled form of a method of two numbers is, for `call`. It must not use `self`.

    A kernel that took the method itself would be compiled again for each one, and could not be cached.
    """
    return _callback(method).address


@intrinsic
def call(typing_context: Any, address: Any, first: Any, second: Any) -> Any:
    """In a kernel: the method at this address, applied to two numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[1].type, [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments)

    return numba.float64(numba.intp, numba.float64, numba.float64), generate


def _source_of_callees(function: Callable[..., Any]) -> bytes:
    """The other files whose kernels this one calls. Their loaders read them, as they may be in a zip."""
    used = (function.__globals__.get(name) for name in function.__code__.co_names)
    modules: list[Any] = [
        other.py_func.__globals__ for other in used if other is not None and is_jitted(other)
    ]
    loaders = {
        module["__file__"]: module["__loader__"] for module in modules if module is not function.__globals__
    }
    return b"".join(loaders[file].get_data(file) for file in sorted(loaders))
