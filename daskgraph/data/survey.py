"""What one pass over the runs shows of each node and sample. The time goes with the non-zeros."""

import hashlib
import json
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask import delayed
from dask.delayed import Delayed

from daskgraph.data.matrices import Chunk, as_csr
from daskgraph.data.orientation import are_genes
from daskgraph.robust.compiling import inlined, kernel

LEAST_COUNT_NODES = 20
"""With fewer nodes, their total is no measure of sequencing depth."""
MOST_WILD = 3
"""So many extreme values of a node may be errors. One more, and they may mark a rare condition."""
FAN_IN = 16

# The columns of a node's statistics, which leave out its zeros. Those before TIES are sums.
STORED, GAPS, SUM, LOGS, SIGNATURE, POSITIVE, WHOLE, ABOVE_ONE, TIES = range(9)
HIGHEST = TIES + 1
"""The largest values, in falling order, and then the same of the negated values."""
LOWEST = HIGHEST + MOST_WILD + 1
NODE_COLUMNS = LOWEST + MOST_WILD + 1
SAMPLE_COLUMNS = 5
"""The sum, the sum of square roots, the two halves of a hash, and the number of non-zeros."""


class Survey(NamedTuple):
    """The statistics of some runs."""

    nodes: np.ndarray
    samples: np.ndarray

    @property
    def hashes(self) -> np.ndarray:
        """Per sample, of its values. They do not depend on how those are stored."""
        high, low = self.samples[:, 2:4].astype(np.uint64).T
        return high << np.uint64(32) | low

    def most_entries(self, height: int) -> int:
        """The non-zeros of the fullest run."""
        return int(np.add.reduceat(self.samples[:, 4], range(0, len(self.samples), height)).max())


def survey_runs(matrix: da.Array) -> da.Array:
    """A row for each run, with its nodes' statistics and then its samples', padded."""
    height, nodes = matrix.chunksize
    width = nodes * NODE_COLUMNS + height * SAMPLE_COLUMNS
    chunks = (1,) * matrix.numblocks[0], (width,)
    return matrix.map_blocks(_survey_run, height, chunks=chunks, meta=np.empty((0, 0)))


def _survey_run(run: Chunk, height: int, block_id: tuple[int, int]) -> np.ndarray:
    run = as_csr(run)
    nodes, samples = np.zeros((run.shape[1], NODE_COLUMNS)), np.zeros((height, SAMPLE_COLUMNS))
    nodes[:, HIGHEST:] = -np.inf
    bits = run.data.view(np.uint64)
    _add_values(run.data, bits, run.indices, run.indptr, block_id[0] * height, nodes, samples)
    return np.concatenate([nodes.ravel(), samples.ravel()])[None]


@inlined
def _mix(bits: Any, index: int) -> Any:
    """A hash of a value and its position, by the finaliser of SplitMix64."""
    bits += np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _insert(nodes: np.ndarray, node: int, first: int, value: float) -> None:
    """Into the falling list that starts at the column `first`."""
    if value > nodes[node, first + MOST_WILD]:
        for column in range(first, first + MOST_WILD + 1):
            if value > nodes[node, column]:
                value, nodes[node, column] = nodes[node, column], value


@kernel
def _add_values(
    data: np.ndarray,
    bits: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    first_sample: int,
    nodes: np.ndarray,
    samples: np.ndarray,
) -> None:
    for sample in range(len(indptr) - 1):
        digest = np.uint64(0)
        for k in range(indptr[sample], indptr[sample + 1]):
            value, node = data[k], indices[k]
            if value == 0:
                continue
            nodes[node, STORED] += 1
            samples[sample, 4] += 1
            if np.isnan(value):  # Its bits are whatever made it.
                nodes[node, GAPS] += 1
                digest += _mix(np.uint64(0), node)
                continue
            digest += _mix(bits[k], node)
            nodes[node, SUM] += value
            nodes[node, SIGNATURE] += _mix(bits[k], first_sample + sample) / 2.0**64
            samples[sample, 0] += value
            samples[sample, 1] += np.sqrt(abs(value))
            if value > 0:
                whole = (value == np.floor(value)) & (value < 1e7)  # Of a count's size.
                nodes[node, LOGS] += np.log1p(value)
                nodes[node, POSITIVE] += 1
                nodes[node, WHOLE] += whole
                nodes[node, ABOVE_ONE] += whole & (value > 1)
            if -value >= nodes[node, LOWEST]:
                nodes[node, TIES] = 1 + nodes[node, TIES] * (-value == nodes[node, LOWEST])
            _insert(nodes, node, HIGHEST, value)
            _insert(nodes, node, LOWEST, -value)
        samples[sample, 2] = digest >> np.uint64(32)
        samples[sample, 3] = digest & np.uint64(2**32 - 1)


