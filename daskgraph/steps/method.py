"""The method of `learn`, as docs/method.md tells it."""

from typing import Any, NamedTuple

import dask.array as da
import xarray as xr

from daskgraph.data.selection import Selection, are_counts
from daskgraph.options import LearnOptions
from daskgraph.runtime.runner import Runner
from daskgraph.stats.conditioning import Confounders
from daskgraph.stats.ranking import Measurement, Scores
from daskgraph.steps import all_pairs
from daskgraph.steps.clean import Cleaned, clean
from daskgraph.steps.covariance import Covariance, aggregate, decompose
from daskgraph.steps.normalise import Normalised, normalise
from daskgraph.steps.pairs import Tested, test_pairs
from daskgraph.steps.screen import Screened, rank, screen
from daskgraph.steps.standardise import Standardised, standardise

STAGES = ("normalise", "clean", "standardise", "covariance", "spectrum", "screen", "rank", "pairs")


class Findings(NamedTuple):
    """With the nodes in working order."""

    data: Normalised
    cleaned: Cleaned
    values: Standardised
    covariance: Covariance
    screened: Screened
    confounders: Confounders
    scores: Scores
    tested: Tested | None
    chosen: dict[str, Any]
    """Settings that were chosen from the data."""


def find(
    runner: Runner, matrix: da.Array, survey: xr.Dataset, nodes: Selection, options: LearnOptions
) -> Findings:
    """Run the steps. Each skips what an earlier run left in the runner's folder."""
    method, neighbors = options.method, nodes.neighbors
    ranks, of_samples = method in ("screened", "linear"), options.between == "samples"

    data = normalise(runner, matrix, survey, nodes, counts := are_counts(survey, options))
    shapes = straightens(data, options)
    cleaned = clean(runner, data, active=options.cleans, shapes=shapes, own_units=of_samples)
    values = standardise(runner, data, cleaned)
    covariance = aggregate(runner, values)
    spectrum = decompose(runner, covariance)
    screened = screen(runner, covariance, spectrum)

    tested, chosen = (
        None,
        {"counts": counts, "shape": cleaned.shape, "screen_ridge": screened.ridge},
    )
    if ranks:
        levels = data.survey["level"].to_numpy() if counts else None
        measurement = Measurement(data.survey["detected"].to_numpy(), levels)
        ranking = rank(runner, screened, spectrum, neighbors, measurement)
        scores, chosen["hidden"] = ranking.scores, ranking.hidden
    if method == "screened":
        about = covariance, spectrum, ranking, neighbors, options
        tested = test_pairs(runner, data, values, cleaned.tied, *about)
        scores = ranking.with_kernel(tested.pairs, tested.estimate, tested.curvature)
    elif not ranks:
        if method == "classical":
            tested = all_pairs.classical(runner, data, neighbors)
        elif method == "glasso":
            tested, solver = all_pairs.glasso(runner, data, neighbors, options)
            chosen |= solver
        else:
            tested = all_pairs.exhaustive(runner, data, values, cleaned.tied, neighbors, options)
        scores = Scores.of_estimates(tested.pairs, tested.estimate, len(nodes.order), neighbors)

    if options.covariance == "sample":
        as_given = data._replace(depth=None, is_sparse=False)
        idle = clean(runner, as_given, active=False, stage="sample")
        values = standardise(runner, as_given, idle, "sample-standardise")
        covariance = aggregate(runner, values, "sample-covariance")
    chosen["negative_weight"] = scores.negative_weight
    confounders = Confounders.of(spectrum.factors)
    return Findings(
        data, cleaned, values, covariance, screened, confounders, scores, tested, chosen
    )


def straightens(data: Normalised, options: LearnOptions) -> bool:
    """Whether cleaning may change the values' shape, which would bring depth or covariates back."""
    plain = data.depth is None and not data.covariates.size and options.between == "nodes"
    return plain and options.method in ("screened", "linear")
