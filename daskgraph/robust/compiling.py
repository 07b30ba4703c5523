"""The one compile policy of every kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_compile = partial(
    numba.njit,
    nogil=True,
    error_model="numpy",
    no_cfunc_wrapper=True,
    fastmath={"reassoc", "contract", "nsz", "arcp"},
)


def kernel(function: Function, inline: str = "never") -> Function:
    """Compile on first call, and keep the machine code on disk where a folder is writable."""
    try:
        return cast(Function, _compile(inline=inline, cache=True)(function))
    except RuntimeError:
        return cast(Function, _compile(inline=inline)(function))


def inlined(function: Function) -> Function:
    """A kernel that is compiled as part of its one caller, which shortens the first run."""
    return kernel(function, "always")
