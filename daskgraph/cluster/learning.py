"""The task graph of `learn`: every method shares the cleaning, the covariance and the screen."""

import operator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from daskgraph.cluster import dense, pairs, screening
from daskgraph.cluster.blocks import Stored, blocks_of, store
from daskgraph.cluster.cleaning import clean
from daskgraph.correlation.kernel import Tested
from daskgraph.correlation.margins import fill_gaps, normalise
from daskgraph.correlation.ranking import Scores, discount_rare, estimate_scores, screened_scores
from daskgraph.data.selection import Selection
from daskgraph.options import LearnOptions
from daskgraph.result.assembly import Findings
from daskgraph.tasks import each, task


def learning_graph(
    data: xr.Dataset, selection: Selection, options: LearnOptions, scratch: Path
) -> tuple[Delayed, list[Delayed]]:
    """The task that gives the Findings, and the steps on the way by which progress is told."""
    shape, neighbors = (len(selection.order), data.sizes["sample"]), selection.neighbors
    counts = data.attrs["counts"] if options.counts is None else options.counts
    raw = blocks_of(data["values"].data.T, selection.order)
    cleaning = clean(raw, shape, counts, selection.covariates)
    cleaned = store(cleaning.blocks, cleaning.kept, scratch / "cleaned", shape, "f8")
    screen, factor_blocks = screening.fit_screen(cleaning.blocks, cleaned, shape, counts)
    factor = store(factor_blocks, cleaning.kept, scratch / "factor", shape, "f4")
    standardised = cleaned
    if options.covariance == "sample":
        ordinary = each(normalise, each(fill_gaps, raw))
        standardised = store(ordinary, np.ones(shape[1], bool), scratch / "ordinary", shape, "f4")

    names = data["node"].to_numpy()[selection.order]
    inputs = pairs.kernel_inputs(cleaned, cleaning.tied, names, options)
    scores, sums = screening.scores_of(factor, shape, neighbors)
    chosen = task(dict, counts=counts, shape=screen.shape, screen_ridge=screen.ridge)
    if options.method == "linear":
        tested, steps = None, sums
        scores = task(discount_rare, scores, cleaning.informative)
    elif options.method == "screened":
        ranking, ranks = screening.ranking_of(cleaned, factor, screen, scores, shape)
        tested, tiles = pairs.screened_pairs(inputs, screen, ranking, shape, neighbors)
        steps = [*sums, *ranks, *tiles]
        scores = task(screened_scores, ranking, tested)
        scores = task(discount_rare, scores, cleaning.informative)
    else:
        if options.method == "exhaustive":
            tested, steps = pairs.exhaustive_pairs(inputs, cleaning.blocks, shape, neighbors)
        elif options.method == "classical":
            tested, steps = dense.classical_pairs(raw, neighbors), []
        else:
            tested, solver, steps = dense.glasso_pairs(raw, shape, neighbors, options)
            chosen = task(operator.or_, chosen, solver)
        scores = task(estimate_scores, tested, shape[0], neighbors)

    varies = task(np.concatenate, [block.any(1) for block in cleaning.blocks])
    findings = task(
        _findings, standardised, factor, varies, cleaning.repaired, scores, tested, chosen
    )
    return findings, [cleaning.kept, cleaned, factor, *steps]


def _findings(
    standardised: Stored,
    factor: Stored,
    varies: np.ndarray,
    repaired: np.ndarray,
    scores: Scores,
    tested: Tested | None,
    chosen: dict[str, Any],
) -> Findings:
    return Findings(
        standardised.array, factor.array, factor.kept, varies, repaired, scores, tested, chosen
    )
