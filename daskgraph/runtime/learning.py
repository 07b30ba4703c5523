"""The stages of `learn`: every method shares the cleaning, the covariance and the screen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.data.selection import Selection
from daskgraph.options import LearnOptions, Method
from daskgraph.result.assembly import Findings
from daskgraph.runtime import dense, pairs, screening
from daskgraph.runtime.blocks import Stored, store
from daskgraph.runtime.cleaning import Census, clean, depth_free, gaps_of, uncleaned
from daskgraph.runtime.running import run
from daskgraph.runtime.stages import Stage, Stages
from daskgraph.stats.conditioning import pair_count
from daskgraph.stats.kernel import Tested
from daskgraph.stats.margins import normalise
from daskgraph.stats.ranking import Scores, discount_rare, estimate_scores, screened_scores
from daskgraph.tasks import each, keys_named, task

LAST_STAGE = "pairs"


class Job(NamedTuple):
    """What is to be learned, with the nodes in working order."""

    raw: Callable[[], list[Delayed]]
    """Gives the blocks of values. That may mean sending them, which a resumed run can skip."""
    shape: tuple[int, int]
    names: np.ndarray
    selection: Selection
    counts: bool
    options: LearnOptions
    has_gaps: bool


class Prepared(NamedTuple):
    """The value of the stage `clean`."""

    cleaned: Stored
    standardised: Stored
    screen: screening.Screen
    census: Census
    gaps: Stored | None = None
    """Where values were missing, if any were."""


class Ranked(NamedTuple):
    """The value of the last stage."""

    scores: Scores
    tested: Tested | None = None
    chosen: dict[str, Any] | None = None


def stage_names(method: Method) -> list[str]:
    between = {"screened": ["screen", "candidates"], "linear": ["screen"]}
    return ["clean", *between.get(method, []), LAST_STAGE]


def find(stages: Stages, job: Job) -> Findings:
    """Run the stages that are not finished yet."""
    prepared = stages.ensure("clean", _prepare, job)
    ranked = stages.kept(LAST_STAGE)
    if ranked is None:
        ranked = _rank(stages, job, prepared)
    return run(stages.cluster, task(_findings, prepared, ranked, job.counts))


def _prepare(stage: Stage, job: Job) -> Delayed:
    raw, shape, covariates = job.raw(), job.shape, job.selection.covariates
    own_units = job.options.between == "samples"
    cleaning = clean(raw, shape, job.counts, covariates, 0.0, own_units)
    cleaned = store(cleaning.blocks, cleaning.kept, stage.array("cleaned"), shape, "f4")
    about = (shape, job.counts, covariates, job.options.method == "screened")
    screen = screening.fit_screen(stage, cleaning.blocks, cleaned, *about)
    standardised = cleaned
    if job.options.covariance == "sample":
        ordinary, every = each(normalise, uncleaned(raw, covariates)), np.ones(shape[1], bool)
        standardised = store(ordinary, every, stage.array("ordinary"), shape, "f4")
    gaps = None
    if job.has_gaps:
        masks = each(gaps_of, raw, kept=cleaning.kept)
        gaps = store(masks, cleaning.kept, stage.array("gaps"), shape, "bool")
    prepared = task(Prepared, cleaned, standardised, screen, cleaning.census, gaps)
    for step in ("tamed", "misfit", "screen_factor"):
        stage.steps += keys_named(prepared, f"{stage.name}:{step}")
    return prepared


def _rank(stages: Stages, job: Job, prepared: Delayed) -> Delayed:
    method, shape, neighbors = job.options.method, job.shape, job.selection.neighbors
    if method not in ("screened", "linear"):
        return stages.finish(LAST_STAGE, _every_pair, job, prepared)
    scores = stages.ensure("screen", screening.scores_of, prepared.screen, shape, neighbors)
    if method == "linear":
        return stages.finish(LAST_STAGE, _no_pairs, prepared, scores)
    given = (prepared.screen, scores, shape, neighbors)
    ranking = stages.ensure("candidates", screening.ranking_of, *given)
    return stages.finish(LAST_STAGE, _best_pairs, job, prepared, ranking)


def _kernel_inputs(job: Job, prepared: Delayed) -> Delayed:
    about = (job.names.astype(object), job.counts, job.options, job.selection.adjusted)
    return task(pairs.kernel_inputs, prepared.cleaned, prepared.gaps, prepared.census, *about)


def _no_pairs(_: Stage, prepared: Delayed, scores: Delayed) -> Delayed:
    return task(Ranked, task(discount_rare, scores, prepared.census.informative))


def _best_pairs(stage: Stage, job: Job, prepared: Delayed, ranking: Delayed) -> Delayed:
    inputs = _kernel_inputs(job, prepared)
    tested = pairs.screened_pairs(
        stage, inputs, prepared.screen, ranking, job.shape, job.selection.neighbors
    )
    scores = task(screened_scores, ranking, tested)
    scores = task(discount_rare, scores, prepared.census.informative)
    screened = pair_count(job.shape[0], job.selection.neighbors)
    return task(Ranked, scores, tested, task(_related_share, prepared.screen.related, screened))


def _related_share(related: float, screened: int) -> dict[str, float]:
    return {"related_share": min(related / screened, 1.0)}


def _every_pair(stage: Stage, job: Job, prepared: Delayed) -> Delayed:
    shape, neighbors, solver = job.shape, job.selection.neighbors, None
    covariates = job.selection.covariates
    if job.options.method == "exhaustive":
        inputs = _kernel_inputs(job, prepared)
        tested = pairs.exhaustive_pairs(stage, inputs, shape, neighbors)
    elif job.options.method == "classical":
        tested = dense.classical_pairs(job.raw(), neighbors, covariates)
    else:
        if job.counts:
            blocks = depth_free(job.raw(), covariates, 0.0)
        else:
            blocks = uncleaned(job.raw(), covariates, robust=True)
        tested, solver = dense.glasso_pairs(stage, job.raw(), shape, neighbors, job.options, blocks)
    return task(Ranked, task(estimate_scores, tested, shape[0], neighbors), tested, solver)


def _findings(prepared: Prepared, ranked: Ranked, counts: bool) -> Findings:
    screen = prepared.screen
    chosen = {"counts": counts, "shape": screen.shape, "screen_ridge": screen.ridge}
    return Findings(
        prepared.standardised.array,
        screen.factor.array,
        screen.factor.kept,
        prepared.census.varies,
        prepared.census.repaired,
        ranked.scores,
        ranked.tested,
        chosen | (ranked.chosen or {}),
    )
