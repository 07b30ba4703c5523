"""A simulated single-cell atlas with planted edges, as an uncompressed CSR h5ad file.

python benchmarks/atlas.py atlas.h5ad 1000000 [--genes 20000] [--seed 0]

Counts are Poisson, at the product of a cell's depth and a gene's share in the cell's type. Both
genes of a planted pair are also multiplied by one log-normal factor for each cell.
"""

import argparse
from pathlib import Path

import h5py
import numba
import numpy as np
import pandas as pd
from anndata.io import write_elem
from scipy.stats import norm

READS_PER_GENE = 0.07
"""At the median depth. With the spread below, a cell has 5% of the genes."""
ABUNDANCE_SPREAD, DEPTH_SPREAD, MARKER_SPREAD, FACTOR_SPREAD = 1.9, 0.45, 1.2, 0.8
"""Standard deviations of natural logarithms."""
TYPE_SHARES = np.array([240, 180, 140, 110, 90, 70, 55, 45, 30, 22, 16, 2]) / 1000
MARKERS = 0.02
"""The share of the genes that each type raises."""
DETECTABLE = 0.01
"""The least mean count of a planted gene."""
TABLE = 2**20
"""Reads are drawn from a table of so many, in which the rarest genes have about one."""
BATCH = 2000


def write_atlas(
    path: str | Path, cells: int, genes: int = 20_000, seed: int = 0
) -> list[tuple[str, str]]:
    """Write the file a batch of cells at a time, and return the pairs: one for every 20 genes.

    The genes, the types and the pairs follow `seed` and `genes`, whatever the number of cells.
    """
    rng = np.random.default_rng(seed)
    means = rng.permutation(_log_normal(genes, ABUNDANCE_SPREAD)) * READS_PER_GENE
    pairs = rng.choice(np.flatnonzero(means >= DETECTABLE), (genes // 20, 2), replace=False)
    shape = len(TYPE_SHARES), genes
    raised = (rng.random(shape) < MARKERS) * abs(rng.normal(1, MARKER_SPREAD, shape))
    rates = means * np.exp(raised)
    rates *= means.sum() / rates.sum(1, keepdims=True)
    planted = rates[:, pairs].copy()
    rates[:, pairs] = 0
    quantiles = (np.arange(TABLE) + 0.5) / TABLE
    tables = np.array([(r.cumsum() / r.sum()).searchsorted(quantiles) for r in rates], np.int32)
    model = tables, rates.sum(1), pairs, planted, _log_normal(4096, FACTOR_SPREAD), genes
    types = rng.choice(len(TYPE_SHARES), cells, p=TYPE_SHARES)
    depths = rng.lognormal(0, DEPTH_SPREAD, cells)
    names = pd.Index([f"gene{k}" for k in range(genes)], object)
    with h5py.File(path, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        labels = pd.Index([f"type{k}" for k in range(len(TYPE_SHARES))], object)
        obs = {"cell_type": pd.Categorical.from_codes(types, labels)}
        barcodes = pd.Index([f"cell{k}" for k in range(cells)], object)
        write_elem(file, "obs", pd.DataFrame(obs, barcodes))
        write_elem(file, "var", pd.DataFrame(index=names))
        matrix = file.create_group("X")
        matrix.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        matrix.attrs["shape"] = cells, genes
        for name, dtype in (("data", "f4"), ("indices", "i4")):
            matrix.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=(2**18,))
        indptr = np.zeros(cells + 1, np.int64)
        for start in range(0, cells, BATCH):
            batch = slice(start, start + BATCH)
            data, indices, ends = _draw(rng, types[batch], depths[batch], *model)
            indptr[1:][batch] = indptr[start] + ends
            for name, values in (("data", data), ("indices", indices)):
                matrix[name].resize((indptr[start] + len(values),))
                matrix[name][indptr[start] :] = values
        matrix["indptr"] = indptr
    return [(names[one], names[other]) for one, other in pairs]


def _log_normal(size: int, spread: float) -> np.ndarray:
    """Evenly spaced quantiles, scaled to a mean of 1."""
    values = np.exp(spread * norm.ppf((np.arange(size) + 0.5) / size))
    return values / values.mean()


@numba.njit
def _draw(rng, types, depths, tables, totals, pairs, planted, factors, genes):
    """The CSR arrays of some cells. The time goes with their reads, not with their zeros."""
    room = len(types) * genes + 1  # Only the pages that are written take memory.
    data, indices = np.empty(room, np.float32), np.empty(room, np.int32)
    ends, counts, end = np.empty(len(types), np.int64), np.zeros(genes, np.int32), 0
    for cell in range(len(types)):
        kind, depth = types[cell], depths[cell]
        for place in rng.integers(0, TABLE, rng.poisson(depth * totals[kind])):
            counts[tables[kind, place]] += 1
        for pair in range(len(pairs)):
            factor = depth * factors[int(rng.random() * len(factors))]
            one, other = planted[kind, pair, 0], planted[kind, pair, 1]
            for _ in range(rng.poisson(factor * (one + other))):
                counts[pairs[pair, int(rng.random() * (one + other) >= one)]] += 1
        for gene in range(genes):
            data[end], indices[end] = counts[gene], gene
            end += counts[gene] > 0
        counts[:], ends[cell] = 0, end
    return data[:end], indices[:end], ends


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("cells", type=int)
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    for pair in write_atlas(**vars(parser.parse_args())):
        print(*pair, sep="\t")
