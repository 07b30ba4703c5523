"""The layout of delimited text and of spreadsheets: lines, delimiter, header and decimal mark."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from daskgraph.data.arrays import only_layer
from daskgraph.data.files import decompressed
from daskgraph.data.orientation import heads_names, side_named
from daskgraph.errors import InputError, optional

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""What Excel saves. Among more code pages, a few accents in a table of numbers cannot decide."""
GAPS = ("", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None")
HEAD_LINES = 40
HEAD_CELLS = 10_000
"""The layout is taken from so many lines, and the decimal mark from about so many cells."""
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.I | re.A)
SPOILT_NUMBER = re.compile(r"\W{0,2}\d[\d\s.,']*(e[-+]?\d+)?\W{0,2}( [a-z/]+)?", re.I)
"""With a unit, brackets or grouped digits."""
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"-?[1-9]\d{0,2}")
_BLANK = re.compile(r'[\s,;"]*')
_COMMENT = re.compile(r'"?(# |##|![Ss](eries|ample)_)')

Line = tuple[int, str]
"""A line that is not blank, after its number."""


class Text(NamedTuple):
    name: str
    delimiter: str
    header: list[str]
    """A name for every field, the corner's too."""
    lines: Iterator[Line]
    """All that follow the header."""
    first_rows: list[list[str]]
    """The fields of a few of those."""


def read_lines(path: Path, stack: ExitStack, sheet: str | None = None) -> Iterator[Line]:
    """Of a text file, which may be compressed, or of a sheet as tab-separated text."""
    lines: Iterable[str]
    with decompressed(path) as file:
        head = file.read(2**23).rstrip(bytes(range(128, 256)))  # Not to end within a character.
    if path.suffix.lower() in SPREADSHEETS and head[:2] in (b"PK", b"\xd0\xcf", b""):
        lines = _sheet_lines(path, sheet)
    else:  # Sequencing services often call their text files .xls.
        only_layer([], sheet, needed=False)
        found = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=10).best()
        encoding = found.encoding.replace("utf_8", "utf_8_sig") if found else "utf_8"
        lines = stack.enter_context(io.TextIOWrapper(decompressed(path), encoding))
    return (line for line in enumerate(lines, 1) if not _BLANK.fullmatch(line[1]))