def merged(runs: da.Array, matrix: da.Array) -> Delayed:
    """The Survey of the whole `matrix`, from its `survey_runs`, by a tree of tasks."""
    blocks = runs.to_delayed(optimize_graph=False)[:, 0]
    pairs = zip(blocks, matrix.chunks[0], strict=True)
    level = [delayed(_split)(block, rows, matrix.shape[1]) for block, rows in pairs]
    while len(level) > 1:
        level = [delayed(_merge)(*level[k : k + FAN_IN]) for k in range(0, len(level), FAN_IN)]
    return level[0]


def _split(row: np.ndarray, samples: int, nodes: int) -> Survey:
    of_nodes, of_samples = np.split(row[0], [nodes * NODE_COLUMNS])
    return Survey(of_nodes.reshape(nodes, -1), of_samples.reshape(-1, SAMPLE_COLUMNS)[:samples])


def _merge(*surveys: Survey) -> Survey:
    parts = np.array([survey.nodes for survey in surveys])
    at_minimum = parts[:, :, LOWEST] == parts[:, :, LOWEST].max(0)
    columns = [
        parts[:, :, :TIES].sum(0),
        (parts[:, :, TIES] * at_minimum).sum(0),
        _largest(*parts[:, :, HIGHEST:LOWEST]),
        _largest(*parts[:, :, LOWEST:]),
    ]
    return Survey(np.column_stack(columns), np.vstack([survey.samples for survey in surveys]))


def _largest(*lists: np.ndarray) -> np.ndarray:
    return -np.sort(-np.hstack(lists), axis=1)[:, : MOST_WILD + 1]


def surveyed(labels: xr.Dataset, survey: Survey) -> xr.Dataset:
    """`labels` with the survey's variables and attributes, all but `copies`."""
    nodes, samples = survey.nodes, len(survey.samples)
    stored, gaps = nodes[:, [STORED, GAPS]].T.astype(np.int64)
    zeros, present = samples - stored, samples - gaps
    some_zeros = np.where(np.arange(MOST_WILD + 1) < zeros[:, None], 0, -np.inf)
    highest = _largest(nodes[:, HIGHEST:LOWEST], some_zeros)
    lowest = -_largest(nodes[:, LOWEST:], some_zeros)
    detected = present - np.where(lowest[:, 0] == 0, zeros, nodes[:, TIES].astype(np.int64))
    # Among few samples, three are a condition's replicates.
    wild = np.clip(samples // 20, 1, MOST_WILD)
    variables = {
        "gaps": gaps,
        "detected": detected,
        "nonzeros": stored,
        "signature": nodes[:, SIGNATURE],
        "mean": nodes[:, SUM] / np.maximum(present, 1),
        "level": nodes[:, LOGS] / np.maximum(present, 1),
        "minimum": lowest[:, 0],
        "maximum": highest[:, 0],
        "floor": lowest[:, wild],
        "ceiling": highest[:, wild],
    }
    negative = bool((lowest[:, 0] < 0).any())
    names = json.dumps([labels.indexes[dim].tolist() for dim in ("sample", "node")])
    digest = hashlib.sha256(names.encode() + survey.hashes.astype("<u8").tobytes())
    data = labels.assign({name: ("node", values) for name, values in variables.items()})
    return data.assign(totals=("sample", survey.samples[:, 0].copy())).assign_attrs(
        counts=not negative and _are_counts(survey, detected > 0, labels.indexes["node"]),
        negative=negative,
        fingerprint=digest.hexdigest(),
    )


def _are_counts(survey: Survey, varies: np.ndarray, names: pd.Index) -> bool:
    """Whether a quarter of the nodes are more than 0/1 and mostly whole, or else show depth."""
    nodes, totals = survey.nodes[varies], survey.samples[:, 0]
    if len(nodes) < LEAST_COUNT_NODES or totals.max() == totals.min():
        return False
    counted = (nodes[:, WHOLE] > nodes[:, POSITIVE] / 2) & (nodes[:, ABOVE_ONE] > 0)
    return bool(counted.mean() > 0.25 or (are_genes(names) and _has_depth(survey)))


def _has_depth(survey: Survey) -> bool:
    """Whether fractions are estimated counts: too large for logarithms, and not normalised.

    Depth moves all genes, so it shows in the sum of their square roots as in their total.
    The totals of FPKM differ too, but through a few abundant genes.
    """
    totals, roots = survey.samples[survey.samples[:, 0] > 0, :2].T
    if not 50 < survey.nodes[:, HIGHEST].max() < 1e9 or len(totals) < 3:
        return False
    logs = np.log([totals, roots**2])
    spreads = np.subtract(*np.percentile(logs, [75, 25], axis=1))
    like_depths = np.log(1.2) < spreads.min() <= spreads.max() < np.log(10)
    return like_depths and np.corrcoef(logs)[0, 1] > 0.9
