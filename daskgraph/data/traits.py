"""Tables of traits: read, joined to the samples by name, and coded as numbers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskgraph.data.annotations import annotations_of
from daskgraph.data.covariates import (
    MOST_COLUMNS,
    cells_of,
    joined_by_name,
    numbers_in,
    read_covariates,
)
from daskgraph.data.files import is_path
from daskgraph.data.sources import open_source
from daskgraph.data.text import GAPS
from daskgraph.errors import InputError
from daskgraph.listing import examples
from daskgraph.stores import shown


class Trait(NamedTuple):
    name: str
    levels: list[str]
    """What each column sets against the other levels; [""] for a number."""
    known: np.ndarray
    """Per sample, whether it has a value."""
    values: np.ndarray
    """Known samples x columns."""


def read_traits(traits: Any, samples: pd.Index) -> pd.DataFrame:
    """A row for each of the `samples`, which is empty if the table has none."""
    if hasattr(traits, "obs"):
        traits = traits.obs
    elif is_path(traits) and str(traits).lower().endswith(".h5ad"):
        with ExitStack() as stack:
            traits = annotations_of(open_source(traits, stack).labels)
    is_table = isinstance(traits, pd.DataFrame | pd.Series) or is_path(traits)
    if not isinstance(table := read_covariates(traits) if is_table else None, pd.DataFrame):
        given = shown(traits) if is_path(traits) else f"a {type(traits).__name__}"
        raise InputError(f"traits: {given} is no file or table. Give one with a row a sample.")
    found = joined_by_name(table, pd.DataFrame(index=samples), "traits", partial=True)
    return found.set_axis(samples)


def chosen_columns(table: pd.DataFrame, columns: str | Sequence[str]) -> pd.DataFrame:
    """The command line gives names as a,b,c."""
    if isinstance(columns, str):
        columns = [columns] if columns in table else [name.strip() for name in columns.split(",")]
    if absent := [name for name in columns if name not in table]:
        raise InputError(
            f"columns has {absent[0]!r}, which is none of the traits' ({examples(table, 20)}). "
            "Give some of those, or leave it out."
        )
    return table[list(dict.fromkeys(columns))]


def coded(table: pd.DataFrame) -> Iterator[Trait]:
    """The columns that vary, less those of text that differs in nearly all samples."""
    for name, column in table.items():
        cells, categorical = cells_of(column), isinstance(column.dtype, pd.CategoricalDtype)
        if not categorical and (numbers := numbers_in(str(name), cells, few_levels=0)) is not None:
            known = np.isfinite(numbers)
            yield Trait(str(name), [""], known, numbers[known, None])
            continue
        known = ~cells.isin(GAPS)
        present = set(cells := cells[known])
        order = cells_of(pd.Series(column.cat.categories)) if categorical else sorted(present)
        levels = [level for level in order if level in present]
        if 1 < len(levels) <= min(0.9 * len(cells), MOST_COLUMNS):
            levels = levels[1:] if len(levels) == 2 else levels
            codes = pd.Index(levels).get_indexer(cells)
            yield Trait(str(name), levels, known, codes[:, None] == np.arange(len(levels)))
