"""The commands `ingest` and `info`."""

from typing import Annotated

from typer import Argument, Option

import daskgraph as dg
from daskgraph.cli.flags import (
    KeepSamples,
    Layer,
    Metadata,
    Names,
    Orientation,
    Overwrite,
    Scheduler,
    Workers,
    cluster,
)

Sources = Annotated[
    list[str],
    Argument(help="A table, h5ad, 10x, loom or zarr; a path or URL. Several are joined by gene."),
]


def ingest(
    source: Sources,
    out: Annotated[str, Option(help="The folder to write: data.zarr, or s3://bucket/data.zarr.")],
    nodes_in: Orientation = None,
    layer: Layer = None,
    names: Names = None,
    keep_samples: KeepSamples = None,
    metadata: Metadata = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a table to a zarr store.

    `learn` does this itself when given a file. Do it first to learn from one table many times.
    """
    with cluster(workers, scheduler, None) as client:
        dg.ingest(
            source,
            out,
            nodes_in=nodes_in,
            layer=layer,
            names=names,
            keep_samples=keep_samples,
            metadata=metadata,
            overwrite=overwrite,
            client=client,
        )
    print(dg.describe(out))


def info(
    source: Annotated[list[str], Argument(help="Input files, or a store that a command wrote.")],
    nodes_in: Orientation = None,
    layer: Layer = None,
    names: Names = None,
    keep_samples: KeepSamples = None,
    metadata: Metadata = None,
) -> None:
    """Describe an input, an unfinished run or a result."""
    print(
        dg.describe(
            source, nodes_in, layer, names=names, keep_samples=keep_samples, metadata=metadata
        )
    )
