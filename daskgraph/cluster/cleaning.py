"""Tasks that drop bad samples and repair bad values."""

from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.cluster.blocks import spectrum_of
from daskgraph.correlation import bad_samples, bad_values
from daskgraph.correlation.counts import count_margins, depth_shares
from daskgraph.correlation.margins import is_tied, margins, normalise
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
    raw: list[Delayed], shape: tuple[int, int], counts: bool, covariates: np.ndarray | None
) -> Cleaned:
    """`raw` are the blocks of a nodes x samples array of this `shape`."""
    centred = _margins(raw, counts)
    tamed = each(bad_samples.tamed, centred)
    tallies = total(each(bad_samples.tally, centred, tamed))
    kept = task(bad_samples.trusted_samples, spectrum_of(tamed, *shape), tallies)
    raw = each(_keep, raw, kept=kept)
    drafts = each(bad_values.first_draft, _margins(raw, counts))
    for _ in range(bad_values.ROUNDS):
        spectrum = spectrum_of(each(_normalised, drafts), *shape)
        fits = each(bad_values.misfit, drafts, spectrum=spectrum)
        roughness = total(each(bad_values.roughness, fits))
        odds = each(bad_values.log_odds, drafts, fits, sample_roughness=roughness)
        share = task(bad_values.wild_share, total(each(bad_values.odds_histogram, odds)))
        drafts = each(bad_values.redraft, drafts, fits, odds, share=share)
    per_node = (each(is_tied, raw), each(_informative, drafts), each(_changes, drafts))
    return Cleaned(each(bad_values.finished, drafts), kept, *each(np.concatenate, per_node))


def _margins(raw: list[Delayed], counts: bool) -> list[Delayed]:
    if not counts:
        return each(margins, raw)
    return each(count_margins, raw, depth=total(each(_depth, raw)))


def _depth(block: np.ndarray) -> np.ndarray:
    return depth_shares(block).sum(0)


def _keep(block: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.compress(kept, block, axis=1)


def _normalised(draft: bad_values.Draft) -> np.ndarray:
    return normalise(draft.repaired)


def _informative(draft: bad_values.Draft) -> np.ndarray:
    return draft.informative.sum(1)


def _changes(draft: bad_values.Draft) -> np.ndarray:
    return (draft.repaired != draft.observed).sum(1)
