"""A result or an unfinished run in a few lines of text."""

from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.wording import nouns_of
from daskgraph.listing import amount, counted, headed, set_aside
from daskgraph.result.groups import results_of
from daskgraph.result.masks import unbroadcast
from daskgraph.result.store import read_network
from daskgraph.stats.significance import FDR
from daskgraph.stores import (
    Location,
    StrPath,
    as_path,
    describe_unfinished,
    read_attributes,
    shown,
)

SETTINGS = {"shape": ("shape", ""), "screen_ridge": ("ridge", ".3g"), "alpha": ("alpha", ".3g")}
MOST_REASONS = 8
"""A reason may name a sample or a figure, so there can be as many as there are samples."""
OUTCOMES = {
    ("components_chosen", True): "the number of components was chosen from the data",
    ("approximate", True): "the weights of a very large component are approximate",
    ("converged", False): "the fit of the graph did not converge",
}


def describe(store: StrPath | Location) -> str:
    path = as_path(store)
    finished = read_attributes(path).get("daskgraph_kind") == "network"
    lines = None if finished else describe_unfinished(path)
    return headed(shown(path), lines or _lines(read_network(path)))


def _lines(net: xr.Dataset) -> list[str]:
    if "group" not in net.dims:
        return _network(unbroadcast(net))
    lines = [f"networks of {net.sizes['node']:,} nodes in {amount(net.sizes['group'], 'group')}"]
    lines += net.attrs["notes"]
    for name, result in results_of(net).items():
        own = _network(unbroadcast(result).assign_attrs(notes=[]))[1:]
        lines += [f"group {name}:", *(f"  {line}" for line in own)]
    return lines


def down_weighted(net: xr.Dataset) -> dict[str, pd.Series]:
    """The weights under 1 by sample, lowest first, for each reason, the commonest first."""
    weight = net["sample_weight"].to_series()
    low = (weight < 1).to_numpy()
    reason = pd.Series(net["sample_reason"].to_numpy()[low], dtype=object)
    common = reason.value_counts().index[:MOST_REASONS]
    groups = weight[low].groupby(reason.where(reason.isin(common), "other reasons").to_numpy())
    found = {str(why): weights.sort_values(kind="stable") for why, weights in groups}
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def _network(net: xr.Dataset) -> list[str]:
    nouns = nouns_of(net)
    lines = [f"a network of {amount(net.sizes['node'], nouns.node)}"]
    if net.attrs["directed"]:
        lines.append(
            f"found {net.sizes['neighbor']:,} of {net.attrs['regulators_listed']:,} regulators"
        )
    if "method" in net.attrs:
        weight = net["sample_weight"].to_numpy()
        reduced = ((weight > 0) & (weight < 1)).sum()
        lines += [
            f"method: {net.attrs['method']}{_tested(net)}",
            f"chosen from the data: {', '.join(_settings(net.attrs['chosen']))}",
            f"{nouns.sample}s: {len(weight):,}, {(weight == 0).sum():,} dropped"
            + (f", {reduced:,} down-weighted" if reduced else ""),
            *(f"  {why}: {counted(x.index)}" for why, x in down_weighted(net).items()),
            f"values repaired or filled in: {int(net['repaired'].sum()):,}",
        ]
    lines += net.attrs.get("notes", [])
    lines += set_aside(net["node"].to_numpy(), net["status"].to_numpy())
    if "component" in net:
        lines.append(f"refined: {_modules(net, nouns.node)}")
        outcome = net.attrs["refinement"]
        lines += [line for (key, value), line in OUTCOMES.items() if outcome.get(key) == value]
    return lines


def _modules(net: xr.Dataset, noun: str) -> str:
    module = net["component"].to_numpy()
    sizes = np.unique(module[module >= 0], return_counts=True)[1]
    if not len(sizes):
        return "no module was found"
    span = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
    parts = [f"{amount(len(sizes), 'component')} of {span} {noun}s"]
    if "edge" in net.dims:
        parts.append(amount(net.sizes["edge"], "edge"))
    if grey := ((module < 0) & (net["status"].to_numpy() == "ok")).sum():
        parts.append(f"{amount(grey, noun)} in no module")
    return ", ".join(parts)


def _tested(net: xr.Dataset) -> str:
    if "pair_q_value" not in net:
        return ""
    q = net["pair_q_value"].compute(scheduler=dask.get).to_numpy()
    passing = f", {(q <= FDR).sum():,} pass a false discovery rate of {FDR}"
    return f", {len(q):,} pairs tested" + ("" if np.isnan(q).all() else passing)


def _settings(chosen: dict[str, Any]) -> list[str]:
    return [
        f"{words} {chosen[name]:{form}}"
        for name, (words, form) in SETTINGS.items()
        if name in chosen
    ]
