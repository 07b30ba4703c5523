"""What a data store holds beside its values: the findings of one pass, and sample annotations."""

from collections.abc import Iterator
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.tables import Table, row_blocks

LEAST_COUNT_NODES = 20
"""With fewer nodes, their total is no measure of sequencing depth."""


class Survey:
    """Add every block of nodes x samples, then take the variables and attributes."""

    def __init__(self, nodes: int, samples: int) -> None:
        self.gaps, self.detected = np.zeros((2, nodes), int)
        self.counted, self.signature = np.zeros(nodes, bool), np.zeros(nodes)
        self.totals, self.negative = np.zeros(samples), False
        self.weights = np.random.default_rng(0).normal(size=samples)

    def add(self, part: slice | np.ndarray, block: np.ndarray) -> None:
        gaps, least = np.isnan(block), np.fmin.reduce(block, axis=1)
        self.gaps[part] = np.count_nonzero(gaps, 1)
        self.detected[part] = np.count_nonzero(block > least[:, None], 1)
        self.negative |= bool((least < 0).any())
        known = np.where(gaps, 0, block) if gaps.any() else block
        self.totals += known.sum(0)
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

    def attributes(self) -> dict[str, Any]:
        counted = self.counted[self.detected > 0]
        counts = len(counted) >= LEAST_COUNT_NODES and counted.mean() > 0.25 and not self.negative
        unequal = self.totals.max() > self.totals.min()  # Equal totals leave no depth.
        return {"counts": bool(counts and unequal), "negative": self.negative}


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
    return labels_of(table).assign(survey.variables()).assign_attrs(survey.attributes())


def labels_of(table: Table) -> xr.Dataset:
    """The names, annotations and notes of a table with a row for each node."""
    names = {"sample": table.columns.to_numpy(object), "node": table.rows.to_numpy(object)}
    annotations = {} if table.annotations is None else _annotation_variables(table.annotations)
    return xr.Dataset(annotations, names, {"notes": list(table.notes)})


def _annotation_variables(annotations: pd.DataFrame) -> dict[str, xr.Variable]:
    """Numbers stay numbers, and all else becomes text that is empty where it was missing."""
    variables = {}
    for place, (name, column) in enumerate(annotations.items()):
        if pd.api.types.is_any_real_numeric_dtype(column):
            cells = column.to_numpy(np.float64, na_value=np.nan)
        else:
            cells = np.where(column.isna(), "", column.astype(str).to_numpy(object))
        variables[f"annotation_{place}"] = xr.Variable("sample", cells, {"annotation": str(name)})
    return variables


def annotations_of(data: xr.Dataset) -> pd.DataFrame:
    """The inverse. Text comes back as categories."""
    stored = [array for array in data.values() if "annotation" in array.attrs]
    columns = {
        array.attrs["annotation"]: (
            array.to_numpy()
            if array.dtype.kind == "f"
            else pd.Categorical(array.to_numpy().tolist())
        )
        for array in stored
    }
    return pd.DataFrame(columns, data.indexes["sample"])
