"""Tasks that drop bad samples, take out covariates and repair bad values."""

from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.cluster.blocks import spectrum_of
from daskgraph.correlation import bad_samples, bad_values
from daskgraph.correlation.counts import count_margins, depth_sums
from daskgraph.correlation.covariates import adjusted, basis_of, robust_margins, unexplained
from daskgraph.correlation.margins import Margins, fill_gaps, is_tied, margins, normalise
from daskgraph.correlation.spectrum import Spectrum
from daskgraph.tasks import each, task, total


class Cleaned(NamedTuple):
    blocks: list[Delayed]
    """Normalised, over the kept samples."""
    kept: Delayed
    """A mask of the samples."""
    tied: Delayed
    """A mask of the nodes."""
    informative: Delayed
    """Per node, how many of its values are not its median."""
    repaired: Delayed
    """Per node, how many of its values were changed or filled in."""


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
    centred, depth = _margins(raw, counts, other_depth, None)
    tamed = each(bad_samples.tamed, centred)
    tallies = total(each(bad_samples.tally, centred, tamed))
    kept = task(bad_samples.trusted_samples, spectrum_of(tamed, *shape), tallies, depth, own_units)
    raw = each(_keep, raw, kept=kept)
    basis = task(basis_of, covariates, kept)
    centred, _ = _margins(raw, counts, task(_keep, other_depth, kept), basis)
    drafts = each(_first_draft, centred, basis=basis)
    for _ in range(bad_values.ROUNDS):
        spectrum = spectrum_of(each(_normalised, drafts, basis=basis), *shape)
        spectrum = task(Spectrum.given, spectrum, covariates, kept)
        fits = each(bad_values.misfit, drafts, spectrum=spectrum)
        roughness = total(each(bad_values.roughness, fits))
        odds = each(bad_values.log_odds, drafts, fits, sample_roughness=roughness)
        share = task(bad_values.wild_share, total(each(bad_values.odds_histogram, odds)))
        drafts = each(bad_values.redraft, drafts, fits, odds, share=share)
    per_node = (each(is_tied, raw), each(_informative, drafts), each(_changes, drafts))
    blocks = each(bad_values.finished, drafts, basis=basis)
    return Cleaned(blocks, kept, *each(np.concatenate, per_node))


def uncleaned(
    raw: list[Delayed], covariates: np.ndarray | None, *, robust: bool = False
) -> list[Delayed]:
    """What the baselines and the sample covariance read: gaps filled, and covariates taken out."""
    return each(adjusted, raw, basis=task(basis_of, covariates), robust=robust)


def depth_free(
    raw: list[Delayed], covariates: np.ndarray | None, other_depth: np.ndarray | float
) -> list[Delayed]:
    """Counts less sequencing depth and the covariates, with gaps filled and nothing repaired."""
    centred, _ = _margins(raw, True, other_depth, task(basis_of, covariates))
    return each(fill_gaps, [block.deviations for block in centred])


def _margins(
    raw: list[Delayed],
    counts: bool,
    other_depth: np.ndarray | float | Delayed,
    basis: Delayed | None,
) -> tuple[list[Delayed], Delayed | float]:
    """Each block's Margins, and each sample's depth."""
    if not counts:
        return each(margins, raw), 1.0
    depth = task(np.add, total(each(depth_sums, raw, basis=basis)), other_depth)
    return each(count_margins, raw, depth=depth, basis=basis), task(np.take, depth, 0, axis=0)


def _keep(block: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.compress(kept, block, axis=1)


def _first_draft(block: Margins, basis: np.ndarray | None) -> bad_values.Draft:
    return bad_values.first_draft(robust_margins(block, basis))


def _normalised(draft: bad_values.Draft, basis: np.ndarray | None) -> np.ndarray:
    return normalise(unexplained(draft.repaired, basis))


def _informative(draft: bad_values.Draft) -> np.ndarray:
    return draft.informative.sum(1)


def _changes(draft: bad_values.Draft) -> np.ndarray:
    return (draft.repaired != draft.observed).sum(1)
