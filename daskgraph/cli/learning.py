"""The command `learn`."""

from typing import Annotated, Any

from typer import Option

import daskgraph as dg
from daskgraph.cli.flags import (
    KeepSamples,
    Layer,
    Metadata,
    Names,
    Orientation,
    Overwrite,
    PerformanceReport,
    Scheduler,
    Workers,
    cluster,
)
from daskgraph.cli.reading import Sources
from daskgraph.options import Between, Covariance, LearnOptions, Method


def learn(
    data: Sources,
    out: Annotated[str, Option(help="The folder to write: net.zarr, or s3://bucket/net.zarr.")],
    regulators: Annotated[
        str | None, Option(help="A file of names, one a line. Every edge then has one at an end.")
    ] = None,
    covariates: Annotated[
        str | None,
        Option(
            help="What to adjust for: a table with a row for each sample, or "
            "columns of --metadata or of an h5ad file's obs, as in batch,age."
        ),
    ] = None,
    nodes_in: Orientation = None,
    layer: Layer = None,
    names: Names = None,
    keep_samples: KeepSamples = None,
    metadata: Metadata = None,
    by: Annotated[
        str | None,
        Option(help="A network for each level of this column of --metadata or of an h5ad's obs."),
    ] = None,
    resamples: Annotated[
        int | None, Option(help="Measure stability in so many halves of the samples, such as 50.")
    ] = None,
    most_variable: Annotated[
        int | None, Option(help="Keep this many nodes, the most variable, and the regulators.")
    ] = None,
    between: Annotated[
        Between, Option(help="With samples, relate patients or cells instead of genes.")
    ] = LearnOptions.between,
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
    clean: Annotated[
        bool, Option(help="Whether to discount bad samples and repair bad values.")
    ] = LearnOptions.clean,
    seed: Annotated[
        int, Option(help="Of the Fourier features, the resamples and glasso's folds.")
    ] = LearnOptions.seed,
    workers: Workers = None,
    scheduler: Scheduler = None,
    performance_report: PerformanceReport = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the input, and print what the run would take.")
    ] = False,
) -> None:
    """Rank every pair of nodes by how directly they are related.

    Bad samples are discounted and bad values repaired first. Counts need no normalising.
    Repeat an interrupted command to resume it.

    \b
    Methods:
      screened    a linear screen of all pairs, then robust kernel fits of the best
      exhaustive  a robust kernel fit of every pair given all other nodes; slow
      published   the first paper's estimator to the letter, with no cleaning; slow
      linear      the screen alone; fastest
      classical   ordinary partial correlation, with no cleaning
      glasso      the graphical lasso on a robust covariance

    \b
    Example:
      daskgraph learn expression.tsv --regulators tfs.txt --out net.zarr --workers 4
    """
    keywords: dict[str, Any] = {
        "method": method,
        "regulators": regulators,
        "covariates": covariates,
        "nodes_in": nodes_in,
        "layer": layer,
        "names": names,
        "keep_samples": keep_samples,
        "metadata": metadata,
        "by": by,
        "resamples": resamples,
        "most_variable": most_variable,
        "between": between,
        "covariance": covariance,
        "out": out,
        "overwrite": overwrite,
        "seed": seed,
        "ridge": ridge,
        "bandwidth": bandwidth,
        "features": features,
        "alpha": alpha,
        "counts": counts,
        "clean": clean,
    }
    if dry_run:
        print(dg.plan(data, **keywords))
        return
    with cluster(workers, scheduler, performance_report) as client:
        dg.learn(data, client=client, **keywords)
    print(dg.describe(out))
