"""Opening, checking and writing a store."""

import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import dask
import numpy as np
import xarray as xr
import zarr

from daskgraph.errors import StoreError
from daskgraph.stores.chunks import (
    CHECKSUMMED,
    CHUNK,
    HARDLY_COMPRESSED,
    REPAIR,
    DamageError,
    explaining_storage,
    whole_store,
    zarr_store,
)
from daskgraph.stores.claims import CHECKPOINTS, check_only_ours, current, unfinished
from daskgraph.stores.marks import (
    FORMAT_VERSION,
    MARK,
    REQUIRED,
    Kind,
    attributes_in,
    differences,
    read_mark,
    read_metadata,
)
from daskgraph.stores.paths import Location, files_in, names_in, reaching, shown

BYTES_AT_ONCE = 2**25


def read_attributes(path: Location) -> dict[str, Any]:
    """A store's attributes; none if there is no zarr group at `path`."""
    return _attributes(path, read_metadata(current(path)))


def _attributes(path: Location, metadata: bytes) -> dict[str, Any]:
    """Raises if the metadata is too damaged to say whose it is."""
    with suppress(ValueError):
        json.loads(metadata or b"{}")
        attributes = attributes_in(metadata)
        if "daskgraph_kind" in attributes or "daskgraph_format" not in attributes:
            return attributes
    raise DamageError(f"{path} has a damaged {MARK}. Copy it again, or delete the store.")


def open_store(path: Location, kind: Kind) -> xr.Dataset:
    """Open a store of ours that has all its chunks. Only what labels an axis is read."""
    attributes = _attributes(path, metadata := read_metadata(place := current(path)))
    if attributes.get("daskgraph_kind") != kind:
        if lines := describe_unfinished(path):
            raise StoreError(f"{path} is {lines[0]}. Repeat its command to finish it.")
        verb = "ingest" if kind == "data" else "learn"
        found = f"is not a {kind} store" if path.exists() else "does not exist"
        raise StoreError(f"{shown(path)} {found}. Give the folder that `{verb}` wrote.")
    check_attributes(path, attributes, {"daskgraph_format": int})
    if attributes["daskgraph_format"] > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {attributes['daskgraph_format']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade daskgraph."
        )
    check_attributes(path, attributes, {"arrays": list, **REQUIRED[kind]})
    with _opening(path):
        dataset = xr.open_zarr(whole_store(place, metadata), consolidated=False, zarr_format=3)
    chunks = Counter(name.partition("/")[0] for name in files_in(place) if CHUNK.search(name))
    for name in dataset.attrs.pop("arrays"):
        if name not in dataset.variables or chunks[name] < _chunk_count(dataset[name]):
            raise DamageError(f"{path} has lost part of {name!r}. {REPAIR}")
    labels = [name for name in dataset if dataset[name].dims in (("node",), ("sample",))]
    with explaining_storage(path):
        return dataset.assign(dataset[labels].compute(scheduler=dask.get)).drop_encoding()


def check_attributes(path: Location, found: Mapping[str, Any], types: Mapping[str, type]) -> None:
    """The metadata has no checksum, so damage shows as an attribute that is lost or mistyped."""
    for name, kind in types.items():
        if not isinstance(found.get(name), kind):
            raise DamageError(f"{path} has a damaged {MARK}, without {name!r}. {REPAIR}")


def _chunk_count(array: xr.DataArray) -> int:
    return np.ceil(np.divide(array.shape, array.encoding["chunks"])).prod()


