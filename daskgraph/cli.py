"""The `daskgraph` command: parse, call, print."""

import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from daskgraph import demo as demonstration
from daskgraph import pipeline
from daskgraph.cluster.clients import local_cluster
from daskgraph.cluster.progress import show_progress
from daskgraph.errors import DaskgraphError, InputError
from daskgraph.options import Covariance, LearnOptions, Method, NodesIn, RefineOptions
from daskgraph.result.exports import Format
from daskgraph.result.summary import describe

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Network = Annotated[Path, Argument(help="The folder that `learn` wrote.")]
Orientation = Annotated[
    NodesIn | None, Option(help="Where the genes are. Needed if the file's names do not show it.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace a store that was made from other data or options.")
]
Workers = Annotated[
    int | None,
    Option(
        help="Start a local cluster of this many one-core workers, with a dashboard. "
        "By default all cores work, without one."
    ),
]
Scheduler = Annotated[
    str | None, Option(help="Join a running cluster, by address or scheduler file.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(installed_version("daskgraph"))
        raise typer.Exit


@app.callback()
def daskgraph(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn which variables, such as genes, are directly related.

    \b
    See it work:
      daskgraph demo

    \b
    From an expression matrix to edges and modules:
      daskgraph learn expression.tsv --regulators tfs.txt --out net.zarr
      daskgraph refine net.zarr --components 12
      daskgraph export net.zarr edges.tsv
    """


@app.command()
def ingest(
    source: Annotated[Path, Argument(help="A TSV or CSV file, which may be gzipped.")],
    out: Annotated[Path, Option(help="The folder to write, such as data.zarr.")],
    nodes_in: Orientation = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a table to a zarr store.

    `learn` does this itself when given a file. Do it first to learn from one table many times.
    """
    pipeline.ingest(source, out, nodes_in=nodes_in, overwrite=overwrite)
    print(describe(out))


@app.command()
def learn(
    data: Annotated[Path, Argument(help="A TSV or CSV file with a header, or an ingested store.")],
    out: Annotated[Path, Option(help="The folder to write, such as net.zarr.")],
    regulators: Annotated[
        Path | None, Option(help="A file of names, one a line. Every edge then has one at an end.")
    ] = None,
    nodes_in: Orientation = None,
    method: Annotated[Method, Option(help="See above.")] = LearnOptions.method,
    covariance: Annotated[
        Covariance, Option(help="What `refine` will read: of the cleaned data, or of the raw.")
    ] = LearnOptions.covariance,
    ridge: Annotated[float | None, Option(help="The kernel's ridge. Tuned if not given.")] = None,
    bandwidth: Annotated[
        float | None, Option(help="The kernel's width. From the data if not given.")
    ] = None,
    features: Annotated[int | None, Option(help="How many Fourier features; even.")] = None,
    alpha: Annotated[
        float | None, Option(help="glasso's penalty. Cross-validated if not given.")
    ] = None,
    counts: Annotated[
        bool | None, Option(help="Whether the values are read counts. By default, if they look it.")
    ] = None,
    seed: Annotated[
        int, Option(help="Of the Fourier features and glasso's folds.")
    ] = LearnOptions.seed,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank every pair of nodes by how directly they are related.

    Bad samples are dropped and bad values repaired first. Counts need no normalising.

    \b
    Methods:
      screened    a linear screen of all pairs, then robust kernel fits of the best
      exhaustive  a robust kernel fit of every pair given all other nodes; slow
      linear      the screen alone; fastest
      classical   ordinary partial correlation, with no cleaning
      glasso      the graphical lasso on a robust covariance

    \b
    Example:
      daskgraph learn expression.tsv --regulators tfs.txt --out net.zarr --workers 4
    """
    with _cluster(workers, scheduler) as client:
        pipeline.learn(
            data,
            method=method,
            regulators=regulators,
            nodes_in=nodes_in,
            covariance=covariance,
            out=out,
            overwrite=overwrite,
            client=client,
            seed=seed,
            ridge=ridge,
            bandwidth=bandwidth,
            features=features,
            alpha=alpha,
            counts=counts,
        )
    print(describe(out))


@app.command()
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
    learned = pipeline.load(net)
    with _cluster(workers, scheduler) as client:
        refined = pipeline.refine(learned, components=components, signed=signed, client=client)
    pipeline.save_refinement(refined, net)
    print(describe(net))


@app.command()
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
    pipeline.export(pipeline.load(net), path, format=format, fdr=fdr, top=top, refined=refined)


@app.command()
def info(store: Annotated[Path, Argument(help="A folder that `ingest` or `learn` wrote.")]) -> None:
    """Say what a store holds."""
    print(describe(store))


@app.command()
def demo(
    workers: Annotated[int, Option(help="The size of the local cluster.")] = 2,
    seed: Annotated[int, Option(help="Of the simulation.")] = 0,
) -> None:
    """Learn a simulated network with outliers, and print the accuracy."""
    with _cluster(workers, None) as client:
        outcome = demonstration.demo(client, seed)
    print(outcome)


@contextmanager
def _cluster(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    """What to pass as `client`, with progress shown meanwhile."""
    if workers is not None and scheduler is not None:
        raise InputError("--workers starts a cluster and --scheduler joins one. Give one of them.")
    with ExitStack() as stack:
        client: Any = scheduler
        if workers is not None:
            client = stack.enter_context(local_cluster(workers))
            print(f"Dashboard: {client.dashboard_link}", file=sys.stderr, flush=True)
        stack.enter_context(show_progress())
        yield client


def main() -> None:
    gc.freeze()  # Or the collector walks every imported module, again and again and at exit.
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except (DaskgraphError, OSError) as error:
        sys.exit(f"Error: {error}")
