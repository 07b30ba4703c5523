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
from daskgraph.steps.covariance import Covariance, aggregate, decompose, sums_of_products
from daskgraph.steps.screen import Screened, rank, screen
from daskgraph.steps.standardise import Standardised, among
from daskgraph.stores.sparse import Packed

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
    """What `find` gives for each half's covariance: whole numbers, in this `shape`.

    Of sparse values, the second half's sums of products are the whole's less the first's.
    """
    count, total = options.resamples or 0, None
    if isinstance(values.source, Packed):
        total = runner.keep("resamples", sums=sums_of_products(values))[0].lazy

    def both(shared: Runner, turn: int) -> np.ndarray:
        found, sums = [], None
        for number in (2 * turn, 2 * turn + 1):
            own = shared.within(str(number))
            some = among(own, values, half(names, values.weight > 0, options.seed, number))
            if total is not None:
                lazy = total - sums.lazy if sums else sums_of_products(some)
                (sums,) = own.keep("covariance", sums=lazy)
            found.append(find(own, aggregate(own, some, sums=sums)._replace(pool=pool)))
        return np.array(found)

    return np.concatenate(runner.repeat("resamples", (count + 1) // 2, both, (2, *shape)))[:count]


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
