"""What every reader gives: a labelled table that arrives a band at a time."""

import math
import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskgraph.errors import InputError
from daskgraph.listing import counted
from daskgraph.options import NodesIn

BAND_VALUES = 2**23
"""About how many values a reader holds at once."""
CHUNK_VALUES = 2**19
PANEL_VALUES = 2**24
SPOOL_BYTES = 2**27

Band = Any
"""Some whole rows, or some whole columns: a NumPy or SciPy sparse array."""


@dataclass(frozen=True)
class Table:
    rows: pd.Index
    """Named after what the source calls this axis, such as a file's corner cell."""
    columns: pd.Index
    bands: Iterable[Band]
    """In order. They can be read once."""
    nodes_in: NodesIn | None = None
    """Where the format puts the nodes, if it says."""
    row_info: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What else the source says of each row, such as an AnnData's `obs` or `var`."""
    column_info: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    """What a user should know of how it was read."""

    @property
    def chunk_rows(self) -> int:
        return min(max(CHUNK_VALUES // len(self.columns), 1), len(self.rows))

    def transposed(self) -> "Table":
        bands = (band.T for band in self.bands)
        infos = self.column_info, self.row_info
        return Table(self.columns, self.rows, bands, self.nodes_in, *infos, self.notes)

    def without(self, axis: int, unwanted: np.ndarray, note: str | None = None) -> "Table":
        """Less some rows (axis 0) or columns (axis 1), which are named after the `note`."""
        if not unwanted.any():
            return self
        if axis == 1:
            return self.transposed().without(0, unwanted, note).transposed()
        notes = [f"{note}: {counted(self.rows[unwanted])}"] if note else []
        rows, bands = self.rows[~unwanted], _chosen_rows(self.bands, ~unwanted)
        info = self.row_info if self.row_info.empty else self.row_info[~unwanted]
        return replace(self, rows=rows, bands=bands, row_info=info, notes=(*self.notes, *notes))


def labels(names: Iterable[object], axis: object = None) -> pd.Index:
    texts = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
    return pd.Index(texts, dtype=object, name=axis)


def check_declared(shapes: Iterable[tuple[int, ...]], stored_bytes: float) -> None:
    """Refuse arrays that a file only claims to hold. Deflate packs 1,000 to 1 at the very most."""
    for shape in shapes:
        if math.prod(filter(None, shape)) > max(1000 * stored_bytes, 1e6):
            raise InputError(
                f"The input declares an array of shape {shape}, far more than it holds. "
                "It is damaged or was not written to the end. Write or fetch it again."
            )


def _chosen_rows(bands: Iterable[Band], chosen: np.ndarray) -> Iterator[Band]:
    start = 0
    for band in bands:
        part = chosen[start : start + band.shape[0]]
        start = (start + band.shape[0]) % len(chosen)
        if part.any():
            yield _by_rows(band)[part]


class Spool:
    """Bands put by for later: in memory while they are few, and then in a temporary file."""

    def __init__(self, stack: ExitStack) -> None:
        self.file = stack.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115

    def put(self, band: Band) -> int:
        place = self.file.seek(0, 2)
        if place > SPOOL_BYTES and not sparse.issparse(band) and (band != 0).mean() < 0.25:
            band = sparse.csr_array(band.astype(np.float64, copy=False))
        pickle.dump(band, self.file, pickle.HIGHEST_PROTOCOL)
        return place

    def get(self, place: int) -> Band:
        self.file.seek(place)
        return pickle.load(self.file)


def row_blocks(table: Table) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of whole rows, none across the end of a chunk, as float64 with NaN for a gap."""
    start, height = 0, table.chunk_rows
    for band in map(_by_rows, _row_bands(table, height)):
        first, stop = start, start + band.shape[0]
        while start < stop:
            end = min(start - start % height + height, stop)
            block = _dense(band[start - first : end - first])
            block = np.add(block, 0.0, dtype=np.float64, order="C")  # A copy, with no -0.0.
            block[~np.isfinite(block)] = np.nan
            yield slice(start, end), block
            start = end


def _row_bands(table: Table, height: int) -> Iterator[Band]:
    """Bands of columns are cut up into a spool and joined the other way, so each is read once."""
    rows, columns = len(table.rows), len(table.columns)
    step = max(PANEL_VALUES // (columns * height), 1) * height
    with ExitStack() as stack:
        spool, pieces = Spool(stack), []
        for band in table.bands:
            if band.shape[1] == columns:
                yield band
            else:
                band = _by_rows(band)
                pieces.append([spool.put(band[top : top + step]) for top in range(0, rows, step)])
        for places in zip(*pieces, strict=True):
            yield np.hstack([_dense(spool.get(place)) for place in places])


def _by_rows(band: Band) -> Band:
    return sparse.csr_array(band) if sparse.issparse(band) else band


def _dense(band: Band) -> np.ndarray:
    return band.toarray() if sparse.issparse(band) else band
