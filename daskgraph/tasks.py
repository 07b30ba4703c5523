"""Building task graphs in time linear in their size.

`dask.delayed` optimises the whole graph upstream each time that it meets a task in a keyword or a
list. These functions hand it every task as a plain positional argument.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

from dask import delayed
from dask.delayed import Delayed
from dask.utils import funcname


def task(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Delayed:
    """A call for later, named after its function. An argument may be a task or a list of them."""
    values = [_gathered(value) for value in (*args, *kwargs.values())]
    key = f"{funcname(function).strip('_')}-{uuid4().hex}"
    return delayed(_call)(function, len(args), tuple(kwargs), *values, dask_key_name=key)


def each(function: Callable[..., Any], *lists: Sequence[Any], **shared: Any) -> list[Delayed]:
    """One task for each place of the lists."""
    return [task(function, *items, **shared) for items in zip(*lists, strict=True)]


def total(parts: Sequence[Delayed]) -> Delayed:
    """A sum in a fixed tree, so that its rounding is the same on any cluster."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return task(operator.add, total(parts[:half]), total(parts[half:]))


def _gathered(value: Any) -> Any:
    if isinstance(value, list) and any(isinstance(item, Delayed) for item in value):
        return task(gather, *value)
    return value


def gather(*items: Any) -> list[Any]:
    return list(items)


def _call(function: Callable[..., Any], count: int, names: Sequence[str], *values: Any) -> Any:
    return function(*values[:count], **dict(zip(names, values[count:], strict=True)))
