"""Tables and graphs as text files, a batch of rows at a time."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskgraph.errors import InputError
from daskgraph.views.edges import INTERNAL
from daskgraph.views.graphs import Graph

BATCH_ROWS = 2**16
FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
"""What XML 1.0 cannot hold, even escaped."""
XML_TYPES = {"f": "double", "i": "int", "b": "boolean", "O": "string"}
XML_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def write_table(table: pd.DataFrame, path: Path, delimiter: str) -> None:
    """Names that a spreadsheet would run as formulas get a leading apostrophe."""
    needs_quotes = re.compile(f'["\r\n{delimiter}]').search

    def cell(name: str) -> str:
        name = _disarmed(name)
        return '"' + name.replace('"', '""') + '"' if needs_quotes(name) else name

    with _open(path) as file:
        file.write((delimiter.join(table.columns) + "\n").encode())
        for batch in _as_text(table, cell):
            cells = (column.fill_null("") for column in batch.values())
            _write_lines(file, pc.binary_join_element_wise(*cells, delimiter))


def write_gmt(sets: dict[str, list[str]], path: Path) -> None:
    """The format has no quoting. Formulas are disarmed as in a table."""

    def cell(name: str) -> str:
        if re.search(r"[\t\r\n]", name):
            raise InputError(
                f"The name {name!r} has a character that GMT cannot hold. Write a table."
            )
        return _disarmed(name)

    rows = ("\t".join([name, "daskgraph", *map(cell, genes)]) for name, genes in sets.items())
    path.write_bytes("".join(row + "\n" for row in rows).encode())


def _disarmed(name: str) -> str:
    return "'" + name if FORMULA.match(name) else name


def write_graphml(graph: Graph, path: Path) -> None:
    """Numbers are doubles, and a missing one is left out. networkx's writer is 20 times slower."""
    nodes, edges = graph.nodes.reset_index(), graph.edges.drop(columns=INTERNAL)
    if "weight" in edges:  # Gephi takes it as a spring, and a negative one repels without end.
        edges["weight"] = abs(edges["weight"])
    keys = (
        f'<key id="{name}" for="{kind}" attr.name="{name}" attr.type="{XML_TYPES[dtype.kind]}"/>\n'
        for kind, table in (("node", graph.nodes), ("edge", edges.iloc[:, 2:]))
        for name, dtype in table.dtypes.items()
    )
    head = (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n{"".join(keys)}'
        f'<graph edgedefault="{"directed" if graph.directed else "undirected"}">\n'
    )
    with _open(path) as file:
        file.write(head.encode())
        for batch in _as_text(nodes, _as_xml):
            _write_lines(file, _elements("node", _joined(' id="', batch.pop("node"), '"'), batch))
        for batch in _as_text(edges, _as_xml):
            ends = _joined(' source="', batch.pop("source"), '" target="', batch.pop("target"), '"')
            _write_lines(file, _elements("edge", ends, batch))
        file.write(b"</graph>\n</graphml>\n")


def _as_xml(name: str) -> str:
    if NOT_XML.search(name):
        raise InputError(f"The name {name!r} has a character that XML cannot hold. Write a table.")
    return escape(name, XML_ENTITIES)


def _elements(tag: str, attributes: pa.Array, data: dict[str, pa.Array]) -> pa.Array:
    children = (
        _joined(f'<data key="{key}">', text, "</data>").fill_null("") for key, text in data.items()
    )
    return _joined(f"<{tag}", attributes, ">", *children, f"</{tag}>")


def _joined(*parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _as_text(table: pd.DataFrame, spell: Any) -> Iterator[dict[str, pa.Array]]:
    """Batches of columns as text, null where a value is missing. Each name is spelled once."""
    columns = {}
    for name, column in table.items():
        if column.dtype.kind == "O":
            codes, names = pd.factorize(column)
            spelled = pa.array([spell(text) for text in names], pa.string())
            columns[str(name)] = pa.DictionaryArray.from_arrays(codes, spelled)
        else:
            columns[str(name)] = pa.array(column, from_pandas=True)
    for start in range(0, len(table), BATCH_ROWS):
        yield {name: x.slice(start, BATCH_ROWS).cast(pa.string()) for name, x in columns.items()}


def _write_lines(file: IO[bytes] | gzip.GzipFile, lines: pa.Array) -> None:
    whole = pc.binary_join(pa.ListArray.from_arrays(np.array([0, len(lines)]), lines), "\n")
    file.write(whole[0].as_buffer())
    file.write(b"\n")


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.GzipFile(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb")
