"""The method of `learn`, as docs/method/method.md tells it."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from daskgraph.data.selection import Selection, are_counts
from daskgraph.options import LearnOptions
from daskgraph.runtime.runner import Runner
from daskgraph.stats.conditioning import Confounders
from daskgraph.stats.ranking import Measurement, Ranking, Scores
from daskgraph.stats.shapes import Name
from daskgraph.stats.significance import FDR
from daskgraph.steps import all_pairs
from daskgraph.steps.clean import Cleaned, clean
from daskgraph.steps.covariance import Covariance, Spectrum, aggregate, decompose
from daskgraph.steps.normalise import Normalised, normalise
from daskgraph.steps.pairs import Tested, test_pairs
from daskgraph.steps.resamples import edge_stability
from daskgraph.steps.screen import Screened, rank, screen
from daskgraph.steps.standardise import Standardised, standardise

STAGES = ("normalise", "clean", "standardise", "covariance", "spectrum", "screen", "rank", "pairs")


class Ranked(NamedTuple):
    """Where things stand before any pair is tested."""

    data: Normalised
    cleaned: Cleaned
    values: Standardised
    covariance: Covariance
    spectrum: Spectrum
    screened: Screened
    ranking: Ranking | None
    """None for the methods that test all pairs."""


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
    stability: tuple[np.ndarray, np.ndarray] | None = None
    """Pairs, and the share of the resamples in which each recurs."""


def find(
    runner: Runner, matrix: da.Array, survey: xr.Dataset, nodes: Selection, options: LearnOptions
) -> Findings:
    """Run the steps. Each skips what an earlier run left in the runner's folder."""
    data = normalise(runner, matrix, survey, nodes, are_counts(survey, options))
    return conclude(runner, explore(runner, data, nodes, options), nodes, options)


def explore(
    runner: Runner,
    data: Normalised,
    nodes: Selection,
    options: LearnOptions,
    shape: Name | None = None,
) -> Ranked:
    """The steps that look at all pairs. Without a `shape`, the data choose one."""
    ranks, of_samples = options.method in ("screened", "linear"), options.between == "samples"
    shapes = straightens(data, options) and (shape or True)
    cleaned = clean(runner, data, active=options.cleans, shapes=shapes, own_units=of_samples)
    values = standardise(runner, data, cleaned)
    covariance = aggregate(runner, values)
    spectrum = decompose(runner, covariance)
    screened, ranking = screen(runner, covariance, spectrum), None
    if ranks:
        ranking = rank(runner, screened, spectrum, nodes.neighbors, _measurement(data))
    return Ranked(data, cleaned, values, covariance, spectrum, screened, ranking)


def _measurement(data: Normalised) -> Measurement:
    levels = None if data.depth is None else data.survey["level"].to_numpy()
    return Measurement(data.survey["detected"].to_numpy(), levels)


def conclude(runner: Runner, ranked: Ranked, nodes: Selection, options: LearnOptions) -> Findings:
    """The steps that give some pairs an estimate of their own."""
    data, cleaned, values, covariance, spectrum, screened, ranking = ranked
    method, neighbors, tested = options.method, nodes.neighbors, None
    counts = data.depth is not None
    chosen = {"counts": counts, "shape": cleaned.shape, "screen_ridge": screened.ridge}
    if ranking:
        scores = ranking.scores
        chosen |= {"directness": ranking.directness, "hidden": ranking.hidden}
        if method == "screened":
            about = covariance, spectrum, ranking, neighbors, options
            tested = test_pairs(runner, data, values, cleaned.tied, *about)
            scores = ranking.with_kernel(tested.pairs, tested.estimate, tested.curvature)
    else:
        if method == "classical":
            tested = all_pairs.classical(runner, data, neighbors)
        elif method == "glasso":
            tested, solver = all_pairs.glasso(runner, data, neighbors, options)
            chosen |= solver
        else:
            tested = all_pairs.exhaustive(runner, data, values, cleaned.tied, neighbors, options)
        scores = Scores.of_estimates(tested.pairs, tested.estimate, len(nodes.order), neighbors)

    stability = None
    if options.resamples:
        significant = int((tested.q_value <= FDR).sum()) if tested else 0
        whole = values, data.survey["sample"].to_numpy(), screened, _measurement(data)
        stability = edge_stability(runner, *whole, neighbors, significant, options)

    if options.covariance == "sample":
        as_given = data._replace(depth=None, is_sparse=False)
        idle = clean(runner, as_given, active=False, stage="sample")
        values = standardise(runner, as_given, idle, "sample-standardise")
        covariance = aggregate(runner, values, "sample-covariance")
    chosen["negative_weight"] = scores.negative_weight
    confounders = Confounders.of(spectrum.factors)
    return Findings(
        data, cleaned, values, covariance, screened, confounders, scores, tested, chosen, stability
    )


def straightens(data: Normalised, options: LearnOptions) -> bool:
    """Whether cleaning may change the values' shape, which would bring depth or covariates back."""
    plain = data.depth is None and not data.covariates.size and options.between == "nodes"
    return plain and options.method in ("screened", "linear")
