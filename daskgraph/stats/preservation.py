"""Whether the genes of a module agree in new data more than random genes do.

The statistic is the mean, over a set's pairs, of the new correlation times the sign of the old one.
Random sets get their signs in the same way, so structure that all genes share earns nothing.
"""

import numpy as np

MOST_GENES = 100
"""Of a module, drawn at random. So z stops growing with size, and stays comparable."""
POOL = 2000
"""The genes that random sets are drawn from. At 20 times the largest set, z errs by under 5%."""


def agreement(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each pair's part of the statistic, from two correlation matrices of the same genes."""
    return np.sign(old) * new


def nested_means(agreements: np.ndarray) -> np.ndarray:
    """The statistic of the first 2, 3, ... genes of a square matrix of `agreement`."""
    sizes = np.arange(2, len(agreements) + 1)
    return np.tril(agreements, -1).sum(1, np.float64).cumsum()[1:] / (sizes * (sizes - 1) / 2)


def permutation_test(
    modules: list[np.ndarray], pool: np.ndarray, permutations: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each module's statistic, z and one-sided p, from its `agreement` and that of the `pool`.

    One draw serves every size, so the cost is O(permutations x MOST_GENES^2).
    """
    sizes = np.array([len(module) for module in modules])
    draws = (rng.choice(len(pool), sizes.max(), replace=False) for _ in range(permutations))
    null = np.array([nested_means(pool[np.ix_(genes, genes)])[sizes - 2] for genes in draws])
    found = np.array([nested_means(module)[-1] for module in modules])
    rounding = 1e-6  # A module of all the genes is every draw, summed in another order.
    spread = np.where(null.std(0) > rounding, null.std(0), np.nan)
    p = (1 + (null >= found - rounding).sum(0)) / (1 + permutations)
    return found, (found - null.mean(0)) / spread, p
