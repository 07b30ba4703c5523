"""Lists of regulators: reading them, and finding their names among the nodes."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.annotations import annotations_of
from daskgraph.data.files import explaining, is_path, local_file
from daskgraph.data.orientation import side_named
from daskgraph.data.tables import labels
from daskgraph.data.text import delimiter_of, fields, read_lines
from daskgraph.errors import InputError
from daskgraph.listing import counted, examples
from daskgraph.stores import as_path

_HEADER = re.compile(r"tfs?|regulators?|transcription.factors?|names?|ids?|x|0|V1", re.I)


def read_regulators(regulators: Any) -> list[list[str]]:
    """The ways to read a list: a name on each line, then each column. None for no list."""
    if regulators is None:
        return []
    readings = _readings(regulators) if is_path(regulators) else [_names(regulators)]
    if not readings[0]:
        raise InputError("The regulator list is empty. Name at least one, or leave it out.")
    return readings


def _names(regulators: Iterable[object]) -> list[str]:
    if isinstance(regulators, pd.DataFrame):
        regulators = regulators.iloc[:, 0]
    return [str(name) for name in regulators]


def _readings(regulators: Any) -> list[list[str]]:
    with ExitStack() as stack, explaining(location := as_path(regulators)):
        texts = [text for _, text in read_lines(local_file(location, stack), stack)]
    lines = [text for text in texts if not re.match(r'"?(# |##|```|sep=)', text)]
    readings = [[line.strip().strip('"') for line in lines]]
    if lines and (delimiter := delimiter_of(lines)):
        rows = list(fields(lines, delimiter))
        columns = rows if len(rows) == 1 else map(list, zip_longest(*rows, fillvalue=""))
        readings += [
            [name for name in column if name] for column in columns if not _numbers_rows(column)
        ]
    return readings


def _numbers_rows(column: list[str]) -> bool:
    """As R and pandas do, below an empty corner or none."""
    return len(column) > 1 and column[1:] in (
        [str(k + start) for k in range(len(column) - 1)] for start in (0, 1)
    )


def find_regulators(
    readings: list[list[str]], from_file: bool, data: xr.Dataset
) -> tuple[list[str], np.ndarray]:
    """The names as listed, in the reading that matches best, and which nodes they are."""
    nodes, samples = data.indexes["node"], data.indexes["sample"]
    if from_file:
        readings = [_without_heading(names, nodes) for names in readings]
    columns = _name_columns(data)
    matches = [_match(names, columns) for names in readings]
    best = int(np.argmax([found.sum() for found in matches]))
    listed, found = readings[best], matches[best]
    if not found.any():
        raise InputError(
            f"None of the {len(listed):,} regulators ({examples(listed)}) is among the nodes "
            f"({examples(nodes)}). {_likely_cause(listed, nodes, samples)}"
        )
    for place, other in enumerate(matches[1:] if best else [], 1):
        if (
            place != best
            and 4 * (other & ~found).sum() >= min(len(readings[place]), 2 * found.sum()) > 0
        ):
            raise InputError(
                f"Two columns of the regulator file name nodes: ({examples(listed)}) and "
                f"({examples(readings[place])}). Give the regulators alone, one on each line."
            )
    return listed, found


def absence_notes(listed: list[str], data: xr.Dataset, found: np.ndarray) -> list[str]:
    keys = {name_key(name) for column in _name_columns(data) for name in column[found]}
    absent = [name for name in dict.fromkeys(listed) if name_key(name) not in keys]
    return [f"regulators not among the nodes: {counted(absent)}"] if absent else []


def _without_heading(names: list[str], nodes: pd.Index) -> list[str]:
    """Less the titles and the header at the top. There, TF is not the gene for transferrin."""
    for place, name in enumerate(names):
        heading = " " in name or _HEADER.fullmatch(name) or side_named(name)
        if not heading or (name in nodes and name != "TF"):
            return names[place:]
    return names


def _name_columns(data: xr.Dataset) -> list[pd.Index]:
    return [data.indexes["node"], *(labels(c) for _, c in annotations_of(data, "node").items())]


def _match(names: list[str], columns: list[pd.Index]) -> np.ndarray:
    """In the first column that has the name or, where that leaves no doubt, another spelling."""
    found = np.zeros(len(columns[0]), bool)
    for nodes in columns:
        keys = pd.Index([name_key(name) for name in nodes])
        strays = {name_key(name) for name in names if name not in nodes}
        clear = ~keys.isin(keys[keys.duplicated() & ~nodes.duplicated()])
        found |= (hits := nodes.isin(names) | (keys.isin(strays) & clear))
        taken = set(keys[hits])
        names = [name for name in names if name_key(name) not in taken]
    return found


def name_key(name: str) -> str:
    """Less the letter case and Ensembl's version. R writes NKX2-1 as NKX2.1."""
    return (name.partition(".")[0] if _is_ensembl(name) else name).casefold().replace("-", ".")


def _is_ensembl(name: str) -> bool:
    return bool(re.fullmatch(r"ENS[A-Z]*[GT]\d+(\.\d+)?", name))


def _likely_cause(listed: list[str], nodes: pd.Index, samples: pd.Index) -> str:
    if samples.isin(listed).any():
        return "They match the sample names, so set nodes_in (--nodes-in) the other way."
    if any(map(_is_ensembl, listed)) != any(map(_is_ensembl, nodes)):
        return "Only one side has Ensembl IDs. Use the same kind of identifier in both."
    return "Use the same species and kind of identifier in both, one on each line of the list."
