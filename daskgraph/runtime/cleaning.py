"""Tasks that drop bad samples, take out covariates and repair bad values."""

from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.runtime.spectra import is_costly, is_exact, sketch_of, spectrum_of
from daskgraph.stats import bad_samples, bad_values
from daskgraph.stats.copies import copy_sums, multiplicities
from daskgraph.stats.counts import count_margins, depth_sums, in_float32
from daskgraph.stats.covariates import adjusted, basis_of, robust_margins
from daskgraph.stats.margins import Margins, fill_gaps, is_tied, margins
from daskgraph.stats.mediation import reliability
from daskgraph.stats.spectrum import Spectrum
from daskgraph.tasks import each, task, total


class Census(NamedTuple):
    """What the cleaning found out about each node."""

    tied: np.ndarray
    informative: np.ndarray
    """How many of its values are not its median."""
    repaired: np.ndarray
    """How many were changed or filled in."""
    varies: np.ndarray
    reliability: np.ndarray
    """The share of its variance that is not the noise of counting; 1 if there is none."""


class Cleaned(NamedTuple):
    blocks: list[Delayed]
    """Normalised, over the kept samples."""
    kept: Delayed
    """A mask of the samples."""
    census: Delayed


def clean(
    raw: list[Delayed],
    shape: tuple[int, int],
    counts: bool,
    covariates: np.ndarray | None,
    other_depth: np.ndarray | float = 0.0,
    own_units: bool = False,
) -> Cleaned:
    """`raw` are the blocks of a nodes x samples array of this `shape`.

    `other_depth` holds the depth sums of nodes that are not among them. Samples are judged
    before the `covariates` are taken out, which would tie those of one batch to each other.
    """
    other_depth = np.broadcast_to(other_depth, (2, shape[1]))
    raw = each(in_float32, raw) if counts else raw
    depth = _depth(raw, other_depth) if counts else None
    centred = each(_margins, raw, depth=depth)
    tamed = each(bad_samples.tamed, centred)
    tallies = total(each(bad_samples.tally, centred, tamed))
    rough = is_costly(*shape)
    spectrum = sketch_of(tamed, *shape, steps=1) if rough else spectrum_of(tamed, *shape)
    reads = 1.0 if depth is None else task(np.take, depth, 0, axis=0)
    kept = task(bad_samples.trusted_samples, spectrum, tallies, reads, occurrences(raw), own_units)

    basis = task(basis_of, covariates, kept)
    depth = _depth(raw, other_depth, kept, basis) if counts else None
    observed = each(_observed, raw, depth=depth, kept=kept, basis=basis)
    drafts, start = each(bad_values.first_draft, observed), task(_vectors, spectrum, kept)
    # Two rounds. The first changes so little that the second can keep its subspace.
    for sketched, steps in ((rough, 1), (not is_exact(*shape), 0)):
        rows = each(bad_values.predictors, drafts, basis=basis)
        spectrum = sketch_of(rows, *shape, start, steps) if sketched else spectrum_of(rows, *shape)
        spectrum = task(Spectrum.given, spectrum, covariates, kept)
        fits = each(bad_values.misfit, observed, drafts, spectrum=spectrum)
        roughness = total([fit.roughness for fit in fits])
        odds = each(bad_values.log_odds, observed, fits, roughness=roughness)
        share = task(bad_values.wild_share, total(each(bad_values.odds_histogram, odds)))
        drafts = each(bad_values.redraft, observed, fits, odds, share=share)
        start = spectrum.vectors
    blocks = each(bad_values.finished, drafts, basis=basis)
    parts = each(_census, raw, observed, drafts, blocks, kept=kept, counts=counts)
    return Cleaned(blocks, kept, task(_join, parts))


def occurrences(raw: list[Delayed]) -> Delayed:
    """How often each sample occurs, or 0 for a later copy."""
    return task(multiplicities, total(each(copy_sums, raw, range(len(raw)))))


def gaps_of(raw: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.isnan(_keep(raw, kept))


def uncleaned(
    raw: list[Delayed], covariates: np.ndarray | None, *, robust: bool = False
) -> list[Delayed]:
    """What the baselines and the sample covariance read: gaps filled, and covariates taken out."""
    return each(adjusted, raw, basis=task(basis_of, covariates), robust=robust)


def depth_free(
    raw: list[Delayed], covariates: np.ndarray | None, other_depth: np.ndarray | float
) -> list[Delayed]:
    """Counts less sequencing depth and the covariates, with gaps filled and nothing repaired."""
    raw, basis = each(in_float32, raw), task(basis_of, covariates)
    centred = each(_margins, raw, depth=_depth(raw, other_depth, None, basis), basis=basis)
    return each(fill_gaps, [block.deviations for block in centred])


def _depth(
    raw: list[Delayed],
    other: np.ndarray | float,
    kept: Delayed | None = None,
    basis: Delayed | None = None,
) -> Delayed:
    sums = total(each(_depth_sums, raw, kept=kept, basis=basis))
    return task(np.add, sums, task(_keep, other, kept))


def _keep(block: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
    return block if kept is None or kept.all() else np.compress(kept, block, axis=1)


def _depth_sums(raw: np.ndarray, kept: np.ndarray | None, basis: np.ndarray | None) -> np.ndarray:
    return depth_sums(_keep(raw, kept), basis)


def _margins(raw: np.ndarray, depth: np.ndarray | None, basis: np.ndarray | None = None) -> Margins:
    return margins(raw) if depth is None else count_margins(raw, depth, basis)


def _observed(
    raw: np.ndarray, depth: np.ndarray | None, kept: np.ndarray, basis: np.ndarray | None
) -> Margins:
    centred = _margins(_keep(raw, kept), depth, basis)
    return bad_values.on_bent_scale(robust_margins(centred, basis))


def _vectors(spectrum: Spectrum, kept: np.ndarray) -> np.ndarray:
    return _keep(spectrum.vectors.T, kept).T


def _census(
    raw: np.ndarray,
    observed: Margins,
    draft: np.ndarray,
    cleaned: np.ndarray,
    kept: np.ndarray,
    counts: bool,
) -> Census:
    raw, changed = _keep(raw, kept), (draft != observed.deviations).sum(1)
    shares = reliability(raw, cleaned) if counts else np.ones(len(raw))
    varies = np.vecdot(cleaned, cleaned) > 0
    return Census(is_tied(raw), observed.informative.sum(1), changed, varies, shares)


def _join(parts: list[Census]) -> Census:
    return Census(*map(np.concatenate, zip(*parts, strict=True)))
