"""Loops over pixels, written as plain Python on NumPy arrays and compiled by Numba.

They release the interpreter's lock, so several frames are drawn at once. A compiled kernel is cached until its own
file changes, so it takes any constant of another file as an argument.
"""

import hashlib
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Arithmetic may be reordered, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}

unsigned: Any = numba.uint64  # an index that cannot be negative is not checked for counting from the end


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compiled on its first call, since importing the pack must write nothing."""

    @cache
    def compiled() -> Callable[Arguments, Result]:
        # ComfyUI and the command import this package under different names, and one cannot load the other's cache.
        function.__qualname__ += "_" + hashlib.sha256(function.__module__.encode()).hexdigest()[:8]
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS)

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return compiled()(*arguments, **keywords)

    return call


def part(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function that only kernels of the same file call."""
    return numba.njit(function, inline="always", **_OPTIONS)
