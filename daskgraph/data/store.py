"""The input store: values chunked by node, and what one pass over them shows."""

import hashlib
import json
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

from daskgraph.data.sources import Source
from daskgraph.errors import InputError
from daskgraph.stores import CHECKSUMMED, stamp, write_store

LEAST_SAMPLES = 10
CHUNK_VALUES = 2**19
LEAST_COUNT_NODES = 20
"""With fewer nodes, their total is no measure of sequencing depth."""


def write_data(source: Source, path: Path) -> None:
    """Write a new store, a chunk of nodes at a time."""
    samples, nodes = len(source.samples), len(source.nodes)
    if samples < LEAST_SAMPLES or nodes < 2:
        raise InputError(
            f"The data has {samples:,} samples and {nodes:,} nodes; it needs at least "
            f"{LEAST_SAMPLES} and 2. If they are the wrong way round, set nodes_in (--nodes-in)."
        )
    width = min(max(CHUNK_VALUES // samples, 1), nodes)
    names = {"sample": source.samples.to_numpy(), "node": source.nodes.to_numpy()}
    write_store(xr.Dataset(coords=names), path)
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
    gaps, varies, counted = np.zeros(nodes, int), np.zeros(nodes, bool), np.zeros(nodes, bool)
    negative, totals = False, np.zeros(samples)
    for start in range(0, nodes, width):
        part = slice(start, start + width)
        values[:, part] = block = source.columns(part)
        digest.update(block.T.tobytes())
        gaps[part] = np.isnan(block).sum(0)
        varies[part] = np.fmax.reduce(block) > np.fmin.reduce(block)
        negative |= bool((block < 0).any())
        totals += np.nansum(block, axis=1)
        counted[part] = _looks_counted(block)
    create("gaps", data=gaps, dimension_names=["node"])
    create("varies", data=varies, dimension_names=["node"])
    counts = varies.sum() >= LEAST_COUNT_NODES and counted[varies].mean() > 0.25
    counts &= not negative and totals.max() > totals.min()  # Equal totals leave no depth.
    group.update_attributes(
        stamp("data")
        | {"arrays": sorted(group.array_keys()), "fingerprint": digest.hexdigest()}
        | {"counts": bool(counts), "negative": negative}
    )


def _looks_counted(block: np.ndarray) -> np.ndarray:
    """Per node: more than 0/1, and most values whole and of a count's size."""
    whole = (block == np.rint(block)) & (block < 1e7)
    mostly_whole = (whole & (block > 0)).sum(0) > (block > 0).sum(0) / 2
    return mostly_whole & (whole & (block > 1)).any(0)
