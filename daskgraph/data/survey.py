"""What a data store holds beside its values: the findings of one pass, and sample annotations."""

from collections.abc import Iterator
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.names import symbols_of
from daskgraph.data.orientation import are_genes
from daskgraph.data.tables import Table, row_blocks

LEAST_COUNT_NODES = 20
"""With fewer nodes, their total is no measure of sequencing depth."""
_KINDS = {"sample": "annotation", "node": "alias"}


class Survey:
    """Add every block of nodes x samples, then take the variables and attributes."""

    def __init__(self, nodes: int, samples: int) -> None:
        self.gaps, self.detected = np.zeros((2, nodes), int)
        self.counted, self.signature = np.zeros(nodes, bool), np.zeros(nodes)
        self.totals, self.negative = np.zeros(samples), False
        self.roots, self.largest = np.zeros(samples), 0.0
        self.weights = np.random.default_rng(0).normal(size=samples)

    def add(self, part: slice | np.ndarray, block: np.ndarray) -> None:
        gaps, least = np.isnan(block), np.fmin.reduce(block, axis=1)
        self.gaps[part] = np.count_nonzero(gaps, 1)
        self.detected[part] = np.count_nonzero(block > least[:, None], 1)
        self.negative |= bool((least < 0).any())
        known = np.where(gaps, 0, block) if gaps.any() else block
        self.totals += known.sum(0)
        self.roots += np.sqrt(abs(known)).sum(0)
        self.largest = max(self.largest, known.max())
        self.signature[part] = (known * self.weights).sum(1)
        self.counted[part] = not self.negative and _looks_counted(known)

    def variables(self) -> dict[str, tuple[str, np.ndarray]]:
        return {
            "gaps": ("node", self.gaps),
            "varies": ("node", self.detected > 0),
            "detected": ("node", self.detected),
            "signature": ("node", self.signature),
            "totals": ("sample", self.totals),
        }

    def attributes(self, nodes: pd.Index) -> dict[str, Any]:
        counted = self.counted[self.detected > 0]
        possible = len(counted) >= LEAST_COUNT_NODES and not self.negative
        counts = possible and (counted.mean() > 0.25 or (are_genes(nodes) and self._has_depth()))
        unequal = self.totals.max() > self.totals.min()  # Equal totals leave no depth.
        return {"counts": bool(counts and unequal), "negative": self.negative}

    def _has_depth(self) -> bool:
        """Whether fractions are estimated counts: too large for logarithms, and not normalised.

        Depth moves all genes, so it shows in the sum of their square roots as in their total.
        The totals of FPKM differ too, but through a few abundant genes.
        """
        if not 50 < self.largest < 1e9 or (filled := self.totals > 0).sum() < 3:
            return False
        logs = np.log([self.totals[filled], self.roots[filled] ** 2])
        spreads = np.subtract(*np.percentile(logs, [75, 25], axis=1))
        like_depths = np.log(1.2) < spreads.min() <= spreads.max() < np.log(10)
        return like_depths and np.corrcoef(logs)[0, 1] > 0.9


def _looks_counted(block: np.ndarray) -> np.ndarray:
    """Per node: more than 0/1, and most values whole and of a count's size."""
    positive = block > 0
    whole = positive & (block == np.rint(block)) & (block < 1e7)
    mostly_whole = np.count_nonzero(whole, 1) > np.count_nonzero(positive, 1) / 2
    return mostly_whole & (whole & (block > 1)).any(1)


def stored_blocks(data: xr.Dataset, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places and the values (nodes x samples) of the `chosen` nodes, a chunk at a time."""
    values = data["values"].data
    starts = np.cumsum([0, *values.chunks[1]])
    for start, stop, chunk in zip(starts[:-1], starts[1:], values.to_delayed()[0], strict=True):
        if len(places := np.flatnonzero(chosen[start:stop])):
            yield start + places, chunk.compute(scheduler=dask.get).T[places]


def surveyed(data: xr.Dataset) -> xr.Dataset:
    """The store with all that a Survey finds, which an early one holds only in part."""
    if "detected" in data:
        return data
    survey = Survey(data.sizes["node"], data.sizes["sample"])
    for places, block in stored_blocks(data, np.ones(data.sizes["node"], bool)):
        survey.add(places, block)
    return data.assign(survey.variables())


def survey_of(table: Table) -> xr.Dataset:
    """What a store of this table would hold, but for the values."""
    survey = Survey(len(table.rows), len(table.columns))
    for part, block in row_blocks(table):
        survey.add(part, block)
    return labels_of(table).assign(survey.variables()).assign_attrs(survey.attributes(table.rows))


def labels_of(table: Table) -> xr.Dataset:
    """The names, annotations and notes of a table with a row for each node."""
    names = {"sample": table.columns.to_numpy(object), "node": table.rows.to_numpy(object)}
    variables = annotation_variables(table.column_info)
    variables |= annotation_variables(table.row_info, "node")
    if (symbols := symbols_of(table)) is not None:
        variables["symbol"] = xr.Variable("node", symbols)
    return xr.Dataset(variables, names, {"notes": list(table.notes)})


def annotation_variables(frame: pd.DataFrame, dim: str = "sample") -> dict[str, xr.Variable]:
    """Numbers stay numbers, and all else becomes text that is empty where it was missing."""
    variables, kind = {}, _KINDS[dim]
    for place, (name, column) in enumerate(frame.items()):
        if pd.api.types.is_any_real_numeric_dtype(column):
            cells = column.to_numpy(np.float64, na_value=np.nan)
        else:
            cells = np.where(column.isna(), "", column.astype(str).to_numpy(object))
        attributes = {kind: str(name), "categorical": column.dtype == "category"}
        variables[f"{kind}_{place}"] = xr.Variable(dim, cells, attributes)
    return variables


def annotations_of(data: xr.Dataset, dim: str = "sample") -> pd.DataFrame:
    """The inverse: the samples' annotations, or the nodes' other names."""
    columns = {}
    for array in (array for array in data.values() if _KINDS[dim] in array.attrs):
        cells = array.to_numpy().tolist()
        categorical = array.dtype.kind != "f" and array.attrs.get("categorical", True)
        columns[array.attrs[_KINDS[dim]]] = pd.Categorical(cells) if categorical else cells
    return pd.DataFrame(columns, data.indexes[dim])
