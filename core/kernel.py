"""The decorator for compiled loops."""

import sys
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from .. import __version__
from .folders import cache_folder, remove_abandoned

_PACKAGE = __name__.partition(".")[0]
_decorating = threading.Lock()

# Lets sums vectorise while NaN still means nodata, which `fastmath=True` would break.
REORDER = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, cached and without the GIL: `@kernel` or `@kernel(fastmath=REORDER)`."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        config: Any = numba.config
        with _decorating:
            others_cache, config.CACHE_DIR = config.CACHE_DIR, str(_cache(function.__module__))
            try:
                return numba.njit(nogil=True, cache=True, error_model="numpy", **options)(function)
            finally:
                config.CACHE_DIR = others_cache

    return compile_lazily(function) if function else compile_lazily


@cache
def _cache(module: str) -> Path:
    """A folder outside the plugin's, which may be read-only.

    numba crashes on a cache written under another package name, and misses a change to a callee
    or a constant in another file. So the folder is named after all of those.
    """
    own = cache_folder() / "kernels" / f"{module}-{__version__}-{_fingerprint(module):08x}"
    remove_abandoned(set(own.parent.glob(f"{module}-*")) - {own})
    return own


@cache
def _fingerprint(module: str) -> int:
    """A checksum of a module's text, its constants, and the compiled code that it imports."""
    names = vars(sys.modules[module])
    constants = [
        value
        for name, value in names.items()
        if isinstance(value, int | float | tuple) and not name.startswith("__")
    ]
    # Kernels and intrinsics wrap their Python function, and so carry its module's name.
    compiled = {
        value.__module__ for value in names.values() if type(value).__module__.startswith("numba.")
    }
    callees = [_fingerprint(one) for one in sorted(compiled - {module}) if one.startswith(_PACKAGE)]
    return zlib.crc32(Path(names["__file__"]).read_bytes() + repr((constants, callees)).encode())
