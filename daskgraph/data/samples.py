"""Which columns of a table of genes are samples, and not positions, lengths or statistics."""

import re
from collections.abc import Iterable
from typing import Any

import dask
import numpy as np
import pandas as pd

from daskgraph.data.matrices import dense, runs_of
from daskgraph.data.orientation import ANNOTATION, SAMPLE_NAME, STATISTIC, matches
from daskgraph.data.tables import Table, labels
from daskgraph.errors import InputError
from daskgraph.listing import examples

_MEASURE = r"(?i)(?<![a-z])(counts?|reads|[fr]pkm|[tc]pm|raw|norm(ali[sz]ed)?|log2?)(?![a-z])"
LEAST_ROWS, MOST_ROWS = 20, 1000
"""Fewer rows do not show what a column holds, and more add nothing."""
LEFT_OUT = "left out by keep_samples"


def kept_samples(table: Table, keep: str | Iterable[object] | None, from_file: bool) -> Table:
    """`keep` is the user's choice. `from_file` means that any column might have been saved."""
    keep = _listed(table.columns, keep)
    if keep is not None:
        table = table.without(1, ~chosen_samples(table.columns, keep), LEFT_OUT)
    if not from_file or not (keep is None or isinstance(keep, str)):
        return table
    unwanted = matches(ANNOTATION, table.columns) | matches(STATISTIC, table.columns)
    if keep is not None:
        return table.without(1, unwanted & ~unwanted.all(), "annotation columns left out")
    table = table.without(1, unwanted, "annotation columns left out")
    bare = table.columns.str.replace(_MEASURE, "", regex=True).str.strip(" _.-:()")
    if table.columns.is_unique and bare.has_duplicates:
        raise _two_measures(*table.columns[bare == bare[bare.duplicated()][0]][:2])
    head = table.values.take(0, slice(min(MOST_ROWS, table.values.most_rows)))
    if table.columns.empty or len(head.rows) < LEAST_ROWS or head.is_costly:
        return table
    first = dense(runs_of([head], len(head.rows)).compute(scheduler=dask.get))
    odd = _unlike_samples(table.columns, np.nan_to_num(first))
    return table.without(1, odd, "columns left out as unlike the samples (see keep_samples)")


def _listed(samples: pd.Index, keep: Any) -> Any:
    """The command line gives names as a,b,c."""
    if isinstance(keep, str) and "," in keep and labels(keep.split(",")).isin(samples).any():
        return keep.split(",")
    return keep


def chosen_samples(samples: pd.Index, keep: str | Iterable[object]) -> np.ndarray:
    if isinstance(keep := _listed(samples, keep), str):
        try:
            chosen = np.array(list(map(re.compile(keep).search, samples)), bool)
        except re.error as error:
            raise InputError(f"keep_samples {keep!r} is no regular expression: {error}.") from None
        absent = [] if chosen.any() else [keep]
    else:
        wanted = labels(keep)
        chosen, absent = samples.isin(wanted), list(wanted[~wanted.isin(samples)])
    if absent:
        raise InputError(
            f"keep_samples has {examples(absent)}, and no sample ({examples(samples)}) matches. "
            "Give their names, or a regular expression."
        )
    return chosen


def _unlike_samples(names: pd.Index, values: np.ndarray) -> np.ndarray:
    """The columns whose values are unlike the others', and also their name or place.

    An odd column with a sample's name is a bad sample, which is for cleaning to judge.
    """
    filled, fractions = np.count_nonzero(values, 0), np.count_nonzero(values % 1, 0)
    size, enough = abs(values).sum(0) / np.maximum(filled, 1), filled >= LEAST_ROWS / 2
    whole, broken = enough & (fractions == 0), enough & (fractions > filled / 2)
    # Counts beside normalised values, or signals beside their p-values.
    for one, other in ((whole, broken), (size > 5, broken & (abs(values).max(0) <= 1))):
        if min(one.sum(), other.sum()) > max(len(names) / 3, 6):
            raise _two_measures(names[one][0], names[other][0])
    ranks = pd.DataFrame(values).rank().to_numpy() - (len(values) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1)
    profile = ranks.mean(1)
    agreement = profile @ ranks / max(np.linalg.norm(profile), 1e-9)
    # Samples share the genes' order of abundance, and depths seldom differ thirtyfold.
    odd = (np.median(agreement) > 0.6) & (agreement < np.median(agreement) * 0.6)
    odd |= enough & ((size / 30 > np.median(size)) | (size < np.median(size) / 30))
    odd |= (whole & (broken.mean() > 0.5)) | (broken & (whole.mean() > 0.5))
    forms = names.str.replace(r"[^\W\d_]+", "a", regex=True).str.replace(r"\d+", "0", regex=True)
    usual = (forms.str.contains("0") & forms.duplicated(keep=False)) | matches(SAMPLE_NAME, names)
    odd &= ~usual
    at_an_end = np.minimum.accumulate(odd) | np.minimum.accumulate(odd[::-1])[::-1]
    return odd if usual.mean() > 0.5 else at_an_end


def _two_measures(one: str, other: str) -> InputError:
    return InputError(
        f"The columns {one!r} and {other!r} hold different measures, and a network needs one. "
        "Pick its columns by name or regular expression with keep_samples (--keep-samples)."
    )
