"""The steps from the covariance on, repeated in halves of the samples.

The halves share the normalisation, the cleaning and the search for each node's neighbours.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from daskgraph.options import LearnOptions
from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats import stability
from daskgraph.stats.ranking import CANDIDATES, Measurement
from daskgraph.steps.covariance import Covariance, aggregate, decompose
from daskgraph.steps.screen import Screened, rank, screen
from daskgraph.steps.standardise import Standardised, among

POOL = 4 * CANDIDATES
"""A node's best in all samples, among which a half seeks its own. Others seldom lead in a half."""


def half(names: np.ndarray, usable: np.ndarray, seed: int, number: int) -> np.ndarray:
    """A mask of the samples, drawn by their names.

    Halves come in complementary pairs, which gives steadier shares (Shah and Samworth 2013).
    """
    salt = np.random.default_rng([seed, number // 2]).integers(2**64, dtype=np.uint64)
    draws = pd.util.hash_array(pd.util.hash_array(names.astype(object), categorize=False) ^ salt)
    return usable & ((draws < np.sort(draws[usable])[usable.sum() // 2]) == number % 2)


def pool_of(
    runner: Runner, screened: Screened, neighbors: int, loadings: np.ndarray | None = None
) -> Delayed:
    pool = screened.nearest(runner, "pool", neighbors, POOL, loadings)[0]
    return runner.share(constant(pool.astype(np.int32)))


def in_halves(
    runner: Runner,
    values: Standardised,
    names: np.ndarray,
    pool: Delayed,
    options: LearnOptions,
    find: Callable[[Runner, Covariance], np.ndarray],
    shape: tuple[int, ...],
) -> np.ndarray:
    """What `find` gives for each half's covariance: whole numbers, in this `shape`."""

    def work(own: Runner, number: int) -> np.ndarray:
        some = among(own, values, half(names, values.weight > 0, options.seed, number))
        return find(own, aggregate(own, some)._replace(pool=pool))

    return runner.repeat("resamples", options.resamples or 0, work, shape)


def edge_stability(
    runner: Runner,
    values: Standardised,
    names: np.ndarray,
    screened: Screened,
    measurement: Measurement,
    neighbors: int,
    significant: int,
    options: LearnOptions,
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that any half ranks among its best, and the share of the halves that do."""
    count = stability.picks_per_subsample(significant, screened.covariance.nodes, neighbors)

    def best(own: Runner, covariance: Covariance) -> np.ndarray:
        spectrum = decompose(own, covariance)
        ranking = rank(own, screen(own, covariance, spectrum), spectrum, neighbors, measurement)
        return stability.best_pairs(ranking, count)

    pool = pool_of(runner, screened, neighbors)
    return stability.pair_shares(in_halves(runner, values, names, pool, options, best, (count, 2)))
