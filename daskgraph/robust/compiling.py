"""The one compile policy of every kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba

# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_compile = partial(
    numba.njit,
    nogil=True,
    error_model="numpy",
    no_cfunc_wrapper=True,
    fastmath={"reassoc", "contract", "nsz", "arcp"},
)


def kernel[Function: Callable[..., Any]](function: Function, inline: str = "never") -> Function:
    """Compile on first call, and keep the machine code on disk where a folder is writable."""
    try:
        return cast(Function, _compile(inline=inline, cache=True)(function))
    except RuntimeError:
        return cast(Function, _compile(inline=inline)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that is compiled as part of its one caller, which shortens the first run."""
    return kernel(function, "always")
