"""The commands that read a result, and `demo`."""

import sys
from typing import Annotated

from typer import Argument, Option

import daskgraph as dg
from daskgraph.cli.flags import Group, Network, Scheduler, Workers, cluster, loaded
from daskgraph.options import Format

Fdr = Annotated[float | None, Option(help="Only edges at this false discovery rate.")]
Top = Annotated[int | None, Option(help="Only this many edges in all.")]
Refined = Annotated[bool, Option("--refined", help="Only the edges that `refine` fitted.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace a file even if daskgraph did not write it.")
]
GeneSets = Annotated[str | None, Option(help="A GMT file of gene sets, by which to name modules.")]
PAGE = "The .html file to write, or its URL."


def export(
    net: Network,
    path: Annotated[
        str, Argument(help="A .tsv, .csv, .graphml, .gmt, .h5ad or .npz file, or URL.")
    ],
    format: Annotated[
        Format | None,
        Option(
            help="By default, what the ending says. A table may instead hold pySCENIC's "
            "adjacencies, decoupler's network, the nodes, the modules, their profiles, the "
            "samples' weights, or the repairs."
        ),
    ] = None,
    gene_sets: GeneSets = None,
    fdr: Fdr = None,
    top: Top = None,
    refined: Refined = False,
    group: Group = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Write the edges, best first; by default each node's 100 best."""
    from daskgraph.data.wording import nouns_of

    with cluster(workers, scheduler) as client:
        count = dg.export(
            result := loaded(net, group),
            path,
            format=format,
            gene_sets=gene_sets,
            fdr=fdr,
            top=top,
            refined=refined,
            overwrite=overwrite,
            client=client,
        )
    node, sample = (f"{noun}s" for noun in nouns_of(result))
    rows = {"nodes": node, "profiles": sample, "samples": sample, "repairs": "repairs"}
    rows |= {"modules": "modules", "gmt": "modules"}
    what = rows.get(format or path.lower().rpartition(".")[2], "edges")
    if fdr and not count:
        print(f"No edge passes a false discovery rate of {fdr:g}.", file=sys.stderr)
    _wrote(f"{count:,} {what}", path)


def report(
    net: Network,
    path: Annotated[str, Argument(help=PAGE)] = "report.html",
    title: Annotated[str | None, Option(help="By default, the result's name.")] = None,
    gene_sets: GeneSets = None,
    traits: Annotated[
        str | None, Option(help="A table of samples, or an h5ad file, to test the modules against.")
    ] = None,
    compare: Annotated[
        tuple[str, str] | None, Option(help="Show the edges that differ between these two groups.")
    ] = None,
    donor: Annotated[str | None, Option(help="With --compare, as for that command.")] = None,
    fdr: Fdr = None,
    top: Top = None,
    refined: Refined = False,
    group: Group = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a page that shows the network, its modules, and what was set aside."""
    from daskgraph.stores import as_path

    title = title or as_path(net).stem
    dg.report(
        loaded(net, group),
        path,
        title=title,
        gene_sets=gene_sets,
        traits=traits,
        compare=compare,
        donor=donor,
        fdr=fdr,
        top=top,
        refined=refined,
        overwrite=overwrite,
    )
    _wrote("the report", path)


def demo(
    workers: Annotated[int, Option(help="The size of the local cluster.")] = 2,
    seed: Annotated[int, Option(help="Of the simulation.")] = 0,
    out: Annotated[str, Option(help=PAGE)] = "daskgraph-demo.html",
    overwrite: Overwrite = False,
) -> None:
    """Learn a simulated network with outliers, print the accuracy, and write its report."""
    from daskgraph.demo import demo

    with cluster(workers, None) as client:
        net, outcome = demo(client, seed)
    print(outcome, flush=True)
    dg.report(net, out, title="Simulated network", overwrite=overwrite)
    _wrote("the report", out)


def _wrote(what: str, path: str) -> None:
    from daskgraph.stores import shown

    print(f"Wrote {what} to {shown(path)}", file=sys.stderr)
