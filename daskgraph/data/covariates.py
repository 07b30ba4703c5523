"""Tables of covariates: read, joined to the samples by name, and turned into a design."""

import hashlib
import re
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.linalg import orth

from daskgraph.data.annotations import annotations_of
from daskgraph.data.files import PARQUET, explaining, is_path, local_file
from daskgraph.data.tables import labels
from daskgraph.data.text import (
    GAPS,
    SPOILT_NUMBER,
    as_number,
    decimal_mark,
    fields,
    read_lines,
    read_text,
)
from daskgraph.errors import InputError
from daskgraph.listing import counted, examples
from daskgraph.stats.margins import margins, spread
from daskgraph.stores import as_path, shown

MOST_COLUMNS = 1000
FEW_LEVELS = 10
"""Whole numbers with no more levels than this, and five samples to a level, are categories."""
FAR = 5.0
"""Beyond this many robust standard deviations, a value has a slope of its own."""
_SAMPLE_ID = re.compile(r"(sample|cell|barcode)?[ _.]?(id|name)|sample|cell|barcode", re.I)
_GROUPING = re.compile(
    r"(.*[ _.])?(batch|donor|patient|subject|individual|sample|animal|mouse|plate|lane|run|pool"
    r"|site|cent(er|re)|group|cluster|family|cage|chip|library|replicate)([ _.]?(id|no|number))?",
    re.I,
)


class Design(NamedTuple):
    columns: np.ndarray
    """Samples x rank, and orthogonal to the intercept."""
    fingerprint: str
    notes: list[str]


def read_covariates(covariates: Any) -> pd.DataFrame | list[str] | None:
    """A table in which some column names the samples, or the names of the data's own columns."""
    if covariates is None:
        return None
    if isinstance(covariates, pd.DataFrame | pd.Series | np.ndarray):
        table = pd.DataFrame(covariates).rename(columns=str)
        return table.reset_index(names=[""] * table.index.nlevels, allow_duplicates=True)
    if isinstance(covariates, list | tuple) and all(isinstance(n, str) for n in covariates):
        return list(covariates) or None
    if not is_path(covariates):
        raise InputError(
            f"covariates is a {type(covariates).__name__}. Give a DataFrame indexed by sample "
            "name, a file of one, or names of columns of an AnnData's obs."
        )
    location = as_path(covariates)
    if isinstance(covariates, str) and isinstance(location, Path) and not location.is_file():
        return [name.strip() for name in covariates.split(",")]
    with ExitStack() as stack, explaining(location):
        path = local_file(location, stack)
        if path.suffix.lower() in PARQUET:
            return read_covariates(pd.read_parquet(path))
        return _read_table(path, stack)


def _read_table(path: Path, stack: ExitStack) -> pd.DataFrame:
    text = read_text(path.name, read_lines(path, stack))
    lines = [line for line in text.lines if not re.match(r"#( |#|[^\t,;]*$)", line[1])]
    rows = list(fields((line for _, line in lines), text.delimiter))
    for (number, _), row in zip(lines, rows, strict=False):
        if len(row) != len(text.header):
            raise InputError(
                f"{path.name}, row {number}, has {len(row)} fields and the header has "
                f"{len(text.header)}. Every row must be as long as the header."
            )
    for column in zip(*rows, strict=True):
        decimal_mark(text, [column])
    return pd.DataFrame(rows, columns=text.header, dtype=object)


def read_metadata(metadata: Any) -> pd.DataFrame | None:
    if isinstance(table := read_covariates(metadata), list):
        raise InputError(f"metadata: {shown(metadata)} is no file or table. Give one of samples.")
    return table