def _sheet_lines(path: Path, sheet: str | None) -> Iterator[str]:
    """Of the only sheet, or the only one that is large enough for a table."""
    with optional("python_calamine", f"Reading {path.name}").load_workbook(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    filled = [name for name, cells in sheets.items() if cells.height]
    large = [name for name in filled if sheets[name].height > 2 and sheets[name].width > 1]
    chosen = sheets[only_layer(list(sheets) if sheet or not filled else large or filled, sheet)]
    yield from [""] * (chosen.start or (0, 0))[0]
    for row in chosen.to_python():
        yield "\t".join(map(_as_field, row)) + "\n"


def _as_field(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return '"{}"'.format(re.sub(r"[\r\n]+", " ", str(cell)).replace('"', '""'))


def delimiter_of(lines: Sequence[str]) -> str | None:
    """What splits the middle line; None if nothing does.

    Of a semicolon and a comma, the one that more often comes before a number is preferred.
    """
    text = re.sub(r'"[^"\n]*"', "", "".join(line[:1000] for line in lines[len(lines) // 2 :]))
    sniffer = csv.Sniffer()
    before = {mark: len(re.findall(mark + r" ?[-\d]", text)) for mark in ";,"}
    marks = sorted(";,", key=lambda mark: (-before[mark], 0 if before[mark] else -text.count(mark)))
    sniffer.preferred = ["\t", *marks, " "]
    separators = re.sub(r'"[^"]*"|[^\t;, "]+|"', "", lines[len(lines) // 2].strip(" \n"))
    return sniffer.sniff(separators).delimiter if separators else None


def fields(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "):
        yield list(map(str.strip, row))


def read_text(name: str, lines: Iterator[Line]) -> Text:
    """Find the header: the first line that is no comment and names most of the fields."""
    head, body = [], []
    for line in lines:
        head.append(line)
        body += [] if _COMMENT.match(line[1]) else [line[1]]
        if len(body) == HEAD_LINES:
            break
    if len(body) < 2:
        raise InputError(f"{name} has no rows of values. It needs a header and a row for each.")
    if (delimiter := delimiter_of(body)) is None:
        raise InputError(
            f"The lines of {name} have one field, as in {body[len(body) // 2].strip()[:40]!r}. "
            "Put tabs, commas, semicolons or spaces between the fields."
        )
    rows = body[len(body) // 2 :]
    if delimiter == " " and all("  " in row or row.startswith(" ") for row in rows):
        head, lines = list(map(_squeezed, head)), map(_squeezed, lines)
        rows = [_squeezed((0, row))[1] for row in rows]
    few = max(HEAD_CELLS // (rows[0].count(delimiter) + 1), 3)
    width = max(map(_used, fields(rows[:few], delimiter)))
    place, header = _header(name, head, delimiter, width)
    rest = head[place + 1 :]
    first_rows = list(islice(fields((text for _, text in rest), delimiter), few))
    if not first_rows:
        raise InputError(f"{name} has no rows of values below its header, line {head[place][0]}.")
    header = _with_corner(name, header, len(first_rows[0]), max(map(_used, first_rows)))
    first_rows = [row for row in first_rows if len(row) == len(header)]
    return Text(name, delimiter, header, chain(rest, lines), first_rows)


def _squeezed(line: Line) -> Line:
    """One space between the fields of columns that were lined up."""
    return line[0], " ".join(re.findall(r'(?:"[^"]*")+|\S+', line[1])) + "\n"


def _used(row: list[str]) -> int:
    """How many fields there are before the trailing empty ones."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1]), 0)


def _header(name: str, head: list[Line], delimiter: str, width: int) -> tuple[int, list[str]]:
    above: list[str] = []
    for place, (number, text) in enumerate(head):
        row = next(fields([text], delimiter))
        wide = len(row) >= width - 1 and sum(map(bool, row)) >= min(width // 2 + 1, width - 1)
        if wide and not _COMMENT.match(text):
            if not _are_values(*row[: _used(row) or 1]):
                return place, row
            if len(above) == len(row) and above[0].startswith("# "):
                return place - 1, above
            raise InputError(
                f"{name}, row {number}, holds values ({', '.join(row[:3])}, ...), with no header "
                "above it. Add a line that names every column, or call this one's first field id."
            )
        above = row
    raise InputError(f"{name} has no header. Add a line that names every column.")


def _are_values(corner: str, *names: str) -> bool:
    """Numbers can be names if they differ, and are in order, as times are, or look like IDs."""
    known = [name for name in names if name not in GAPS]
    if not known or not all(map(NUMBER.fullmatch, known)):
        return False
    numbers = [as_number(name) for name in known]
    labelled = heads_names(corner) or corner.isdigit() or any(re.match(r"0\d", n) for n in known)
    orderly = sorted(numbers) in (numbers, numbers[::-1])
    ids = labelled and all(map(str.isdigit, known))
    return not (orderly or ids) or 2 * len(set(names)) <= len(names)


def _with_corner(name: str, header: list[str], size: int, used: int) -> list[str]:
    """The header for rows of `size` fields, of which the first `used` hold anything."""
    named = _used(header)
    if size == len(header) + 1 and used > named:
        return ["", *header]  # R's write.table leaves the corner out.
    if size == named + 1 == len(header) + 1 and header[0] and not side_named(header[0]):
        raise InputError(
            f"The rows of {name} have one field more than its header, and it is empty. If the "
            "header lacks its corner, start it with a separator; if not, end it with one."
        )
    return (header + [""] * size)[:size] if max(named, used) <= min(size, len(header)) else header


def as_number(cell: str) -> float:
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else float("nan")


def decimal_mark(text: Text, columns: Iterable[Sequence[str]]) -> str:
    """Of the numbers in these columns. One that might as well group thousands is refused."""
    marked = (cells for cells in columns if any(mark in "".join(cells) for mark in ",."))
    chosen = islice(marked, HEAD_CELLS // 10)
    numbers = [cell for cells in chosen for cell in cells if NUMBER.fullmatch(cell)]
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    doubtful = commas or points
    if doubtful and all(map(_GROUPED.fullmatch, doubtful)):
        rivals = points if commas and points else list(filter(_WHOLE.fullmatch, numbers))
        if rivals:
            raise InputError(
                f"{text.name} holds {doubtful[0]} beside {rivals[0]}, so the mark may be decimal "
                "or group thousands. Save it without grouping, or with another number of decimals."
            )
    return "," if len(commas) > len(points) or (text.delimiter == ";" and not points) else "."
