"""A bound on the memory of a run without a cluster, whose workers would see to that themselves."""

import pickle
from collections import UserDict
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import cloudpickle
from dask.sizeof import sizeof

from daskgraph.stores import Location
from daskgraph.stores.paths import remove

HELD_BYTES = 768 * 2**20
LEAST_BYTES = 2**18
"""A smaller value is not worth a file."""


@contextmanager
def spilling(folder: Location | None) -> Iterator[MutableMapping[Any, Any]]:
    """A place for the values of tasks. Given a local folder, the oldest go there."""
    if not isinstance(folder, Path):
        yield {}
        return
    remove(folder)
    folder.mkdir(0o700)
    try:
        yield _Spilling(folder)
    finally:
        remove(folder)


class _Spilling(UserDict[Any, Any]):
    """A value that is read from its file stays there. The passes over the blocks are cycles, in
    which taking it back would push out, and write again, the very value that is needed next."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, {}
        self.sizes: dict[Any, int] = {}
        self.files: dict[Any, Path] = {}

    def __setitem__(self, key: Any, value: Any) -> None:
        self.data[key] = value
        if (size := sizeof(value)) >= LEAST_BYTES:
            self.sizes[key] = size
            while sum(self.sizes.values()) > HELD_BYTES:
                self._write(next(iter(self.sizes)))

    def _write(self, key: Any) -> None:
        with (path := self.folder / uuid4().hex).open("wb") as file:
            cloudpickle.dump(self.data[key], file)
        self.data[key], self.files[key] = None, path
        del self.sizes[key]

    def __getitem__(self, key: Any) -> Any:
        if key not in self.files:
            return self.data[key]
        with self.files[key].open("rb") as file:
            return pickle.load(file)

    def __delitem__(self, key: Any) -> None:
        del self.data[key]
        self.sizes.pop(key, None)
        if key in self.files:
            self.files.pop(key).unlink()
