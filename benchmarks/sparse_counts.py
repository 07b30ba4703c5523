"""Sparse data: the default beside shrinkage partial correlation, and known marker pairs.

python benchmarks/sparse_counts.py
"""

import numpy as np
import pandas as pd
import xarray as xr
from public_data import read
from sklearn.covariance import LedoitWolf

import daskgraph as dg

MARKERS = (("S100A8", "S100A9"), ("CD8A", "CD8B"), ("HLA-DPA1", "HLA-DPB1"))


def shrinkage(counts: pd.DataFrame, total: float) -> xr.Dataset:
    """Ledoit-Wolf partial correlation of log(1 + counts per `total`), as `score` takes it."""
    logs = np.log1p(counts.div(counts.sum(axis=1).clip(1), axis=0) * total)
    precision = LedoitWolf().fit(((logs - logs.mean()) / logs.std()).fillna(0)).precision_
    size = abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    np.fill_diagonal(size, 0)
    names = {"node": counts.columns.to_numpy(), "neighbor": counts.columns.to_numpy()}
    return xr.DataArray(np.maximum(size, size.T), names).to_dataset(name="score")


def simulated() -> pd.DataFrame:
    """Mean average precision of five draws."""
    rows = []
    for nodes, samples in ((100, 1000), (300, 3000)):
        for zeros in (0.7, 0.8, 0.9):
            for seed in range(5):
                counts, truth = dg.simulate(
                    "counts", nodes=nodes, samples=samples, zeros=zeros, seed=seed
                )
                nets = {
                    "daskgraph": dg.learn(counts),
                    "per median total": shrinkage(counts, counts.sum(axis=1).median()),
                    "per 10,000": shrinkage(counts, 1e4),
                }
                row = {
                    name: dg.score(net, truth)["average_precision"] for name, net in nets.items()
                }
                rows.append(row | {"nodes": nodes, "samples": samples, "zeros": zeros})
    return pd.DataFrame(rows).groupby(["nodes", "samples", "zeros"]).mean()


def main() -> None:
    print(simulated().round(3))
    net = dg.learn(read("pbmc68k_reduced"))
    ranks = net["score"].to_pandas().rank(ascending=False)
    estimate = net["partial_correlation"].to_pandas()
    for a, b in MARKERS:
        print(f"{a}-{b}: {estimate[a][b]:+.2f}, ranks {ranks[a][b]:.0f} and {ranks[b][a]:.0f}")


if __name__ == "__main__":
    main()
