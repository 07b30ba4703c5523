"""Which way a table lies. With no evidence it is refused, never guessed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from daskgraph.data.tables import Table
from daskgraph.errors import InputError
from daskgraph.listing import examples
from daskgraph.options import NodesIn

_SAMPLE = "sample|cell|barcode|patient|subject|obs|observation|experiment|condition|date|day|time"
_NODE = (
    "gene|probe|probeset|feature|symbol|transcript|protein|node|variable|var|id_ref"
    "|(ensembl|entrez|hgnc|mgi|hugo)([ _.]?gene)?"
)
_SAMPLE_CORNER = re.compile(rf"(# ?)?({_SAMPLE})s?[ _.]?(id|name)?s?", re.I)
_NODE_CORNER = re.compile(rf"(# ?)?({_NODE})s?[ _.]?(id|name|symbol)?s?", re.I)
_SAMPLE_NAME = re.compile(
    rf"(s|{_SAMPLE}|GSM|[SED]RR)[ _.-]?\d+|[ACGT]{{12,}}(-\d+)?|TCGA-.+", re.I
)
_NODE_NAME = re.compile(rf"(g|{_NODE})[ _.-]?\d+|ENS[A-Z]*[GT]\d+(\.\d+)?|.+_at", re.I)
_ID_CORNER = re.compile(r"(.*[ _.])?(id|no|nr|number|index|code|name)s?|.*(?-i:[a-z]I[Dd])", re.I)
ANNOTATION = re.compile(
    rf"({_NODE})?[ _.]?(chr(om|omosome)?|start|end|stop|strand|length|width|description|id|name)"
    rf"([ _.](position|name))?|effective_length|{_NODE_CORNER.pattern}",
    re.I,
)
"""Columns that describe a gene and may hold numbers."""
TALLY = re.compile(
    "__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    "|N_(unmapped|multimapping|noFeature|ambiguous)"
)
"""Rows in which HTSeq and STAR count the reads that went to no gene."""


def side_named(rows: object, columns: object = None) -> NodesIn | None:
    """Where the nodes are, by what the rows and the columns are called."""
    for name, own, other in ((rows, "rows", "columns"), (columns, "columns", "rows")):
        if _NODE_CORNER.fullmatch(str(name)):
            return cast(NodesIn, own)
        if _SAMPLE_CORNER.fullmatch(str(name)):
            return cast(NodesIn, other)
    return None


def holds_names(file: str, corner: str, cells: list[str]) -> bool:
    """Whether a file's first column names the rows, or is one more column of numbers."""
    column = pd.Series(cells, dtype=object)
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    if not corner or side_named(corner) or numbers.notna().mean() <= 0.5:
        return True
    if _share(_NODE_NAME, [corner]) or _share(_SAMPLE_NAME, [corner]):
        return False
    if not (column.is_unique and column.str.isdigit().all()):
        return False
    padded = column.str.match(r"0\d").any()
    if padded or numbers.is_monotonic_increasing or _ID_CORNER.fullmatch(corner):
        return True
    raise InputError(
        f"The first column of {file}, {corner!r} ({examples(cells)}), may hold names or counts. "
        'If names, call it "id"; if counts, put a column of names before it.'
    )


def nodes_in_rows(
    table: Table, nodes_in: NodesIn | None, nodes: Collection[str], samples: Collection[str]
) -> Table:
    """Turn a table so that its rows are the nodes. `nodes` and `samples` are names known to be."""
    side = nodes_in or table.nodes_in or _infer(table.rows, table.columns, nodes, samples)
    if side != table.nodes_in:
        table = replace(table, annotations=None)
    if side == "columns":
        return table.transposed()
    if table.nodes_in is None:
        table = table.without(
            1, _matches(ANNOTATION, table.columns), "numeric annotations left out"
        )
        table = table.without(
            0, _matches(TALLY, table.rows), "tallies of unassigned reads left out"
        )
    return table


def _infer(
    rows: pd.Index, columns: pd.Index, nodes: Collection[str], samples: Collection[str]
) -> NodesIn:
    if side := side_named(rows.name, columns.name):
        return side
    wanted = {name.casefold() for name in nodes}
    numbered = [is_numbered(rows), is_numbered(columns)]
    clues = [
        (
            _share(_NODE_NAME, rows) + _share(_SAMPLE_NAME, columns),
            _share(_NODE_NAME, columns) + _share(_SAMPLE_NAME, rows),
        ),
        tuple(any(name.casefold() in wanted for name in axis) for axis in (rows, columns)),
        (columns.isin(samples).mean(), rows.isin(samples).mean()),
        (False, numbered[0] and (rows.name is not None or not numbered[1])),
    ]
    for in_rows, in_columns in clues:
        if abs(in_rows - in_columns) > 0.5:
            return "rows" if in_rows > in_columns else "columns"
    raise InputError(
        f"Are the nodes (genes) the {len(rows):,} rows ({examples(rows)}) or the "
        f"{len(columns):,} columns ({examples(columns)})? The names do not tell. "
        'Say which with nodes_in="rows" or "columns" (--nodes-in).'
    )


def is_numbered(names: Collection[str]) -> bool:
    """As pandas and R number rows that have no names."""
    return list(names) in ([str(k + start) for k in range(len(names))] for start in (0, 1))


def _matches(pattern: re.Pattern[str], names: Sequence[str]) -> np.ndarray:
    return np.array([bool(pattern.fullmatch(name)) for name in names], bool)


def _share(pattern: re.Pattern[str], names: Sequence[str]) -> float:
    return _matches(pattern, names).sum() / max(len(names), 1)
