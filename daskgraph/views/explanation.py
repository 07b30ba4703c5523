"""One pair's fit over again, from the values that the result holds."""

import difflib
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.errors import InputError
from daskgraph.result.matrices import as_derived
from daskgraph.result.schema import require
from daskgraph.result.standardised import project
from daskgraph.robust.fourier import frequencies
from daskgraph.runtime.cores import run_here
from daskgraph.stats import kernel
from daskgraph.stats.cleaning import TRUSTED
from daskgraph.stats.conditioning import ABSENT, FORCED, given_factors
from daskgraph.stats.margins import NORMAL_MEDIAN, is_tied, margins, spread
from daskgraph.steps.normalise import drawn

OUTLYING = 3.5
"""In robust standard deviations. The fit gives such a residual under a fifth of its weight."""


class Explanation(NamedTuple):
    residuals: pd.DataFrame
    """Samples that were fitted x the two nodes."""
    outlying: np.ndarray
    given: list[str]
    as_learned: bool
    """False if `learn` did not test the pair, or did so in another way."""


class _Test(NamedTuple):
    """Places in `node`, padded with ABSENT."""

    pair: np.ndarray
    given: np.ndarray
    curved: np.ndarray
    factors: np.ndarray
    """The given factors' weights on each node."""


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
    """What is left of each end, given a few neighbours and the broad factors."""
    require(net, "score")
    pair = np.array([place_of(net, source), place_of(net, target)])
    if pair[0] == pair[1]:
        raise InputError(f"An edge joins two nodes, and both are {source}. Name another.")
    nodes, options, stored = net.indexes["node"], net.attrs["options"], _as_tested(net, pair)
    test = stored or _as_if_tested(net, pair)
    used = np.setdiff1d(np.concatenate(test[:3]), [ABSENT])
    vectors = sparse.vstack(
        [sparse.eye_array(len(nodes), format="csr")[used], sparse.csr_array(test.factors)],
        "csr",
    )
    block, weight = run_here(project(net, vectors)), net["sample_weight"].to_numpy()
    trusted = (weight >= min(TRUSTED, weight.max())) & block.any(0)
    samples = drawn(net.indexes["sample"].to_numpy(), trusted, kernel.MOST_SAMPLES)
    rows, common = block[: len(used), samples], block[None, len(used) :][..., samples]
    values = np.array(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32, order="C")

    ends, given, curved = (
        np.where(x == ABSENT, ABSENT, used.searchsorted(x))[None] for x in test[:3]
    )
    count = kernel.frequency_count(options["features"], len(samples))
    draws = frequencies(nodes[used], count, options["seed"])[curved]
    designs = kernel.local_designs(values, given, common, curved, draws, options["bandwidth"])
    # Depth and covariates hide the ties of counts.
    tied = np.array([is_tied(values[ends[0]]).any() or "sparse_data" in net])
    residuals = kernel.fit_pairs(ends, tied, designs, options["ridge"], kernel.LOCAL).residuals[0]

    centred = margins(residuals)
    outlying = abs(centred.deviations) > OUTLYING / NORMAL_MEDIAN * spread(*centred, 0.5)
    frame = pd.DataFrame(residuals.T, net.indexes["sample"][samples], nodes[test.pair])
    others = list(nodes[np.setdiff1d(used, pair)])
    return Explanation(frame[nodes[pair]], outlying.any(0) & ~tied, others, stored is not None)


def _as_tested(net: xr.Dataset, pair: np.ndarray) -> _Test | None:
    if "pair_given" not in net or "p_value" not in as_derived(net):
        return None
    rows = np.flatnonzero(np.isin(run_here(net["pair_nodes"].data), pair).all(1))
    if not len(rows):
        return None
    ends, given = run_here([net[name].data[rows[0]] for name in ("pair_nodes", "pair_given")])
    curved = 2 * kernel.CURVED_PER_END
    if "pair_factor" not in net:  # Format 1 lists the curved inputs first, and among the linear.
        return _Test(ends, given, given[:curved], _factors(net, ends, None))
    own = np.asarray(net["pair_factor"][rows[0]])
    return _Test(ends, given[:-curved], given[-curved:], _factors(net, ends, own))


def _factors(net: xr.Dataset, pair: np.ndarray, own: np.ndarray | None) -> np.ndarray:
    if not net.sizes.get("broad"):
        return np.empty((0, net.sizes["node"]))
    loadings = np.nan_to_num(run_here(net["broad_loadings"].data))
    loadings[pair] = 0
    if own is None:
        return loadings.T
    return given_factors(own[None], loadings[None, pair])[0][0] @ loadings.T


def _as_if_tested(net: xr.Dataset, pair: np.ndarray) -> _Test:
    """Given the first end's best neighbours."""
    places = net.indexes["node"].get_indexer(net.indexes["neighbor"])
    scores = run_here(net["score"].isel(node=pair).transpose("node", "neighbor").data)
    scores = np.where((places >= 0) & ~np.isin(places, pair), np.nan_to_num(scores), 0)
    best = np.argsort(-scores, axis=1)[:, :FORCED]
    best = np.where(np.take_along_axis(scores, best, 1) > 0, places[best], ABSENT)
    curved = kernel.curved_inputs(pair[None], best[None])[0]
    return _Test(pair, best[0], curved, _factors(net, pair, None))
