"""A bound on the memory of a run without a cluster, whose workers would see to that themselves."""

import pickle
from collections import UserDict
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import cloudpickle
import zict
from dask.sizeof import sizeof

from daskgraph.stores import Location
from daskgraph.stores.paths import remove

HELD_BYTES = 2**29


@contextmanager
def spilling(folder: Location | None) -> Iterator[MutableMapping[Any, Any]]:
    """A place for the values of tasks. Given a local folder, the least recently used go there."""
    if not isinstance(folder, Path):
        yield {}
        return
    remove(folder)
    folder.mkdir(0o700)
    try:
        yield zict.Buffer({}, _Files(folder), HELD_BYTES, lambda _, value: sizeof(value))
    finally:
        remove(folder)


class _Files(UserDict[Any, Any]):
    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, {}

    def __setitem__(self, key: Any, value: Any) -> None:
        with (path := self.folder / uuid4().hex).open("wb") as file:
            cloudpickle.dump(value, file)
        self.data[key] = path

    def __getitem__(self, key: Any) -> Any:
        with self.data[key].open("rb") as file:
            return pickle.load(file)

    def __delitem__(self, key: Any) -> None:
        self.data.pop(key).unlink()
