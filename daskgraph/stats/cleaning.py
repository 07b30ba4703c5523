"""Cleaning dense data: fitted once on a bounded reference set, then applied to any samples."""

from typing import NamedTuple, Self

import numpy as np

from daskgraph.stats import bad_samples, bad_values
from daskgraph.stats.bad_samples import Distance, Groups, distance_weights
from daskgraph.stats.bad_values import Echoes, Round
from daskgraph.stats.margins import NORMAL_90, Margins, is_tied, quantile, spread
from daskgraph.stats.shapes import Name, Shape

ROUNDS = 2
"""Of repair. The first predicts from values that are merely clipped."""
TRUSTED = 0.5
"""The least weight of a sample that takes part in quantiles and robust fits, which have none."""
COVARIATE_COPIES = 4
"""A covariate enters the predictions so many times, which shrinks it that much less than a node."""


class Block(NamedTuple):
    """Some samples. Each array has a column for each."""

    raw: np.ndarray
    """As given, which shows the ties."""
    values: np.ndarray
    """Normalised, with NaN for a gap."""
    covariates: np.ndarray

    def take(self, samples: np.ndarray) -> Block:
        return Block(*(np.compress(samples, part, axis=1) for part in self))


class Cleaned(NamedTuple):
    values: np.ndarray
    """In robust deviations, repaired and shaped."""
    repairs: np.ndarray
    """What each changed value became, in the units of the Block's values; NaN for the others."""
    judgement: np.ndarray
    """Per sample: its distance, its group's weight and its share of gaps."""


class Scale(NamedTuple):
    """Each node's median, and quantiles of the size of its informative deviations."""

    tie: np.ndarray
    centre: np.ndarray
    size: np.ndarray

    @classmethod
    def fit(cls, block: Block, share: float | np.ndarray) -> Self:
        tie = np.nan_to_num(quantile(block.raw, 0.5))
        centre = tie if block.values is block.raw else np.nan_to_num(quantile(block.values, 0.5))
        return cls(tie, centre, spread(*cls(tie, centre, tie).margins(block), share))

    def margins(self, block: Block) -> Margins:
        return Margins(block.values - self.centre, abs(block.raw - self.tie) > 0)


class Judge(NamedTuple):
    """Of whole samples."""

    scale: Scale
    distance: Distance
    effects: np.ndarray
    """Of the covariates. A batch that is adjusted for is no outlying group."""
    groups: Groups | None

    @classmethod
    def fit(cls, block: Block, own_units: bool) -> Self:
        scale = Scale.fit(block, bad_samples.QUANTILES)
        values = bad_samples.compressed(margins := scale.margins(block), scale.size)
        design = _with_intercept(block.covariates)
        effects = values @ np.linalg.pinv(design, 1e-5) * bool(len(block.covariates))
        distance = Distance.fit(values, margins.informative, own_units)
        near = distance_weights(distance(values, np.ones(values.shape[1]))) > 0
        groups = None if own_units else Groups.fit((values - effects @ design)[:, near])
        return cls(scale, distance, effects, groups)

    def __call__(self, block: Block, is_reference: np.ndarray) -> np.ndarray:
        values = bad_samples.compressed(self.scale.margins(block), self.scale.size)
        distance, group = self.distance(values, is_reference), np.ones(len(is_reference))
        if self.groups:
            group = self.groups.weights(values - self.effects @ _with_intercept(block.covariates))
        return np.array([distance, group, np.isnan(block.values).mean(0)])


class Cleaner(NamedTuple):
    scale: Scale
    tied: np.ndarray
    judge: Judge | None = None
    echoes: Echoes | None = None
    rounds: tuple[Round, ...] = ()
    inside: np.ndarray = np.empty(0)
    """The weight that each sample of the reference has in the rounds."""
    shape: Shape = Shape()

    @classmethod
    def fit(
        cls, reference: Block, weights: np.ndarray, own_units: bool, shapes: bool | Name
    ) -> Self:
        """`weights` are what the samples have for other reasons, such as their depth."""
        judge = Judge.fit(reference, own_units)
        inside = weights * sample_weights(judge(reference, np.ones(len(weights))))
        inside *= inside >= min(TRUSTED, np.median(inside))
        trusted, weights = reference.take(inside > 0), inside[inside > 0]
        scale = Scale.fit(trusted, 0.9)
        observed = bad_values.bent(scale.margins(trusted), scale.size)
        echoes, rounds = Echoes.fit(observed.deviations), []
        draft, echoed = _first_draft(observed.deviations, trusted), echoes(observed.deviations)
        for done in range(1, ROUNDS + 1):
            rounds.append(Round.fit(observed, draft, weights))
            if shapes or done < ROUNDS:
                draft = rounds[-1].repair(observed.deviations, draft, weights, echoed)
        shape = Shape()
        if shapes:
            block = bad_values.unbent(draft[: len(echoed)])
            shape = Shape.fit(block) if shapes is True else Shape.of(shapes, block)
        return cls(scale, is_tied(trusted.raw), judge, echoes, tuple(rounds), inside, shape)

    @classmethod
    def idle(cls, reference: Block) -> Self:
        """One that only scales the values, and puts the median in each gap."""
        return cls(Scale.fit(reference, 0.9), is_tied(reference.raw))

    def __call__(self, block: Block, places: np.ndarray) -> Cleaned:
        """`places` says where each sample is in the reference, with -1 for nowhere."""
        margins, unit = self.scale.margins(block), self.scale.size / NORMAL_90
        if self.judge is None or self.echoes is None:
            changed, judgement = np.isnan(block.values), np.ones((3, len(places))) * [[1], [1], [0]]
            values = np.nan_to_num(margins.deviations / unit).clip(-1e15, 1e15).astype(np.float32)
        else:
            observed = bad_values.bent(margins, self.scale.size).deviations
            draft, echoed = _first_draft(observed, block), self.echoes(observed)
            for step in self.rounds:
                draft = step.repair(observed, draft, np.append(self.inside, 0)[places], echoed)
            judgement, draft = self.judge(block, places >= 0), draft[: len(observed)]
            changed = (draft != observed) & (sample_weights(judgement) > 0)
            values = bad_values.unbent(draft)
        repairs = np.where(changed, self.scale.centre + values * unit, np.nan)
        return Cleaned(self.shape(values), repairs, judgement)


def sample_weights(judgement: np.ndarray) -> np.ndarray:
    distance, group, gaps = judgement
    return distance_weights(distance) * group * (gaps <= 0.5)


def _with_intercept(covariates: np.ndarray) -> np.ndarray:
    return np.vstack([np.ones(covariates.shape[1]), covariates], dtype=np.float32)


def _first_draft(observed: np.ndarray, block: Block) -> np.ndarray:
    covariates = block.covariates.repeat(COVARIATE_COPIES, axis=0)
    return np.vstack([bad_values.first_draft(observed), covariates], dtype=np.float32)
