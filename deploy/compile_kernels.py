"""Fill numba's cache, by running every method once on a small input."""

from typing import get_args

import numpy as np
from scipy import sparse

import daskgraph as dg
from daskgraph.options import Method
from daskgraph.steps.normalise import FEW_SAMPLES


def main() -> None:
    small = dg.simulate(nodes=8, samples=60, outliers=0.1).data
    for method in get_args(Method):
        dg.learn(small, method=method)
    dg.learn(dg.simulate("counts", nodes=30, samples=100).data)
    # So sparse that the loop sums its products, and not BLAS.
    counts = np.random.default_rng(0).poisson(0.1, (FEW_SAMPLES + 1, 40))
    dg.learn(sparse.csr_array(counts), counts=True)
    net = dg.learn(dg.simulate(nodes=120, samples=100, modules=2, outliers=0.1).data)
    for signed in (True, False):
        dg.edges(dg.refine(net, components=2, signed=signed))
    dg.refine(net, components=2, bipartite=True)
    dg.refine(small.cov(), solver="published")


if __name__ == "__main__":
    main()
