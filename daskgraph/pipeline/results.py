"""The verbs that read a result."""

from pathlib import Path
from typing import get_args

import pandas as pd
import xarray as xr

from daskgraph.cluster.clients import run_here
from daskgraph.options import check_choice
from daskgraph.result import exports
from daskgraph.result.edges import Choice, edge_table
from daskgraph.stores import (
    StrPath,
)


def edges(
    net: xr.Dataset, *, fdr: float | None = None, top: int | None = None, refined: bool = False
) -> pd.DataFrame:
    """The best pairs, each once and best first; by default each node's 100 best.

    Args:
        net: A result of `learn`, `refine` or `load`.
        fdr: Only pairs with a q-value up to this.
        top: Only this many pairs in all.
        refined: Only the edges of the structured graph.

    Returns:
        Columns source, target, score and sign (+1 or -1), then the estimates. With a regulator
        list the source is a regulator.
    """
    return run_here(edge_table(net, Choice(fdr, top, refined)))


def export(
    net: xr.Dataset,
    path: StrPath,
    *,
    format: exports.Format = "table",
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
) -> None:
    """Write `edges` to a .tsv or .csv file, as a plain "table" or for pySCENIC ("scenic")."""
    check_choice("format", format, get_args(exports.Format))
    exports.delimiter_of(Path(path))
    table = run_here(edge_table(net, Choice(fdr, top, refined), details=format == "table"))
    if format == "scenic":
        turned, scores = exports.reversed_edges(net, table)
        if scores is not None:
            turned = turned.assign(score=run_here(scores.data))
        table = exports.scenic_table(table, turned)
    exports.write_table(table, Path(path))
