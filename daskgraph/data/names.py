"""Which of a source's columns names the nodes, and which give their symbols and other names."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from daskgraph.data.orientation import heads_names, is_numbered
from daskgraph.data.tables import Table, labels
from daskgraph.errors import InputError
from daskgraph.listing import counted

NO_NAME = ("", "NA", "nan", "None", "<NA>", "-", "---", "?")
_SYMBOL = r"(?!.*\d{4})[A-Za-z][\w.-]{0,14}"
"""Short, and without the long number of an accession."""


def named(table: Table, names: str | None) -> Table:
    """Name the rows, which are nodes. Of their annotations, only other names are kept."""
    own = str(table.rows.name or "index")
    columns = {str(k): labels(v).where(v.notna(), "") for k, v in table.row_info.items()}
    columns[own] = table.rows
    others = {heading: cells for heading, cells in columns.items() if _are_names(heading, cells)}
    if names is None and others and is_numbered(table.rows):
        names = next(iter(others))
        table = replace(table, notes=(*table.notes, f"nodes named by the column {names!r}"))
    if (rows := columns.get(names or own)) is None:
        raise InputError(
            f"names is {names!r}, which is none of the columns that describe the nodes "
            f"({', '.join(columns)}). Give one of those, or leave it out."
        )
    if rows.str.contains("|", regex=False).all():  # As in TCGA's TP53|7157.
        others |= {f"part {k + 1}": rows.str.split("|").str[k] for k in range(2)}
    table = _told_apart(replace(table, rows=rows), list(others.values()))
    info = pd.DataFrame({k: cells for k, cells in others.items() if not cells.equals(table.rows)})
    return replace(table, row_info=info.mask(info.isin(NO_NAME), ""))


def _are_names(heading: str, cells: pd.Index) -> bool:
    """Names mostly differ. Numbers and phrases need a heading that says what they are."""
    known = cells[~cells.isin(NO_NAME)]
    if 2 * known.nunique() <= max(len(known), 2) or is_numbered(cells):
        return False
    return heads_names(heading) or known.str.fullmatch(r"[A-Za-z]\S*").mean() > 0.5


def _told_apart(table: Table, others: list[pd.Index]) -> Table:
    """Every reference genome repeats a few symbols and lacks some. Those rows get their IDs."""
    rows = table.rows
    unclear = rows.duplicated(keep=False) | (rows == "")
    for ids in others if unclear.any() else ():
        names = labels(np.where(rows == "", ids, np.where(unclear, rows + "_" + ids, rows)))
        if names.is_unique and "" not in names:
            note = f"repeated or blank names, told apart by their IDs: {counted(names[unclear])}"
            return replace(table, rows=names, notes=(*table.notes, note))
    return table


def symbols_of(table: Table) -> np.ndarray | None:
    """The symbol of each node of a `named` table, or "". None unless IDs name the nodes."""
    for heading in sorted(table.row_info, key=lambda heading: "symbol" not in heading.casefold()):
        cells = table.row_info[heading].to_numpy(object)
        headed = re.search("symbol|(gene|feature).*name", heading, re.I)
        evident = _are_symbols(labels(cells[cells != ""])) and not _are_symbols(table.rows)
        if (headed or evident) and (cells == table.rows)[cells != ""].mean() < 0.5:
            return cells
    return None


def _are_symbols(names: pd.Index) -> bool:
    return names.str.fullmatch(_SYMBOL).sum() > len(names) / 2
