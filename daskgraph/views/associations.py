"""Modules against traits: partial correlations of their profiles, and t-tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.annotations import annotation_variables
from daskgraph.data.covariates import design_of, read_covariates
from daskgraph.data.traits import Trait, chosen_columns, coded, read_traits
from daskgraph.errors import InputError
from daskgraph.listing import counted, examples
from daskgraph.result.masks import unbroadcast
from daskgraph.runtime.progress import say
from daskgraph.stats.covariates import span_of, unexplained
from daskgraph.stats.significance import q_values, t_test
from daskgraph.views.modules import module_profiles


def association_table(
    source: xr.Dataset | pd.DataFrame,
    traits: Any,
    columns: str | Sequence[str] | None,
    covariates: Any,
) -> pd.DataFrame:
    """Every module against every trait or level, best first. `source` is a result or profiles."""
    profiles, design = _profiles(source)
    table = read_traits(traits, profiles.index)
    if (absent := table.isna().all(axis=1).to_numpy()).any() and table.shape[1]:
        say(f"Traits: samples that have none, and are left out: {counted(table.index[absent])}")
        profiles, design, table = profiles[~absent], design[~absent], table[~absent]
    if (given := read_covariates(covariates)) is not None:
        samples = xr.Dataset(annotation_variables(table), {"sample": table.index.to_numpy(object)})
        design = np.hstack([design, design_of(given, samples).columns])
    if columns is not None:
        table = chosen_columns(table, columns)
    elif isinstance(given, list):
        table = table.drop(columns=given)

    tests = {trait.name: _tested(profiles, trait, design) for trait in coded(table)}
    if idle := [name for name in table if name not in tests]:
        say(f"Traits: left out as constant, or as names or remarks: {counted(idle)}")
    if gone := [name for name, rows in tests.items() if rows is None]:
        say(f"Traits: left out, as the covariates leave nothing of them: {examples(gone, 10)}")
    if len(gone) == len(tests):
        raise InputError(
            f"None of the traits ({examples(table, 10)}) can be tested. Give one that varies "
            "between samples, and that neither `learn` nor `covariates` adjusts for."
        )
    found = pd.concat(list(tests.values()), ignore_index=True)
    # Among thousands of cells, the best p-values all underflow to 0.
    found = found.iloc[np.lexsort((-abs(found["effect"]), found["p_value"]))].reset_index(drop=True)
    return found.assign(q_value=q_values(found["p_value"].to_numpy(), len(found)))


def _profiles(source: xr.Dataset | pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Of the samples that have them, and the covariates that `learn` took out of them."""
    if isinstance(source, pd.DataFrame):
        profiles, design = source.rename(index=str), np.empty((len(source), 0))
        if len(text := profiles.select_dtypes(exclude="number").columns):
            raise InputError(
                f"The profiles' column {text[0]!r} holds no numbers. Give a table as `profiles` "
                "returns it, indexed by sample."
            )
    else:
        profiles, net = module_profiles(source), unbroadcast(source)
        design = net["design"].to_numpy() if "design" in net else np.empty((len(profiles), 0))
    profiles = profiles.dropna(axis=1, how="all")
    kept = profiles.notna().all(axis=1).to_numpy()
    return profiles[kept], design[kept]


def _tested(profiles: pd.DataFrame, trait: Trait, design: np.ndarray) -> pd.DataFrame | None:
    """The p-values are those of the trait in a linear model with the covariates."""
    basis = span_of(design[trait.known])
    degrees = len(basis) - basis.shape[1] - 1
    x, y = (
        unexplained(values.T.astype(float), basis)
        for values in (trait.values, profiles.to_numpy()[trait.known])
    )
    if degrees < 1 or not (left := x.any(1)).any():
        return None
    x, y = (z / np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1e-300) for z in (x[left], y))
    effect = (x @ y.T).clip(-1, 1).ravel()
    return pd.DataFrame(
        {
            "module": np.tile(profiles.columns, len(x)),
            "trait": trait.name,
            "level": np.array(trait.levels, object)[left].repeat(len(y)),
            "effect": effect,
            "p_value": t_test(effect, degrees),
        }
    )
