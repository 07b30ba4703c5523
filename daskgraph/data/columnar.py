"""Files of named columns: delimited text, spreadsheets, GCT, GEO series matrices and Parquet."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from daskgraph.data.orientation import annotating, holds_names, is_numbered, side_named
from daskgraph.data.spool import Spool
from daskgraph.data.tables import Table, labels
from daskgraph.data.text import (
    GAPS,
    NUMBER,
    SPOILT_NUMBER,
    Line,
    Text,
    as_number,
    decimal_mark,
    fields,
    read_lines,
    read_text,
)
from daskgraph.errors import InputError
from daskgraph.listing import counted
from daskgraph.options import NodesIn

TOTALS = {"total", "totals", "grand total", "sum"}
BATCH_BYTES = 2**25
BATCH_VALUES = 2**23
_NUMERIC_TYPE = re.compile("u?int|float|double|half|bool|decimal")


def from_text(
    path: Path, stack: ExitStack, nodes_in: NodesIn | None, sheet: str | None, names: str | None
) -> Table:
    lines = read_lines(path, stack, sheet)
    first = list(islice(lines, 1))
    if first and (version := re.match(r'"?#1\.([23])\b', first[0][1])):
        return _from_gct(path.name, lines, stack, version[1] == "3")
    if first and first[0][1].startswith("!Series_"):  # Its remarks may hold line breaks.
        first, lines = [], dropwhile(lambda line: "_table_begin" not in line[1], lines)
        next(lines, None)
    text, notes = _below_subheadings(read_text(path.name, chain(first, lines)))
    counter = not text.header[0] and is_numbered([row[0] for row in text.first_rows])
    corner = int(counter and bool(side_named(text.header[1])))
    named = {corner} | annotating(text.header, text.header[corner], nodes_in, names)
    # Ahead of an annotation, a single word shows that a column is another.
    last = max(k for k in named if 2 * k < len(text.header) or k == corner)
    columns = list(zip(*text.first_rows, strict=True))
    named |= {k for k in range(last) if any(_are_words([cell]) for cell in columns[k])}
    worded = {k for k, cells in enumerate(columns) if _are_words(cells)}
    texts, table = _parsed(text, {0} | named | worded, stack)
    table = replace(table, notes=notes)
    for place in worded - named - {0}:
        if np.mean([bool(NUMBER.fullmatch(cell)) for cell in texts[place]]) > 0.5:
            raise _not_a_number(f"{text.name},", text.header[place], repr(texts[place][0]))
    headings = (text.header[k] for k in worded)
    if names != text.header[0] and not holds_names(text.name, text.header[0], texts[0], headings):
        table = _with_first_column(text, texts.pop(0), table)
    return _labelled(text.name, text.header, texts, table)


def _below_subheadings(text: Text) -> tuple[Text, tuple[str, ...]]:
    """Pass rows of words above the numbers, such as units. They complete a header that repeats."""
    header, rows, notes = text.header, list(text.first_rows), []
    numeric = [k for k, cell in enumerate(rows[-1] if rows else ()) if k and NUMBER.fullmatch(cell)]
    while len(numeric) > 1 and _are_words(rows[0][k] for k in numeric):
        row = rows.pop(0)
        notes.append(f"line {next(text.lines)[0]} read as part of the header")
        if len(set(header[1:])) < len(header[1:]):
            header = (
                row
                if len(set(row)) == len(row)
                else list(map("{} {}".format, header, row, strict=False))
            )
        header = [row[0] if side_named(row[0]) else text.header[0], *header[1:]]
    return text._replace(header=header, first_rows=rows), tuple(notes)


def _are_words(cells: Iterable[str]) -> bool:
    """Whether a column is text. One of numbers with units or brackets is not, and is refused."""
    spoilt = []
    for cell in cells:
        if NUMBER.fullmatch(cell):
            return False
        spoilt += [] if cell in GAPS else [bool(SPOILT_NUMBER.fullmatch(cell))]
    return 2 * sum(spoilt) < len(spoilt)


def _with_first_column(text: Text, cells: list[str], table: Table) -> Table:
    """Put back as values a first column that was read as names."""
    if wrong := [cell for cell in cells if cell not in GAPS and not NUMBER.fullmatch(cell)]:
        raise _not_a_number(f"{text.name},", text.header[0], repr(wrong[0]))
    values = table.values
    first = da.from_array(np.array([[as_number(c)] for c in cells]), (values.source.chunks[0], 1))
    source, kept = da.hstack([first, values.source]), np.append(0, values.columns + 1)
    values = replace(values, source=source, columns=kept)
    return replace(table, columns=table.columns.insert(0, text.header[0]), values=values)


def _from_gct(name: str, lines: Iterator[Line], stack: ExitStack, annotated: bool) -> Table:
    """Its second line gives the rows and columns of values and, from 1.3 on, of annotations."""
    sizes, header = (next(fields([text], "\t")) for _, text in islice(lines, 2))
    rows, _, row_fields, column_fields = map(
        int, sizes[:4] if annotated else [*sizes[:2], "1", "0"]
    )
    text = Text(name, "\t", header, islice(lines, column_fields, None), [])
    texts, table = _parsed(text, set(range(row_fields + 1)), stack)
    if len(table.rows) != rows:
        raise InputError(
            f"{name} has {len(table.rows):,} rows of values, and its second line says {rows:,}. "
            "If it is not cut short, correct that line."
        )
    info = pd.DataFrame({header[k]: cells for k, cells in texts.items() if k})
    return replace(table, rows=labels(texts[0], header[0]), nodes_in="rows", row_info=info)


def from_parquet(path: Path, stack: ExitStack, side: NodesIn | None, label: str | None) -> Table:
    from pyarrow import parquet

    file = stack.enter_context(parquet.ParquetFile(path))
    schema = file.schema_arrow
    stored = (schema.pandas_metadata or {}).get("index_columns", ())
    index = [name for name in stored if isinstance(name, str)]
    names = index + [name for name in schema.names if name not in index]
    header = [re.sub(r"^__index_level_\d+__$", "", name) for name in names]
    numeric = {field.name for field in schema if _NUMERIC_TYPE.match(str(field.type))}
    places = {k for k, name in enumerate(names) if name in index or name not in numeric}
    places |= {0} if side_named(header[0]) else set()
    places |= annotating(header, header[0], side, label)
    types = pa.schema(
        schema.field(name) if k in places else (name, pa.float64()) for k, name in enumerate(names)
    )
    batches = file.iter_batches(max(BATCH_VALUES // len(names), 1))
    tables = (pa.table(batch.select(names)).cast(types, safe=False) for batch in batches)
    return _labelled(path.name, header, *_collected(header, tables, places, stack))


def _parsed(text: Text, places: set[int], stack: ExitStack) -> tuple[dict[int, list[str]], Table]:
    """Read the columns at `places` as text, and the others as numbers."""
    columns = (c for k, c in enumerate(zip(*text.first_rows, strict=True)) if k not in places)
    names = [str(place) for place in range(len(text.header))]
    conversion = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.float64()) | {str(k): pa.string() for k in places},
        null_values=[*GAPS, " ", " NA", " NaN"],
        decimal_point=decimal_mark(text, columns),
    )
    tables = (_parse(text, batch, names, conversion) for batch in _batches(text.lines))
    return _collected(text.header, tables, places, stack)


def _batches(lines: Iterator[Line]) -> Iterator[list[Line]]:
    for first in lines:
        batch, size = [first], 0
        while size < BATCH_BYTES and (line := next(lines, None)):
            batch.append(line)
            size += len(line[1])
        yield batch


def _parse(
    text: Text, lines: list[Line], names: list[str], conversion: arrow_csv.ConvertOptions
) -> pa.Table:
    content = "".join(line for _, line in lines).encode()
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            arrow_csv.ParseOptions(delimiter=text.delimiter, invalid_row_handler=_skip_if_comment),
            conversion,
        )
    except pa.ArrowInvalid as error:
        if not (row := re.search(r"Row #(\d+)", str(error))):
            raise
        where = f"{text.name}, row {lines[int(row[1]) - 1][0]},"
        if cell := re.search(r"column #(\d+):.*invalid value (.*)", str(error)):
            raise _not_a_number(where, text.header[int(cell[1])], cell[2]) from error
        if size := re.search(r"columns, got (\d+)", str(error)):
            raise InputError(
                f"{where} has {size[1]} fields and the header has {len(names)}. Every row must be "
                "as long as the header; start a title or a remark with #."
            ) from error
        raise


def _skip_if_comment(row: arrow_csv.InvalidRow) -> str:
    return "skip" if row.text.startswith(("#", "!series_matrix_table_end")) else "error"


def _not_a_number(where: str, column: str, cell: str) -> InputError:
    return InputError(
        f"{where} column {column!r}: {cell} is not a number. Give plain numbers with one kind of "
        "decimal mark below a single header, and leave a gap empty or NA."
    )


def _collected(
    header: list[str], tables: Iterable[pa.Table], places: set[int], stack: ExitStack
) -> tuple[dict[int, list[str]], Table]:
    """The text columns, and the rest with numbered rows. Nameless empty columns are dropped."""
    texts: dict[int, list[str]] = {place: [] for place in sorted(places)}
    numeric = [place for place in range(len(header)) if place not in places]
    columns = labels(header[place] for place in numeric)
    spool, rows, blank = Spool(stack, len(columns)), 0, columns == ""
    for table in tables:
        for place, cells in texts.items():
            cells += [
                "" if cell is None else str(cell).strip() for cell in table[place].to_pylist()
            ]
        band = _as_array(table.select(numeric))
        blank[blank] = np.isnan(band[:, blank]).all(0)
        spool.put(band)
        rows += len(table)
    return texts, Table(labels(range(rows)), columns, spool.matrix()).without(1, blank)


def _as_array(table: pa.Table) -> np.ndarray:
    if not table.num_columns or not table.num_rows:
        return np.empty(table.shape)
    batch = table.combine_chunks().to_batches()[0]
    return np.array(batch.to_tensor(null_to_nan=True, row_major=False))


def _labelled(name: str, header: list[str], texts: dict[int, list[str]], table: Table) -> Table:
    """Name the rows after the first text column, unless that only counts them or is no name."""
    counter = 0 in texts and not header[0] and is_numbered(texts[0])
    unique = (k for k, cells in texts.items() if len(set(cells)) == len(cells))
    others = [k for k in texts if side_named(header[k])] + [k for k in unique if k]
    place = 0 if 0 in texts and not (counter and others) else next(iter(others), None)
    if place is not None:
        table = replace(table, rows=labels(texts[place], header[place]))
    if ignored := {header[k]: texts[k] for k in texts if k != place and (k or header[k])}:
        note = f"annotation columns left out: {counted(ignored)}"
        table = replace(table, row_info=pd.DataFrame(ignored), notes=(*table.notes, note))
    for heading, cells in ignored.items():
        repeats = 2 * max(table.rows.nunique(), len(set(cells))) <= len(cells)
        if repeats and pd.MultiIndex.from_arrays([table.rows, cells]).is_unique:
            raise InputError(
                f"{name} is a long table, with a row for each {table.rows.name!r} and {heading!r}. "
                "Make it wide, with pandas' pivot or R's pivot_wider."
            )
    for last in (*table.rows[-1:], *table.columns[-1:]):
        if last.casefold() in TOTALS:
            raise InputError(
                f"{name} ends in {last!r}, a total and no measurement. Remove or rename it."
            )
    return table
