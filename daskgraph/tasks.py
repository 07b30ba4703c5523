"""Building task graphs cheaply, with names that read well on the dashboard.

`dask.delayed` searches every argument for tasks, and optimises the graph upstream of each that it
finds in a keyword or a list. Here a task may only be an argument, or in a list that is one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.utils import funcname

from daskgraph.errors import ClusterError

RELEASE = version("daskgraph")

_prefix = ContextVar("prefix", default="")


@contextmanager
def naming(stage: str) -> Iterator[None]:
    """Put the stage before the names of the tasks that are made in the block."""
    token = _prefix.set(f"{stage}:")
    try:
        yield
    finally:
        _prefix.reset(token)


def task(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Delayed:
    """A call for later, named after its function. An argument may be a task or a list of them."""
    key = f"{_prefix.get()}{funcname(function).strip('_')}-{uuid4().hex}"
    upstream: list[Any] = []

    def refer(value: Any) -> Any:
        if isinstance(value, list) and any(isinstance(item, Delayed) for item in value):
            return List(*map(refer, value))
        if isinstance(value, Delayed):
            upstream.append(value)
            return TaskRef(value.key)
        return value

    keywords = {name: refer(value) for name, value in kwargs.items()}
    call = Task(key, _call, RELEASE, function, *map(refer, args), **keywords)
    return Delayed(key, HighLevelGraph.from_collections(key, {key: call}, upstream))


def each(function: Callable[..., Any], *lists: Sequence[Any], **shared: Any) -> list[Delayed]:
    """One task for each place of the lists."""
    return [task(function, *items, **shared) for items in zip(*lists, strict=True)]


def total(parts: Sequence[Delayed], at_once: int = 8) -> Delayed:
    """A sum in a fixed tree, so that its rounding is the same on any cluster."""
    if len(parts) == 1:
        return parts[0]
    groups = (list(parts[start : start + at_once]) for start in range(0, len(parts), at_once))
    return total([task(sum, rest, first) if rest else first for first, *rest in groups], at_once)


def keys_named(result: Delayed, name: str) -> list[Any]:
    """The keys of the tasks with this name on the way to `result`."""
    keys = result.__dask_graph__()
    return [key for key in keys if str(key[0] if isinstance(key, tuple) else key).startswith(name)]


def gather(*items: Any) -> list[Any]:
    return list(items)


def _call(release: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if release != RELEASE:  # A worker that has just joined gets tasks before it is found out.
        raise ClusterError(f"A worker has daskgraph {RELEASE}. Install {release} on all of them.")
    return function(*args, **kwargs)
