"""The commands `ingest` and `info`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import daskgraph as dg
from daskgraph.cli.flags import Orientation, Overwrite
from daskgraph.result.summary import describe


def ingest(
    source: Annotated[Path, Argument(help="A TSV or CSV file, which may be gzipped.")],
    out: Annotated[Path, Option(help="The folder to write, such as data.zarr.")],
    nodes_in: Orientation = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a table to a zarr store.

    `learn` does this itself when given a file. Do it first to learn from one table many times.
    """
    dg.ingest(source, out, nodes_in=nodes_in, overwrite=overwrite)
    print(describe(out))


def info(store: Annotated[Path, Argument(help="A folder that `ingest` or `learn` wrote.")]) -> None:
    """Say what a store holds."""
    print(describe(store))
