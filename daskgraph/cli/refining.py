"""The command `refine`."""

from typing import Annotated

from typer import Option

import daskgraph as dg
from daskgraph.cli.flags import Network, Scheduler, Workers, cluster
from daskgraph.options import RefineOptions
from daskgraph.pipeline.storing import save_refinement
from daskgraph.result.summary import describe


def refine(
    net: Network,
    components: Annotated[int, Option(help="How many modules.")] = RefineOptions.components,
    signed: Annotated[
        bool, Option(help="Allow negative edges. Without, the model is a plain Laplacian.")
    ] = RefineOptions.signed,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a sparse graph with exactly so many modules.

    It is added to the store, all or nothing, in the place of any earlier one.
    `export --refined` writes its edges.
    """
    learned = dg.load(net, refined=False)
    with cluster(workers, scheduler) as client:
        refined = dg.refine(learned, components=components, signed=signed, client=client)
    save_refinement(refined, net)
    print(describe(net))
