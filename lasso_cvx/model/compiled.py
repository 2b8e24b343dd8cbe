"""The one way in which loops are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted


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


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache on disk where that is possible.

    Sums may be reordered, which lets them use vector units; inf and NaN keep their meaning.
    """
    kernel = numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(function)
    with suppress(OSError, RuntimeError, ValueError):  # no folder can be written, or there is no source file
        # Numba renews a cached function when its own file changes, so the other files go in its name.
        if source := _source_of_callees(function):
            function.__qualname__ += f"_{zlib.crc32(source):x}"
        kernel._cache = _OptionalCache(function)  # where cache=True would put Numba's own
    return kernel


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
