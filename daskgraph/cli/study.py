"""The commands that carry a network into a study. Each prints its table, or writes it."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import daskgraph as dg
from daskgraph.cli.flags import (
    Group,
    KeepSamples,
    Layer,
    Names,
    Network,
    Orientation,
    Scheduler,
    Workers,
    cluster,
    loaded,
)
from daskgraph.cli.results import Fdr, GeneSets, Overwrite, Top
from daskgraph.options import PERMUTATIONS

if TYPE_CHECKING:
    import pandas as pd

OTHER = "Other samples, in any form that `learn` reads."
Out = Annotated[str | None, Option(help="A .tsv or .csv file for the whole table, or its URL.")]
Covariates = Annotated[
    str | None, Option(help="A table of what to adjust for, or columns of an h5ad's obs: a,b,c.")
]
Counts = Annotated[
    bool | None, Option(help="Whether the values are read counts. By default, if they look it.")
]
PRINTED_ROWS = 30
"""About a screenful."""


def compare(
    net: Network,
    a: Annotated[str, Argument(help="The name of a group.")],
    b: Annotated[str, Argument(help="The name of another.")],
    donor: Annotated[
        str | None,
        Option(
            help="Makes donors the units of the test: a column that `learn` had in --metadata or "
            "in an h5ad's obs, or a table of samples and their donors."
        ),
    ] = None,
    fdr: Fdr = None,
    top: Top = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the edges that differ between two groups of `learn --by`.

    \b
    Example:
      daskgraph compare net.zarr stimulated control --donor patient --fdr 0.05 --out changes.tsv
    """
    _check(out, overwrite)
    with cluster(workers, scheduler) as client:
        table = dg.compare(dg.load(net), a, b, donor=donor, fdr=fdr, top=top, client=client)
    _deliver(table, out, overwrite, "No edge differs at this false discovery rate.")


def modules(
    net: Network,
    gene_sets: GeneSets = None,
    group: Group = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """List the modules, with their hubs and the gene sets that name them."""
    _check(out, overwrite)
    _deliver(dg.modules(loaded(net, group), gene_sets=gene_sets).reset_index(), out, overwrite)


def associate(
    net: Network,
    traits: Annotated[str, Argument(help="A table with a row for each sample, or an h5ad file.")],
    columns: Annotated[str | None, Option(help="Test only these traits, as in a,b,c.")] = None,
    covariates: Annotated[
        str | None, Option(help="Columns of the traits to adjust for, as in a,b,c, or a table.")
    ] = None,
    data: Annotated[str | None, Option(help="Test the modules in these other samples.")] = None,
    plot: Annotated[str | None, Option(help="A .png, .pdf or .svg file for a heat map.")] = None,
    group: Group = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Test which modules follow which traits."""
    from daskgraph.stores import as_path
    from daskgraph.views.exports import check_figure, write_figure

    _check(out, overwrite)
    if plot is not None:
        check_figure(as_path(plot), overwrite)
    result = loaded(net, group)
    source = result if data is None else dg.profiles(result, data)
    table = dg.associate(source, traits, columns=columns, covariates=covariates)
    _deliver(table, out, overwrite)
    if plot is not None:
        ax = dg.plot.associations(table, labels=dg.modules(result)["hubs"])
        write_figure(ax.figure, as_path(plot), overwrite)


def profiles(
    net: Network,
    data: Annotated[str | None, Argument(help=f"{OTHER} By default the result's own.")] = None,
    covariates: Covariates = None,
    nodes_in: Orientation = None,
    layer: Layer = None,
    names: Names = None,
    keep_samples: KeepSamples = None,
    counts: Counts = None,
    group: Group = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Give each module's profile, or eigengene, in each sample."""
    _check(out, overwrite)
    with cluster(workers, scheduler) as client:
        table = dg.profiles(
            loaded(net, group),
            data,
            covariates=covariates,
            nodes_in=nodes_in,
            layer=layer,
            names=names,
            keep_samples=keep_samples,
            counts=counts,
            client=client,
        )
    _deliver(table.add_prefix("module_").reset_index(), out, overwrite)


def preservation(
    net: Network,
    data: Annotated[str, Argument(help=OTHER)],
    permutations: Annotated[int, Option(help="How many random sets of genes.")] = PERMUTATIONS,
    seed: Annotated[int, Option(help="Of those sets.")] = 0,
    covariates: Covariates = None,
    nodes_in: Orientation = None,
    layer: Layer = None,
    names: Names = None,
    keep_samples: KeepSamples = None,
    counts: Counts = None,
    group: Group = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Test whether each module holds in other samples."""
    _check(out, overwrite)
    with cluster(workers, scheduler) as client:
        table = dg.preservation(
            loaded(net, group),
            data,
            permutations=permutations,
            seed=seed,
            covariates=covariates,
            nodes_in=nodes_in,
            layer=layer,
            names=names,
            keep_samples=keep_samples,
            counts=counts,
            client=client,
        )
    _deliver(table.reset_index(), out, overwrite)


def _check(out: str | None, overwrite: bool) -> None:
    from daskgraph.stores import as_path
    from daskgraph.views.exports import check_frame

    if out is not None:
        check_frame(as_path(out), overwrite)


def _deliver(
    table: pd.DataFrame,
    out: str | None,
    overwrite: bool,
    if_empty: str = "This result has no modules.",
) -> None:
    from daskgraph.listing import amount
    from daskgraph.stores import as_path, shown
    from daskgraph.views.exports import write_frame

    if out is not None:
        write_frame(table, as_path(out), overwrite)
        print(f"Wrote {amount(len(table), 'row')} to {shown(out)}", file=sys.stderr)
    elif table.empty:
        print(if_empty, file=sys.stderr)
    else:
        head = table.head(PRINTED_ROWS)
        print(head.to_string(index=False, max_cols=12, float_format="{:.3g}".format))
        if len(table) > len(head):
            print(f"The first {len(head)} of {len(table):,}; --out writes all.", file=sys.stderr)
