"""Cleaning dense data: fitted once on a bounded reference set, then applied to any samples."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from daskgraph.stats import bad_samples, bad_values
from daskgraph.stats.bad_samples import Distance, Groups, distance_weights
from daskgraph.stats.bad_values import Echoes, Round
from daskgraph.stats.margins import NORMAL_90, Margins, bands, is_tied, quantile, spread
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
    """Normalised, with NaN for a gap. Unless they are counts, this is the very array `raw`."""
    covariates: np.ndarray

    def take(self, samples: np.ndarray) -> Block:
        if samples.all():
            return self
        raw, covariates = self.raw.compress(samples, 1), self.covariates.compress(samples, 1)
        values = raw if self.values is self.raw else self.values.compress(samples, 1)
        return Block(raw, values, covariates)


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
        sizes = [
            spread(block.values[rows] - centre[rows], _differs(block.raw[rows], tie[rows]), share)
            for rows in bands(block.raw)
        ]
        return cls(tie, centre, np.concatenate(sizes))

    def informative(self, block: Block) -> np.ndarray:
        return _differs(block.raw, self.tie)

    def scaled(self, block: Block, rule: Callable[..., np.ndarray]) -> np.ndarray:
        """What `rule` makes of the deviations and the sizes, in float32."""
        scaled = np.empty(block.values.shape, np.float32)
        for rows in bands(scaled):
            scaled[rows] = rule(block.values[rows] - self.centre[rows], self.size[rows])
        return scaled


class Judge(NamedTuple):
    """Of whole samples."""

    scale: Scale
    distance: Distance
    effects: np.ndarray
    """Of the covariates. A batch that is adjusted for is no outlying group."""
    groups: Groups | None

    @classmethod
    def fit(cls, block: Block, own_units: bool) -> tuple[Self, np.ndarray]:
        """Also gives the judgement of these samples, each by the others."""
        scale = Scale.fit(block, bad_samples.QUANTILES)
        values = scale.scaled(block, bad_samples.compressed)
        distance, distances = Distance.fit(values, scale.informative(block), own_units)
        design = _with_intercept(block.covariates)
        effects = values @ np.linalg.pinv(design, 1e-5) * bool(len(block.covariates))
        if len(block.covariates):
            values -= effects @ design
        groups = None if own_units else Groups.fit(values.compress(distance_weights(distances), 1))
        fitted = cls(scale, distance, effects, groups)
        return fitted, fitted._judgement(block, distances, values)

    def __call__(self, block: Block) -> np.ndarray:
        values = self.scale.scaled(block, bad_samples.compressed)
        adjusted = values - self.effects @ _with_intercept(block.covariates)
        return self._judgement(block, self.distance(values), adjusted)

    def _judgement(self, block: Block, distances: np.ndarray, adjusted: np.ndarray) -> np.ndarray:
        group = self.groups.weights(adjusted) if self.groups else np.ones(len(distances))
        return np.array([distances, group, np.isnan(block.values).mean(0)])


class Repairer(NamedTuple):
    """Of single values. It is fitted on the samples that are trusted."""

    echoes: Echoes
    rounds: list[Round]

    @classmethod
    def fit(cls, observed: Margins, block: Block, weights: np.ndarray) -> tuple[Self, np.ndarray]:
        """Also gives the values of these samples, each repaired by the others."""
        echoes, rounds = Echoes.fit(observed.deviations), []
        draft, echoed = _first_draft(observed.deviations, block), echoes(observed.deviations)
        for _ in range(ROUNDS):
            fitted, draft = Round.fit(observed, draft, weights, echoed)
            rounds.append(fitted)
        return cls(echoes, rounds), draft[: len(echoed)]

    def __call__(self, observed: np.ndarray, block: Block) -> np.ndarray:
        draft, echoed = _first_draft(observed, block), self.echoes(observed)
        for step in self.rounds:
            draft = step.repair(observed, draft, echoed)
        return draft[: len(observed)]


class Reference(NamedTuple):
    """What was fitted on the reference set, and what that made of its own samples."""

    judge: Judge
    judgement: np.ndarray
    repairer: Repairer
    trusted: np.ndarray
    repaired: np.ndarray
    """Of the trusted."""

    def __call__(
        self, observed: np.ndarray, block: Block, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The repaired values and the judgement of any samples. One of no weight gets zeros."""
        judgement = self.judgement[:, places]
        if (new := places < 0).any():
            judgement[:, new] = self.judge(block.take(new))
        repaired = self.repaired.take(self.trusted.cumsum()[places] - 1, axis=1)
        new, counts = new | ~self.trusted[places], sample_weights(judgement) > 0
        repaired[:, ~counts] = 0
        if (new := new & counts).any():
            repaired[:, new] = self.repairer(observed.compress(new, 1), block.take(new))
        return repaired, judgement