@contextmanager
def _opening(path: Location) -> Iterator[None]:
    try:
        with explaining_storage(path), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Object at .* is not recognized")
            yield
    except (AssertionError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise DamageError(f"{path} has lost part of its metadata. {REPAIR}") from error


def open_array(path: Location, name: str) -> zarr.Array:
    with _opening(path):
        return zarr.open_array(whole_store(path), path=name, mode="r", zarr_format=3)


def verify(path: Location, most_bytes: float = np.inf) -> None:
    """Check the checksums of a store's arrays, but for those that are larger in memory."""
    check_attributes(path, attributes := read_mark(path := current(path)), {"arrays": list})
    for name in attributes["arrays"]:
        if (array := open_array(path, name)).nbytes <= most_bytes:
            with explaining_storage(f"{name!r} in {path}"):
                read_through(array)


def read_through(array: zarr.Array) -> None:
    """Decode every chunk, a few at a time."""
    if array.nbytes <= BYTES_AT_ONCE:
        array[...]
        return
    step = max(BYTES_AT_ONCE * array.cdata_shape[0] // array.nbytes, 1)
    for start in range(0, array.cdata_shape[0], step):
        array.blocks[start : start + step]


def write_store(
    dataset: xr.Dataset, path: Location, chunks: Mapping[str, int] = {}, dense: Collection[str] = ()
) -> Any:
    """Write the metadata and what is in memory; return the Dask task that writes the rest.

    A matrix is cut by the sizes in `chunks`, of which its Dask chunks must be multiples. The
    `dense` variables hold floats that seldom repeat.
    """
    dataset = dataset.drop_encoding().assign_attrs(arrays=sorted(map(str, dataset.variables)))
    encoding: dict[Any, dict[str, Any]] = {}
    for name, variable in dataset.variables.items():
        encoding[name] = {"compressors": HARDLY_COMPRESSED if name in dense else CHECKSUMMED}
        if chunks and variable.ndim > 1:
            sizes = variable.sizes.items()
            encoding[name]["chunks"] = [max(min(chunks.get(str(d), n), n), 1) for d, n in sizes]
    return dataset.to_zarr(
        zarr_store(path, read_only=False),
        mode="w-",
        encoding=encoding,
        consolidated=False,
        write_empty_chunks=True,
        compute=False,
        zarr_format=3,
    )


def check_target(path: Location, identity: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether `path` already holds a store with these attributes. Raises if it may not be written.

    A store of the same kind with other attributes gives way only to `overwrite`.
    """
    attributes = read_attributes(path)
    with reaching(path):
        if not attributes and not path.is_file() and not names_in(path):
            return False
    kind = identity["daskgraph_kind"]
    if attributes.get("daskgraph_kind") != kind:
        raise StoreError(
            f"{shown(path)} exists and is not a daskgraph {kind} store, so it is never replaced. "
            "Choose another path."
        )
    other = differences(attributes, identity)
    if other and not overwrite:
        holds = f"a finished {kind} store with other {other}"
        if identity.get("estimator") and "method" in attributes and "estimator" not in attributes:
            holds = "a result that an earlier release made, by another method. `load` opens it"
        raise StoreError(
            f"{path} holds {holds}. "
            "Choose another path, or replace it with overwrite=True (--overwrite)."
        )
    if overwrite:
        check_only_ours(path)
    return not other


def describe_unfinished(path: Location) -> list[str] | None:
    """A headline and some details of the run that is making `path`, or was. None if none is."""
    folder = path if path.name.endswith(".unfinished") else unfinished(path)
    if not (mark := read_mark(folder)):
        return None
    tiles = _tiles_kept(folder / CHECKPOINTS)
    if run := mark.get("run"):
        size, stages = f"on {run['samples']:,} samples x {run['nodes']:,} nodes", run["stages"]
        lines = [f"an unfinished run {size}", f"method: {run['method']}"]
        # A stage is known to be over only once a later one has begun.
        last = max((k for k, stage in enumerate(stages) if stage in tiles), default=0)
        states = dict.fromkeys(stages, "to do") | dict.fromkeys(stages[:last], "finished")
        states[stages[last]] = tiles.get(stages[last], "to do")
    elif tiles:
        lines, states = ["an unfinished run that is still reading its input"], tiles
    else:
        return None
    lines += [f"{stage}: {state}" for stage, state in states.items()]
    return [*lines, f"repeat its command to resume, or delete {folder} to start over"]


def _tiles_kept(folder: Location) -> dict[str, str]:
    """For each stage, how many chunks its arrays `RUN/stage.name` have, in words."""
    files, kept, wanted = files_in(folder), Counter[str](), Counter[str]()
    chunks = Counter(CHUNK.sub("", name) for name in files if CHUNK.search(name))
    for name in files:
        if found := re.fullmatch(rf"([^/]+/(?:group-\d+/)?([^/.]+)\.\w+)/{MARK}", name):
            with suppress(StoreError):  # It is damaged, or the run has just ended.
                array = open_array(folder, found[1])
                wanted[found[2]] += math.prod(map(len, array.write_chunk_sizes))
                kept[found[2]] += chunks[found[1]]
    return {stage: f"{kept[stage]:,} of {wanted[stage]:,} tiles kept" for stage in wanted}
