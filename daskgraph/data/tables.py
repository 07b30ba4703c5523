"""What every reader gives: a labelled table whose values are yet to be read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from daskgraph.data.matrices import Matrix
from daskgraph.errors import InputError
from daskgraph.listing import counted
from daskgraph.options import NodesIn


@dataclass(frozen=True)
class Table:
    rows: pd.Index
    """Named after what the source calls this axis, such as a file's corner cell."""
    columns: pd.Index
    values: Matrix
    nodes_in: NodesIn | None = None
    """Where the format puts the nodes, if it says."""
    row_info: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What else the source says of each row, such as an AnnData's `obs` or `var`."""
    column_info: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    """What a user should know of how it was read."""

    def transposed(self) -> Table:
        infos = self.column_info, self.row_info
        return Table(self.columns, self.rows, self.values.T, self.nodes_in, *infos, self.notes)

    def without(self, axis: int, unwanted: np.ndarray, note: str | None = None) -> Table:
        """Less some rows (axis 0) or columns (axis 1), which are named after the `note`."""
        if not unwanted.any():
            return self
        if axis == 1:
            return self.transposed().without(0, unwanted, note).transposed()
        notes = [f"{note}: {counted(self.rows[unwanted])}"] if note else []
        rows, values = self.rows[~unwanted], self.values.take(0, ~unwanted)
        info = self.row_info if self.row_info.empty else self.row_info[~unwanted]
        return replace(self, rows=rows, values=values, row_info=info, notes=(*self.notes, *notes))


def labels(names: Iterable[object], axis: object = None) -> pd.Index:
    names = names.tolist() if isinstance(names, pd.Index) else names  # Its own iterator is slow.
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