class Cleaner(NamedTuple):
    scale: Scale
    tied: np.ndarray
    reference: Reference | None = None
    shape: Shape = Shape()

    @classmethod
    def fit(cls, block: Block, weights: np.ndarray, own_units: bool, shapes: bool | Name) -> Self:
        """`weights` are what the samples have for other reasons, such as their depth."""
        judge, judgement = Judge.fit(block, own_units)
        weights = weights * sample_weights(judgement)
        trusted = (weights >= min(TRUSTED, np.median(weights))) & (weights > 0)
        scale = Scale.fit(block := block.take(trusted), 0.9)
        observed = Margins(scale.scaled(block, bad_values.bent), scale.informative(block))
        repairer, repaired = Repairer.fit(observed, block, weights[trusted])
        shape = Shape()
        if shapes:
            values = bad_values.unbent(repaired)
            shape = Shape.fit(values) if shapes is True else Shape.of(shapes, values)
        reference = Reference(judge, judgement, repairer, trusted, repaired)
        return cls(scale, is_tied(block.raw), reference, shape)

    @classmethod
    def idle(cls, block: Block) -> Self:
        """One that only scales the values, and puts the median in each gap."""
        return cls(Scale.fit(block, 0.9), is_tied(block.raw))

    def __call__(self, block: Block, places: np.ndarray) -> Cleaned:
        """`places` says where each sample is in the reference, with -1 for nowhere."""
        if self.reference is None:
            changed, judgement = np.isnan(block.values), np.ones((3, len(places))) * [[1], [1], [0]]
            values = self.scale.scaled(block, _plain)
        else:
            observed = self.scale.scaled(block, bad_values.bent)
            repaired, judgement = self.reference(observed, block, places)
            changed = (repaired != observed) & (sample_weights(judgement) > 0)
            values = bad_values.unbent(repaired)
        repairs, (nodes, _) = np.full(values.shape, np.nan), np.nonzero(changed)
        centre, size = self.scale.centre[nodes, 0], self.scale.size[nodes, 0]
        repairs[changed] = centre + values[changed] * size / NORMAL_90
        return Cleaned(self.shape(values), repairs, judgement)


def _differs(raw: np.ndarray, tie: np.ndarray) -> np.ndarray:
    """A gap does not."""
    return (raw < tie) | (raw > tie)


def _plain(deviations: np.ndarray, size_90: np.ndarray) -> np.ndarray:
    return np.nan_to_num(deviations / (size_90 / NORMAL_90)).clip(-1e15, 1e15)


def sample_weights(judgement: np.ndarray) -> np.ndarray:
    distance, group, gaps = judgement
    return distance_weights(distance) * group * (gaps <= 0.5)


def _with_intercept(covariates: np.ndarray) -> np.ndarray:
    return np.vstack([np.ones(covariates.shape[1]), covariates], dtype=np.float32)


def _first_draft(observed: np.ndarray, block: Block) -> np.ndarray:
    covariates = block.covariates.repeat(COVARIATE_COPIES, axis=0)
    return np.vstack([bad_values.first_draft(observed), covariates], dtype=np.float32)
