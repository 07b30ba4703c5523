"""The command `refine`."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import daskgraph as dg
from daskgraph.cli.flags import Group, Network, Scheduler, Workers, cluster, loaded
from daskgraph.options import RefineOptions, Solver


def refine(
    net: Network,
    components: Annotated[
        int | None, Option(help="How many modules. Chosen from the data if not given.")
    ] = None,
    bipartite: Annotated[
        bool, Option("--bipartite", help="Two sides, with no edge within a side.")
    ] = False,
    degree: Annotated[float | None, Option(help="Every node's sum of edge weights.")] = None,
    spectrum: Annotated[
        str | None,
        Option(help="The Laplacian's eigenvalues, zeros included: as in 0,1,3, or a file of them."),
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        Option(metavar="C1 C2", help="The least and the most of the other eigenvalues."),
    ] = None,
    signed: Annotated[
        bool | None, Option(help="Whether edges may be negative. By default, where they can.")
    ] = None,
    samples: Annotated[
        int | None, Option(help="What the sparsity penalty counts on. The result knows its own.")
    ] = None,
    solver: Annotated[
        Solver, Option(help="With published, the paper's objective as it stands.")
    ] = RefineOptions.solver,
    alpha: Annotated[float | None, Option(help="That objective's l1 penalty.")] = None,
    beta: Annotated[float | None, Option(help="That objective's weight on structure.")] = None,
    group: Group = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a sparse graph of modules, or of another structure.

    It is added to the store, all or nothing, in the place of any earlier one.
    `export --refined` writes its edges.

    --bipartite, --degree, --spectrum and --bounds combine. They imply positive edges, and one
    module unless --components says otherwise.
    """
    from daskgraph.pipeline.storing import save_refinement

    learned = loaded(net, group, refined=False)
    with cluster(workers, scheduler) as client:
        refined = dg.refine(
            learned,
            components=components,
            bipartite=bipartite,
            degree=degree,
            spectrum=None if spectrum is None else _listed(spectrum),
            bounds=bounds,
            signed=signed,
            samples=samples,
            solver=solver,
            alpha=alpha,
            beta=beta,
            client=client,
        )
    save_refinement(refined, net)
    print(dg.describe(net))


def _listed(text: str) -> list[Any]:
    if os.path.isfile(text):  # noqa: PTH113, as a Path raises if the text is a long list.
        text = Path(text).read_text("utf-8-sig")
    return text.replace(",", " ").split()
