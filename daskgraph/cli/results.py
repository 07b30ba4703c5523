"""The commands that read a result, and `demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import daskgraph as dg
from daskgraph import demo as demonstration
from daskgraph.cli.flags import Network, cluster
from daskgraph.result.exports import Format


def export(
    net: Network,
    path: Annotated[Path, Argument(help="A .tsv or .csv file.")],
    format: Annotated[Format, Option(help="A plain table, or pySCENIC's adjacencies.")] = "table",
    fdr: Annotated[float | None, Option(help="Only edges at this false discovery rate.")] = None,
    top: Annotated[int | None, Option(help="Only this many edges in all.")] = None,
    refined: Annotated[
        bool, Option("--refined", help="Only the edges that `refine` fitted.")
    ] = False,
) -> None:
    """Write the edges, best first; by default each node's 100 best."""
    dg.export(dg.load(net), path, format=format, fdr=fdr, top=top, refined=refined)


def demo(
    workers: Annotated[int, Option(help="The size of the local cluster.")] = 2,
    seed: Annotated[int, Option(help="Of the simulation.")] = 0,
) -> None:
    """Learn a simulated network with outliers, and print the accuracy."""
    with cluster(workers, None) as client:
        outcome = demonstration.demo(client, seed)
    print(outcome)
