"""Delimited text: a table of values, or a list of names."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from daskgraph.errors import InputError

GAPS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None"]
TOTALS = {"total", "totals", "grand total", "sum"}


def read_lines(path: Path, count: int | None = None) -> list[str]:
    """The first `count` lines of a file, or all, which may be compressed."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as file:
            return list(islice(file, count))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as TSV or CSV in UTF-8.") from error


def read_names(path: Path) -> list[str]:
    """One name on each line."""
    return [name for line in read_lines(path) if (name := line.strip().strip('"'))]


def read_table(path: Path) -> pd.DataFrame:
    """The table as it lies in the file: names as written, values as float64, gaps as NaN.

    The index is named after the corner cell.
    """
    lines = read_lines(path, 2)
    if len(lines) < 2:
        raise InputError(f"{path} has no rows of values. It needs a header and a row for each.")
    delimiter = "\t" if "\t" in lines[0] else max(",;", key=lines[0].count)
    header, first_row = (next(csv.reader([line], delimiter=delimiter)) for line in lines)
    if len(header) < 2:
        raise InputError(
            f"The first line of {path} has one field: {lines[0].strip()[:40]!r}. It must be the "
            "header, with tabs, commas or semicolons between the names."
        )
    if len(first_row) == len(header) + 1 and first_row[-1]:
        header.insert(0, "")  # R's write.table leaves the corner out.
    header = [name.strip() for name in header]
    decimal = "," if delimiter == ";" and "." not in "".join(first_row[1:]) else "."
    table = _parse(path, header, delimiter, decimal)
    labels = pd.Index([name.strip() for name in table.column(0).to_pylist()], name=header[0])
    values = np.array([column.to_numpy() for column in table.columns[1:]]).T
    frame = _without_blanks(pd.DataFrame(values, labels, header[1:], copy=False))
    for name in (*frame.index[-1:], *frame.columns[-1:]):
        if name.casefold() in TOTALS:
            raise InputError(
                f"{path} ends in {name!r}, a total and no measurement. Remove or rename it."
            )
    return frame


def _parse(path: Path, header: list[str], delimiter: str, decimal: str) -> pa.Table:
    places = [str(place) for place in range(len(header))]
    types = dict.fromkeys(places, pa.float64()) | {"0": pa.string()}
    try:
        return arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(
                use_threads=False, block_size=2**26, skip_rows=1, column_names=places
            ),
            arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=_skip_if_blank),
            arrow_csv.ConvertOptions(column_types=types, null_values=GAPS, decimal_point=decimal),
        )
    except pa.ArrowInvalid as error:
        if cell := re.search(r"column #(\d+): Row #(\d+):.*invalid value (.*)", str(error)):
            raise InputError(
                f"{path}, row {cell[2]}, column {header[int(cell[1])]!r}: {cell[3]} is not a "
                "number. Only the first row and column hold names; leave a gap empty or NA."
            ) from error
        if row := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+)", str(error)):
            raise InputError(
                f"{path}, row {row[1]}, has {row[3]} fields and the header has {row[2]}. "
                "The header must be the first line, and every row as long as it."
            ) from error
        raise InputError(f"{path} cannot be read as a table: {error}") from error


def _skip_if_blank(row: arrow_csv.InvalidRow) -> str:
    return "error" if row.text.strip() else "skip"


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the nameless empty rows and columns that spreadsheets leave."""
    empty = frame.isna().to_numpy()
    rows = ~(empty.all(1) & (frame.index == ""))
    columns = ~(empty.all(0) & (frame.columns == ""))
    return frame if rows.all() and columns.all() else frame.loc[rows, columns]
