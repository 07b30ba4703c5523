"""The values of finished tasks, in files that are either whole or ignored."""

import dataclasses
import io
import pickle
import zlib
from dataclasses import dataclass
from typing import Any

import zarr

from daskgraph.stores import DamageError, Location, explaining_storage, open_array, read_through
from daskgraph.stores.paths import reaching, write_whole

NUMPY_PARTS = ("_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar")


@dataclass(frozen=True)
class Checkpoint:
    """A file of a checksum and a pickle. A zarr array in the value must lie beside the file."""

    folder: Location
    name: str

    def write(self, value: Any) -> None:
        _Pickler(buffer := io.BytesIO(), protocol=5).dump(value)
        content = buffer.getvalue()
        with reaching(self.folder):
            write_whole(self.folder / self.name, _checksum(content) + content)

    def read(self, *, arrays_too: bool = False) -> Any:
        """Raises DamageError unless the value is there and whole."""
        with reaching(self.folder):
            try:
                content = (self.folder / self.name).read_bytes()
            except FileNotFoundError:
                content = b""
        if content[:4] != _checksum(memoryview(content)[4:]):
            raise DamageError(
                f"The checkpoint {self.folder / self.name} is lost or damaged. Repeat the command."
            )
        buffer = io.BytesIO(content)
        buffer.seek(4)
        return _Unpickler(buffer, self.folder, arrays_too).load()

    def is_whole(self) -> bool:
        try:
            self.read(arrays_too=True)
        except DamageError:
            return False
        return True


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4)


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return value.basename if isinstance(value, zarr.Array) else None


class _Unpickler(pickle.Unpickler):
    """Builds arrays and our own records only, so that a file in a shared folder runs no code."""

    def __init__(self, file: io.BytesIO, folder: Location, arrays_too: bool) -> None:
        super().__init__(file)
        self.folder, self.arrays_too = folder, arrays_too

    def persistent_load(self, name: str) -> zarr.Array:
        array = open_array(self.folder, name)
        if self.arrays_too:
            with explaining_storage():
                read_through(array)
        return array

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in NUMPY_PARTS:
            return super().find_class(module, name)
        if package == "daskgraph" and name.isidentifier():
            try:
                found = super().find_class(module, name)
            except (AttributeError, ImportError):
                found = None
            is_record = dataclasses.is_dataclass(found) or hasattr(found, "_fields")
            if is_record and found.__module__ == module:
                return found
        raise DamageError(f"A checkpoint in {self.folder} holds a {module}.{name}.")
