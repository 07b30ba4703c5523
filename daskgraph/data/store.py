"""The input store: values chunked by node, and what one pass over them shows."""

import hashlib
import json
from functools import partial
from pathlib import Path

import xarray as xr
import zarr

from daskgraph.data.survey import Survey, annotation_variables
from daskgraph.data.tables import Table, row_blocks
from daskgraph.errors import InputError
from daskgraph.stores import CHECKSUMMED, stamp, write_store

CHUNK_VALUES = 2**19


def write_data(table: Table, path: Path) -> None:
    """Write a new store from a table with a row for each node, a chunk of nodes at a time."""
    nodes, samples = len(table.rows), len(table.columns)
    if not nodes or not samples:
        raise InputError(
            f"The data has {samples:,} samples and {nodes:,} nodes that hold numbers. "
            + "".join(f"There are {note}. " for note in table.notes)
            + "Give a table of numbers."
        )
    width = min(max(CHUNK_VALUES // samples, 1), nodes)
    names = {"sample": table.columns.to_numpy(object), "node": table.rows.to_numpy(object)}
    annotations = {} if table.annotations is None else annotation_variables(table.annotations)
    write_store(xr.Dataset(annotations, names), path)
    group = zarr.open_group(path, mode="r+")
    create = partial(
        group.create_array, compressors=CHECKSUMMED, config={"write_empty_chunks": True}
    )
    values = create(
        "values",
        shape=(samples, nodes),
        chunks=(samples, width),
        dtype="f8",
        dimension_names=list(names),
    )
    digest = hashlib.sha256(json.dumps([list(axis) for axis in names.values()]).encode())
    survey = Survey(nodes, samples)
    for part, block in row_blocks(table, width):
        values[:, part] = block.T
        digest.update(block.data)
        survey.add(part, block)
    for name, (dimension, found) in survey.variables().items():
        create(name, data=found, dimension_names=[dimension])
    group.update_attributes(
        stamp("data")
        | {"arrays": sorted(group.array_keys()), "fingerprint": digest.hexdigest()}
        | {"notes": list(table.notes)}
        | survey.attributes()
    )
