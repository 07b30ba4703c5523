"""Which way a table lies. With no evidence it is refused, never guessed."""

import re
from collections.abc import Collection, Iterable, Sequence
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


def heads_names(corner: str) -> bool:
    """Whether a column with this heading is likely to name the rows."""
    return not corner or bool(side_named(corner) or _ID_CORNER.fullmatch(corner))


def holds_names(file: str, corner: str, cells: list[str], texts: Iterable[str]) -> bool:
    """Whether a file's first column names the rows, or is one more column of numbers.

    `texts` are the headings of its other columns of text.
    """
    column = pd.Series(cells, dtype=object)
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    if not corner or side_named(corner) or numbers.notna().mean() <= 0.5:
        return True
    if _share(_NODE_NAME, [corner]) or _share(_SAMPLE_NAME, [corner]):
        return False
    if not (column.is_unique and column.str.isdigit().all()):
        return False
    padded = column.str.match(r"0\d").any()
    if padded or numbers.is_monotonic_increasing or heads_names(corner):
        return True
    if any(map(heads_names, texts)):
        return False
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
        table = table.without(1, _matches(ANNOTATION, table.columns), "annotation columns left out")
        table = table.without(0, _matches(TALLY, table.rows), "read tallies left out")
    return table


def _infer(
    rows: pd.Index, columns: pd.Index, nodes: Collection[str], samples: Collection[str]
) -> NodesIn:
    """Each kind of evidence has a vote: Xena, for one, has "sample" above a column of genes."""
    wanted, side = {name.casefold() for name in nodes}, side_named(rows.name, columns.name)
    clues = [
        (side == "rows", side == "columns"),
        (
            _share(_NODE_NAME, rows) + _share(_SAMPLE_NAME, columns),
            _share(_NODE_NAME, columns) + _share(_SAMPLE_NAME, rows),
        ),
        [any(name.casefold() in wanted for name in axis) for axis in (rows, columns)],
        (columns.isin(samples).mean(), rows.isin(samples).mean()),
    ]
    votes = [one > other for one, other in clues if abs(float(one) - float(other)) > 0.5]
    if not votes and not rows.name and is_numbered(rows) and not is_numbered(columns):
        return "columns"  # Only the columns have names, and a network needs them.
    if 2 * sum(votes) != len(votes):
        return "rows" if 2 * sum(votes) > len(votes) else "columns"
    raise InputError(
        f"Are the nodes (genes) the {len(rows):,} rows ({examples(rows)}) or the "
        f"{len(columns):,} columns ({examples(columns)})? The names "
        f"{'point both ways' if votes else 'do not tell'}. "
        'Say which with nodes_in="rows" or "columns" (--nodes-in).'
    )


def is_numbered(names: Collection[str]) -> bool:
    """As pandas and R number rows that have no names."""
    return list(names) in ([str(k + start) for k in range(len(names))] for start in (0, 1))


def _matches(pattern: re.Pattern[str], names: Sequence[str]) -> np.ndarray:
    return np.array([bool(pattern.fullmatch(name)) for name in names], bool)


def _share(pattern: re.Pattern[str], names: Sequence[str]) -> float:
    names = names[:: len(names) // 1000 + 1]
    return _matches(pattern, names).sum() / max(len(names), 1)
