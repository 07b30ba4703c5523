"""Tiles so small that a small run has several in every stage, and sparse counts to run on."""

import sys

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import daskgraph.api  # noqa: F401  So that every module is there to be changed.

SMALL = {
    "RUN_VALUES": 2**13,
    "SINGLE_RUN_VALUES": 2**10,
    "STRIPE": 48,
    "RUNS_PER_TASK": 2,
    "GATHERED_ENTRIES": 2**16,
    "FEW_TILES": 5,
}


def shrink(patch):
    """Set each constant in every module that has it, since some are imported by name."""
    layers = tuple(f"daskgraph.{name}." for name in ("data", "result", "runtime", "stats", "steps"))
    modules = [module for name, module in sys.modules.items() if name.startswith(layers)]
    for name, value in SMALL.items():
        owners = [module for module in modules if hasattr(module, name)]
        assert owners, name
        for module in owners:
            patch(module, name, value)


def cells(samples=2100, nodes=100):
    """Counts of which a fifth are not 0, with a few common genes, and a factor for every five."""
    rng = np.random.default_rng(0)
    factors = rng.normal(0, 0.6, (samples, nodes // 5)).repeat(5, axis=1)
    rates = np.exp(rng.normal(-2.5, 1.6, nodes) + rng.normal(0, 0.4, (samples, 1)) + factors)
    obs = pd.DataFrame(index=pd.Index([f"cell{k}" for k in range(samples)], object))
    var = pd.DataFrame(index=pd.Index([f"G{k}" for k in range(nodes)], object))
    return anndata.AnnData(sparse.csr_matrix(rng.poisson(rates), dtype=np.float32), obs, var)
