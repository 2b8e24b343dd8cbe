"""The one way in which loops are compiled."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import is_jitted


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache on disk.

    Sums may be reordered, which lets them use vector units; inf and NaN keep their meaning.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    # Numba renews a cached function when its own file changes, so the files of those it calls go in its name.
    used = (function.__globals__[name] for name in function.__code__.co_names if name in function.__globals__)
    files = {inspect.getfile(other.py_func) for other in used if is_jitted(other)} - {
        inspect.getfile(function)
    }
    if files:
        source = b"".join(Path(file).read_bytes() for file in sorted(files))
        function.__qualname__ += f"_{zlib.crc32(source):x}"
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(**options)(function)
