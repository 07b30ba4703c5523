"""Labels that put the samples in groups, and each group's share of the data."""

import hashlib
import json
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask import delayed

from daskgraph.data.annotations import annotations_of
from daskgraph.data.covariates import joined_by_name, read_covariates
from daskgraph.data.limits import LEAST_SAMPLES, check_feasible
from daskgraph.data.matrices import Chunk, stack_rows
from daskgraph.data.selection import Selection, unusable
from daskgraph.data.text import GAPS
from daskgraph.errors import InputError
from daskgraph.listing import amount, counted, examples
from daskgraph.options import LearnOptions

MOST_GROUPS = 200
"""More than an atlas has cell types. Beyond that, the column is likely a measurement or an ID."""


def sample_labels(keyword: str, given: Any, data: xr.Dataset) -> np.ndarray:
    """A label for each sample, empty where it has none.

    `given` names columns of the data's annotations, or is a table or a Series of labels by sample
    name. Several columns are joined by a slash.
    """
    own = annotations_of(data)
    if isinstance(given, str) and given in own:
        given = [given]
    elif isinstance(given, dict):
        given = pd.Series(given)
    table = read_covariates(given) if isinstance(given, str | pd.Series | pd.DataFrame) else given
    if isinstance(table, pd.DataFrame):
        table = joined_by_name(table, own, f"labels of {keyword}", partial=True)
    elif isinstance(table, list) and all(isinstance(x, str) and x in own for x in table):
        table = own[table]
    if not isinstance(table, pd.DataFrame) or table.columns.empty:
        what = repr(given) if isinstance(given, str) else f"a {type(given).__name__}"
        raise InputError(
            f"{keyword} is {what}, and the samples have the columns ({examples(own.columns, 20)}). "
            "Name a column of metadata or of an AnnData's obs, or give a Series of labels that is "
            "indexed by sample name."
        )
    first, *others = (_as_text(column) for _, column in table.items())
    return (first.str.cat(others, "/") if others else first).fillna("").to_numpy(object, True)


def _as_text(column: pd.Series) -> pd.Series:
    """NaN for a gap. Annotations hold cluster 3 as 3.0."""
    codes, levels = column.factorize()
    texts = [f"{x:.15g}" if isinstance(x, float) else str(x).strip() for x in levels]
    cells = np.array([*(None if text in GAPS else text for text in texts), None], object)
    return pd.Series(cells[codes], dtype=object)


def groups_of(
    by: Any, data: xr.Dataset, covariates: np.ndarray | None
) -> tuple[np.ndarray, list[str]]:
    """Each sample's group, empty if it is left out, and notes on those that are."""
    labels = sample_labels("by", by, data)
    groups, notes = members_of(labels), []
    if len(groups) > MOST_GROUPS:
        raise InputError(
            f"by has {counted(groups)} labels, and up to {MOST_GROUPS} groups can be learned. "
            "Give a column of categories, such as the cell type."
        )
    if (unlabelled := labels == "").any():
        names = data.indexes["sample"][unlabelled]
        notes.append(f"samples left out for lack of a group: {counted(names)}")
    small = {}
    for name, samples in groups.items():
        adjusted = 0 if covariates is None else _within(covariates, samples).shape[1]
        if len(samples) - adjusted < LEAST_SAMPLES:
            small[name], labels[samples] = f"{name} ({amount(len(samples), 'sample')})", ""
    rule = f"{LEAST_SAMPLES} samples" + (" more than covariates" if covariates is not None else "")
    if len(small) == len(groups):
        raise InputError(
            f"A group needs {rule}, and by gives none so many: "
            f"{examples(small.values(), 10) or 'no sample has a label'}. "
            "Merge groups, or leave by out."
        )
    if small:
        notes.append(f"groups left out, since each needs {rule}: {', '.join(small.values())}")
    return labels, notes


def check_groups_feasible(data: xr.Dataset, selection: Selection, options: LearnOptions) -> None:
    name, samples = min(members_of(data["group"].to_numpy()).items(), key=lambda x: len(x[1]))
    try:
        check_feasible(data.isel(sample=samples), selection, options)
    except InputError as error:
        raise InputError(f"In the group {name}, {error}") from None


def members_of(labels: np.ndarray) -> dict[str, np.ndarray]:
    """The places of each label's samples, in the order of the labels."""
    found = pd.Series(labels).groupby(labels).indices
    return {str(name): found[name] for name in sorted(found) if name}


def fingerprint_of(labels: np.ndarray) -> str:
    return hashlib.sha256(json.dumps(labels.tolist()).encode()).hexdigest()


def rows_of(matrix: da.Array, samples: np.ndarray) -> da.Array:
    """These samples, which are in order, in runs as high as the matrix's, dense or CSR as it is."""
    height, blocks = int(matrix.chunksize[0]), matrix.to_delayed(optimize_graph=False)[:, 0]
    runs = []
    for start in range(0, len(samples), height):
        sources, rows = np.divmod(samples[start : start + height], height)
        pieces = [delayed(_rows)(blocks[k], rows[sources == k]) for k in np.unique(sources)]
        shape = len(rows), matrix.shape[1]
        runs.append(da.from_delayed(delayed(stack_rows)(pieces), shape, meta=matrix._meta))
    return da.concatenate(runs)


def _rows(run: Chunk, rows: np.ndarray) -> Chunk:
    return run[rows]


def selection_within(
    selection: Selection, name: str, samples: np.ndarray, survey: xr.Dataset
) -> Selection:
    """The same nodes, less those that this group's `survey` shows to be of no use in it."""
    own = unusable(survey)
    is_kept = np.isin(selection.status, ["ok", "less variable"])
    status = np.where(is_kept & (own != "ok"), own, selection.status)
    order = selection.order[status[selection.order] == "ok"]
    if len(order) < 2 or not selection.is_neighbor[order].any():
        raise InputError(
            f"In the group {name}, only {amount(len(order), 'node')} and "
            f"{amount(selection.is_neighbor[order].sum(), 'possible regulator')} vary, and a "
            "network needs 2 and 1. Leave its samples out (keep_samples, --keep-samples)."
        )
    covariates = None if selection.covariates is None else _within(selection.covariates, samples)
    return Selection(status, selection.is_neighbor, order, covariates)


def _within(covariates: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Orthonormal columns for what varies of the covariates among these samples."""
    left, sizes, _ = np.linalg.svd(covariates[samples] - covariates[samples].mean(0), False)
    return left[:, sizes > 1e-9]
