"""Which way a file's table lies. With no evidence it is refused, never guessed."""

import re
from collections.abc import Sequence

import pandas as pd

from daskgraph.errors import InputError
from daskgraph.options import NodesIn

_SAMPLE = "sample|cell|barcode|patient|subject|obs|observation|experiment|condition|date|day|time"
_NODE = "gene|probe|probeset|feature|symbol|transcript|protein|node|variable|var|id_ref"
_SAMPLE_CORNER = re.compile(rf"({_SAMPLE})s?[ _.]?(id|name)?s?", re.I)
_NODE_CORNER = re.compile(rf"({_NODE})s?[ _.]?(id|name|symbol)?s?", re.I)
_SAMPLE_NAME = re.compile(
    rf"(s|{_SAMPLE}|GSM|[SED]RR)[ _.-]?\d+|[ACGT]{{12,}}(-\d+)?|TCGA-.+", re.I
)
_NODE_NAME = re.compile(rf"(g|{_NODE})[ _.-]?\d+|ENS[A-Z]*[GT]\d+(\.\d+)?|.+_at", re.I)


def samples_by_nodes(
    table: pd.DataFrame, nodes_in: NodesIn | None, regulators: Sequence[str]
) -> pd.DataFrame:
    """Turn a file's table so that rows are samples."""
    if (values := _first_column_as_values(table)) is not None:
        table = pd.concat([values, table.reset_index(drop=True)], axis=1)
    return table.T if (nodes_in or _infer(table, regulators)) == "rows" else table


def _first_column_as_values(table: pd.DataFrame) -> pd.Series | None:
    """The first column, if the rows have no names and it is one more column of numbers."""
    corner = str(table.index.name)
    if not corner or _SAMPLE_CORNER.fullmatch(corner) or _NODE_CORNER.fullmatch(corner):
        return None
    labels = pd.Series(table.index, name=corner)
    numbers = pd.to_numeric(labels, errors="coerce")
    identifiers = labels.is_unique and labels.str.isdigit().all()
    return numbers if numbers.notna().mean() > 0.5 and not identifiers else None


def _infer(table: pd.DataFrame, regulators: Sequence[str]) -> NodesIn:
    rows, columns = table.index.astype(str), table.columns
    wanted = {name.casefold() for name in regulators}
    corner = str(table.index.name)
    counted = list(rows) in ([str(k + start) for k in range(len(rows))] for start in (0, 1))
    clues = [
        (_share(_NODE_CORNER, [corner]), _share(_SAMPLE_CORNER, [corner])),
        (
            _share(_NODE_NAME, rows) + _share(_SAMPLE_NAME, columns),
            _share(_NODE_NAME, columns) + _share(_SAMPLE_NAME, rows),
        ),
        tuple(any(name.casefold() in wanted for name in axis) for axis in (rows, columns)),
        (False, counted),
    ]
    for in_rows, in_columns in clues:
        if abs(in_rows - in_columns) > 0.5:
            return "rows" if in_rows > in_columns else "columns"
    raise InputError(
        f"Are the nodes (genes) the {len(rows):,} rows ({', '.join(rows[:3])}, ...) or the "
        f"{len(columns):,} columns ({', '.join(columns[:3])}, ...)? The names do not tell. "
        'Say which with nodes_in="rows" or "columns" (--nodes-in).'
    )


def _share(pattern: re.Pattern[str], names: Sequence[str]) -> float:
    return sum(bool(pattern.fullmatch(name)) for name in names) / max(len(names), 1)
