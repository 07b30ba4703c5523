"""What to call the nodes and the observations of an input or a result."""

import re
from typing import NamedTuple

import pandas as pd
import xarray as xr

from daskgraph.data.orientation import are_genes, share

_CELL_NAME = re.compile(r".*[ACGT]{12,}.*|cell[ _.-]?\d+", re.I)
"""A droplet's barcode, or a numbered cell."""
_PLACEHOLDER = re.compile(r"(g|node|var|variable|feature|protein)[ _.-]?\d+", re.I)
"""Such names tell which side of a table holds the nodes, but not that they are genes."""
LEAST_CELLS = 1000
"""So many samples of counts that are kept sparse are cells, whatever their names."""


class Nouns(NamedTuple):
    node: str
    sample: str


def is_between_samples(net: xr.Dataset) -> bool:
    return net.attrs.get("options", {}).get("between") == "samples"


def nouns_of(data: xr.Dataset) -> Nouns:
    """Genes and cells where the data show that they are, and otherwise nodes and samples."""
    nodes, samples = (pd.Index(data.indexes.get(dim, [])).astype(str) for dim in Nouns._fields)
    if is_between_samples(data):
        return Nouns("cell" if share(_CELL_NAME, nodes) > 0.5 else "sample", "gene")
    counts = data.attrs.get("chosen", data.attrs).get("counts")
    sparse = data.attrs.get("sparse") or "sparse_data" in data
    cells = share(_CELL_NAME, samples) > 0.5 or (counts and sparse and len(samples) >= LEAST_CELLS)
    genes = counts or "symbol" in data or data.attrs.get("directed")
    genes = genes or (are_genes(nodes) and share(_PLACEHOLDER, nodes) <= 0.5)
    return Nouns("gene" if genes else "node", "cell" if cells else "sample")