def with_metadata(own: pd.DataFrame, table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """The samples' own annotations and the table's columns, which replace any of the same name."""
    own = pd.DataFrame(index=samples) if own.empty else own.set_axis(samples)
    added = joined_by_name(table, own, "metadata").set_axis(samples)
    return pd.concat([own.drop(columns=added.columns, errors="ignore"), added], axis=1)


def sample_clues(table: pd.DataFrame | list[str] | None) -> list[str]:
    """Names that are probably of samples."""
    return list(labels(table.iloc[:, 0])) if isinstance(table, pd.DataFrame) else []


def design_of(table: pd.DataFrame | list[str], data: xr.Dataset) -> Design:
    samples, own = data.indexes["sample"], annotations_of(data)
    table = joined_by_name(table, own) if isinstance(table, pd.DataFrame) else _own(table, own)
    parts, told, ignored, notes = [], [], [], []
    for name, column in sorted(table.items(), key=lambda item: str(item[0]).casefold()):
        cells, categorical = cells_of(column), isinstance(column.dtype, pd.CategoricalDtype)
        if not categorical and (numbers := numbers_in(str(name), cells)) is not None:
            parts.append(_numeric_columns(numbers))
            gaps = np.isnan(numbers).sum()
            told.append(f"{name} (numeric{f', {gaps:,} missing' if gaps else ''})")
            notes.append(f"{name} takes out every straight-line trend with it")
            continue
        codes, levels = pd.factorize(cells.where(~cells.isin(GAPS), "NA"))
        if not 1 < len(levels) <= 0.9 * len(samples):
            ignored += [str(name)] if name else []
            continue
        _check_width(f"{name} has {len(levels):,} levels", len(levels) - 1)
        parts.append(codes[:, None] == np.arange(1, len(levels)))
        told.append(f"{name} ({len(levels):,} levels)")
        notes.append(f"{name} takes out every difference between {examples(sorted(levels), 6)}")
        notes += _spelling_notes(str(name), levels)
    if not parts:
        raise InputError(
            f"No covariate can be adjusted for: each of {counted(ignored)} is the same in all "
            "samples, or text that differs in nearly all. Give others, or leave covariates out."
        )
    columns = np.hstack(parts, dtype=np.float64)
    _check_width(f"The covariates take {columns.shape[1]:,} columns", columns.shape[1])
    centred = columns - columns.mean(0)
    independent = orth(centred, rcond=1e-9)
    notes.insert(0, f"adjusted for: {', '.join(told)}")
    if repeated := columns.shape[1] - independent.shape[1]:
        notes.append(f"nested or repeated covariates: {repeated:,} of their columns add nothing")
    notes += _confounding_notes(own.drop(columns=table.columns, errors="ignore"), independent)
    if ignored:
        notes.append(f"covariates left out as constant, or as names or remarks: {counted(ignored)}")
    return Design(independent, hashlib.sha256(columns.tobytes()).hexdigest(), notes)


def _confounding_notes(others: pd.DataFrame, design: np.ndarray) -> list[str]:
    """Name the samples' other groupings, such as a treatment, that go with the covariates."""
    shares, chance = [], design.shape[1] / (len(design) - 1)
    for name, column in others.items():
        codes, levels = pd.factorize(column.mask(column == ""))
        if 1 < len(levels) <= min(FEW_LEVELS, len(codes) / 2):
            groups = np.equal.outer(codes, range(len(levels)))
            share = np.square(groups.T @ design).sum() / (len(codes) * groups.var(0).sum())
            if share > (1 + chance) / 2:
                shares.append(f"{share:.0%} of {name}")
    return [f"with the covariates goes {', '.join(shares)}"] if shares else []


def cells_of(column: pd.Series) -> pd.Index:
    cells = labels(column.astype(object).where(column.notna(), ""))
    return cells.str.normalize("NFKC").str.strip()


def _spelling_notes(name: str, levels: pd.Index) -> list[str]:
    """Male and male may be a slip, but Aa and AA are genotypes, so they are kept apart."""
    alike = levels[levels.str.casefold().str.rstrip(".").duplicated(keep=False)]
    note = f"levels of {name} that look alike, and are kept apart: {examples(alike, 6)}"
    return [note] if len(alike) else []


def _check_width(what: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{what}, and up to {MOST_COLUMNS:,} can be adjusted for. Merge levels, or give fewer."
        )


def _own(names: list[str], annotations: pd.DataFrame) -> pd.DataFrame:
    if absent := [name for name in names if name not in annotations]:
        raise InputError(
            f"covariates: {shown(absent[0])} is not a file, nor one of the data's "
            f"{annotations.shape[1]} sample annotations ({', '.join(annotations)}). Give a table "
            "with a row for each sample, or columns of metadata or of an AnnData's obs."
        )
    return annotations[list(dict.fromkeys(names))]


def joined_by_name(
    table: pd.DataFrame, own: pd.DataFrame, what: str = "covariates", partial: bool = False
) -> pd.DataFrame:
    """A row for each sample, by the column that names most of them, which is then dropped.

    Samples go by their names, or else by a column of text in their `own` annotations. If
    `partial`, some may lack a row.
    """
    samples, others = own.index, own.select_dtypes(exclude="number").items()
    tries = chain([samples], (labels(cells) for _, cells in others if cells.is_unique))
    found = (m for m in (_matching(table, names) for names in tries) if m[2].isin(m[1]).all())
    place, keys, wanted = next(found, None) or _matching(table, samples)
    if (absent := ~wanted.isin(keys)).all() or (absent.any() and not partial):
        given = labels(table.iloc[:, place])
        raise InputError(
            f"{absent.sum():,} of {len(samples):,} samples have no row among the {what}: "
            f"{examples(samples[absent], 10)}. The {what} name ({examples(given)}). "
            "Give every sample a row, under the name that it has in the data."
        )
    rest = [k for k, name in enumerate(table) if k != place and (k or name)]
    table = table.iloc[:, rest].set_axis(keys)[keys.isin(wanted)]
    if table.index.has_duplicates:
        raise InputError(
            f"The {what} have several rows for sample "
            f"{samples[wanted.isin(table.index[table.index.duplicated()])][0]}. Keep one."
        )
    return table.reindex(wanted)


def _matching(table: pd.DataFrame, samples: pd.Index) -> tuple[int, pd.Index, pd.Index]:
    """The column that names most samples, its names, and theirs in the same spelling."""
    spell = _keys if _keys(samples).is_unique else labels
    wanted, keys = spell(samples), [spell(labels(column)) for _, column in table.items()]
    merits = [
        (wanted.isin(names).sum(), bool(_SAMPLE_ID.fullmatch(heading)))
        for heading, names in zip(table.columns, keys, strict=True)
    ]
    return (place := merits.index(max(merits))), keys[place], wanted


def _keys(names: pd.Index) -> pd.Index:
    """Spreadsheets and `read_csv` turn 01005 into 1005, and R turns 7-A into X7.A."""
    return labels(re.sub(r"\W", ".", re.sub(r"^X?0*(?=\d+$)|^X(?=\d)", "", name)) for name in names)


def numbers_in(name: str, cells: pd.Index, few_levels: int = FEW_LEVELS) -> np.ndarray | None:
    """A column as numbers, with NaN for a gap, or None if it is categorical."""
    numbers = np.array([as_number(cell) for cell in cells])
    words, known = cells[np.isnan(numbers) & ~cells.isin(GAPS)], numbers[np.isfinite(numbers)]
    levels, whole = len(np.unique(known)), (known == np.rint(known)).all()
    spoilt = len(words) > 0 and all(map(SPOILT_NUMBER.fullmatch, words))
    if not (spoilt and cells.nunique() > FEW_LEVELS):
        few = levels <= min(few_levels, len(known) / 5)
        if levels < 2 or len(words) >= len(known) or (whole and (few or _GROUPING.fullmatch(name))):
            return None
    if len(words):
        raise InputError(
            f"Covariate {name!r} holds {words[0]!r}, which is no plain number. Leave out units and "
            "grouping, and a gap empty or NA. If it is a category, start every level with a letter."
        )
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _numeric_columns(numbers: np.ndarray) -> np.ndarray:
    """The values held within FAR, what lies beyond, and where they are missing.

    So a code such as 999 for an unknown age cannot flatten the slope of all the other samples.
    """
    deviations, informative = margins(numbers[None])
    scaled = np.nan_to_num(deviations / spread(deviations, informative, 0.5) * 0.6745)[0]
    near = scaled.clip(-FAR, FAR)
    columns = [part / abs(part).max() for part in (near, scaled - near) if part.any()]
    return np.column_stack(columns + [np.isnan(numbers)] * bool(np.isnan(numbers).any()))
