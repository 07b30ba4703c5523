"""The input store: values chunked by node, and what one pass over them shows."""

import hashlib
import json
from functools import partial
from pathlib import Path

import numpy as np
import zarr

from daskgraph.data.survey import Survey, labels_of
from daskgraph.data.tables import Table, row_blocks
from daskgraph.stores import CHECKSUMMED, check_disk, stamp, write_store

LEAST_BYTES = 2
"""What a value other than 0 takes once compressed, at about the least."""


def write_data(table: Table, path: Path) -> None:
    """Write a new store from a table with a row for each node, a chunk of nodes at a time."""
    nodes, samples = len(table.rows), len(table.columns)
    write_store(labels_of(table), path)
    group = zarr.open_group(path, mode="r+")
    create = partial(
        group.create_array, compressors=CHECKSUMMED, config={"write_empty_chunks": True}
    )
    values = create(
        "values",
        shape=(samples, nodes),
        chunks=(samples, table.chunk_rows),
        dtype="f8",
        dimension_names=["sample", "node"],
    )
    digest = hashlib.sha256(json.dumps([list(table.columns), list(table.rows)]).encode())
    survey = Survey(nodes, samples)
    for part, block in row_blocks(table):
        if part.start == 0:
            filled = int(np.count_nonzero(block)) * nodes // len(block)
            check_disk(path, LEAST_BYTES * filled, "The data")
        values[:, part] = block.T
        digest.update(block.data)
        survey.add(part, block)
    for name, (dimension, found) in survey.variables().items():
        create(name, data=found, dimension_names=[dimension])
    group.update_attributes(
        stamp("data")
        | {"arrays": sorted(group.array_keys()), "fingerprint": digest.hexdigest()}
        | survey.attributes(table.rows)
    )
