"""One pair's kernel fit over again, from the values that the result holds."""

import difflib
import math
from typing import NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.selection import working_order
from daskgraph.errors import InputError
from daskgraph.result.matrices import as_derived
from daskgraph.result.schema import require
from daskgraph.robust.fourier import frequencies
from daskgraph.runtime.blocks import blocks_of
from daskgraph.runtime.cores import run_here
from daskgraph.runtime.predictors import predictor_of
from daskgraph.runtime.screening import CANDIDATES
from daskgraph.runtime.spectra import spectrum_of
from daskgraph.stats import conditioning
from daskgraph.stats.kernel import LOCAL, fit_ends
from daskgraph.stats.margins import is_tied, margins, normalise, spread
from daskgraph.stats.shapes import SHAPES
from daskgraph.tasks import each

OUTLYING = 3.5
"""In robust standard deviations. The fit gives such a residual under a fifth of its weight."""


class Explanation(NamedTuple):
    residuals: pd.DataFrame
    """Samples that were kept x the two nodes."""
    outlying: np.ndarray
    given: list[str]
    as_learned: bool
    """False if `learn` did not test the pair, or did so in another way."""


def place_of(net: xr.Dataset, name: object) -> int:
    """Where a node with estimates is."""
    nodes, name = net.indexes["node"], str(name)
    if name not in nodes:
        folded = dict(zip(nodes.str.casefold(), nodes, strict=True))
        near = [folded[match] for match in difflib.get_close_matches(name.casefold(), folded)]
        raise InputError(f"There is no node {name!r}. Try {', '.join(near or nodes[:3])}.")
    if (status := net["status"].sel(node=name).item()) != "ok":
        raise InputError(f"{name} was set aside as {status}, so it has no edges.")
    return nodes.get_loc(name)


def explain(net: xr.Dataset, source: str, target: str) -> Explanation:
    """What is left of each end, given a few neighbours and a prediction from all other nodes."""
    require(net, "score")
    pair = [place_of(net, source), place_of(net, target)]
    if pair[0] == pair[1]:
        raise InputError(f"An edge joins two nodes, and both are {source}. Name another.")
    nodes, options, chosen = net.indexes["node"], net.attrs["options"], net.attrs["chosen"]
    factor, usable = da.asarray(net["standardised"].data), net["status"].to_numpy() == "ok"
    stored = _stored_given(net, pair)
    given = _best_neighbors(net, pair) if stored is None else stored
    present = given != conditioning.ABSENT
    used = [*pair, *given[present]]
    block = run_here(factor[used])
    kept = (net["sample_weight"].to_numpy() > 0) & block.any(0)
    block, samples = normalise(block.compress(kept, 1).astype(float)), int(kept.sum())

    shape, ridge = SHAPES[chosen["shape"]], chosen["screen_ridge"]
    order = working_order(nodes, usable, nodes.isin(net.indexes["neighbor"]))
    blocks, size = each(shape, blocks_of(factor[:, kept], order)), (len(order), samples)
    predictor = run_here(predictor_of(blocks, size, spectrum_of(blocks, *size), ridge))
    predict = predictor.among(pd.Index(order).get_indexer(pair), shape(block[:2]))
    predictions = predict(np.array([[0, 1]]), present.sum())
    count = conditioning.frequency_count(options["features"], samples)
    slots = np.where(present, 1 + present.cumsum(), conditioning.ABSENT)[None]
    draws = frequencies(nodes[used], count, options["seed"])[slots]
    designs = conditioning.local_designs(
        block.astype(np.float32), draws, slots, predictions, options["bandwidth"]
    )
    tied, values = np.array([is_tied(block[:2]).any()]), block[None, :2] * math.sqrt(samples)
    residuals = fit_ends(values, tied, designs, options["ridge"], LOCAL)[0][0]

    centred = margins(residuals)
    outlying = abs(centred.deviations) > OUTLYING / 0.6745 * spread(*centred, 0.5)
    frame = pd.DataFrame(residuals.T, net.indexes["sample"][kept], nodes[pair])
    return Explanation(frame, outlying.any(0) & ~tied, list(nodes[used[2:]]), stored is not None)


def _stored_given(net: xr.Dataset, pair: list[int]) -> np.ndarray | None:
    """Places of what the pair was conditioned on, with ABSENT for gaps."""
    if "pair_given" not in net or "p_value" not in as_derived(net):
        return None
    ends, given = run_here([net["pair_nodes"].data, net["pair_given"].data])
    return next(iter(given[np.isin(ends, pair).all(1)]), None)


def _best_neighbors(net: xr.Dataset, pair: list[int]) -> np.ndarray:
    """The same for a pair that has none stored."""
    places = net.indexes["node"].get_indexer(net.indexes["neighbor"])
    scores = run_here(net["score"].isel(node=pair).transpose("node", "neighbor").data)
    scores = np.where(places >= 0, np.nan_to_num(scores), 0)
    best = np.argsort(-scores, axis=1)[:, :CANDIDATES]
    candidates = np.zeros((net.sizes["node"], best.shape[1]), int)
    candidates[pair] = np.where(np.take_along_axis(scores, best, 1) > 0, places[best], pair[0])
    samples = int(net["sample_weight"].sum())
    return conditioning.conditioning_sets(np.array([pair]), candidates, samples)[0]
