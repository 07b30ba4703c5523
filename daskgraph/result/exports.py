"""Edge tables as files for other programs."""

from pathlib import Path
from typing import Literal

import pandas as pd
import xarray as xr

from daskgraph.errors import InputError
from daskgraph.stores import publishing

Format = Literal["table", "scenic"]
DELIMITERS = {".tsv": "\t", ".txt": "\t", ".csv": ","}


def delimiter_of(path: Path) -> str:
    """Also refuses a path that no table may be written to."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in DELIMITERS or path.is_dir():
        raise InputError(
            f"Cannot write a table to {path}. Name a file that ends in "
            f"{', '.join(DELIMITERS)}, with .gz after it if you like."
        )
    return DELIMITERS[suffix]


def reversed_edges(net: xr.Dataset, table: pd.DataFrame) -> tuple[pd.DataFrame, xr.Variable | None]:
    """The edges whose target may be a source too, turned round, and any scores of their own."""
    turned = table.rename(columns={"source": "target", "target": "source"})
    if not net.attrs.get("directed"):
        return turned, None
    rows = net.indexes["node"].get_indexer(turned["target"])
    columns = net.indexes["neighbor"].get_indexer(turned["source"])
    possible = (rows >= 0) & (columns >= 0)
    places = {
        "node": xr.Variable("edge", rows[possible]),
        "neighbor": xr.Variable("edge", columns[possible]),
    }
    return turned[possible], net["score"].variable.isel(places) if possible.any() else None


def scenic_table(table: pd.DataFrame, turned: pd.DataFrame) -> pd.DataFrame:
    """pySCENIC's adjacencies."""
    both = pd.concat([table, turned]).sort_values("score", ascending=False, kind="stable")
    return both.rename(columns={"source": "TF", "score": "importance"})


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Names that a spreadsheet would run as formulas get a leading apostrophe."""
    names = {name: _as_text(table[name]) for name in table.columns[:2]}
    with publishing(path) as new:
        table.assign(**names).to_csv(new, sep=delimiter_of(path), index=False)


def _as_text(names: pd.Series) -> pd.Index:
    codes, unique = pd.factorize(names)
    escaped = ["'" + name if name.startswith(tuple("=+-@\t\r")) else name for name in unique]
    return pd.Index(escaped).take(codes)
