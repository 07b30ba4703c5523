"""A result or an unfinished run in a few lines of text."""

from typing import Any

import dask
import numpy as np
import xarray as xr

from daskgraph.listing import amount, headed, set_aside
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
OUTCOMES = {
    ("components_chosen", True): "the number of components was chosen from the data",
    ("approximate", True): "the weights of a very large component are approximate",
    ("converged", False): "the fit of the graph did not converge",
}


def describe(store: StrPath | Location) -> str:
    path = as_path(store)
    finished = read_attributes(path).get("daskgraph_kind") == "network"
    lines = None if finished else describe_unfinished(path)
    return headed(shown(path), lines or _network(read_network(path)))


def _network(net: xr.Dataset) -> list[str]:
    lines = [f"a network of {net.sizes['node']:,} nodes"]
    if net.attrs["directed"]:
        lines.append(
            f"found {net.sizes['neighbor']:,} of {net.attrs['regulators_listed']:,} regulators"
        )
    if "method" in net.attrs:
        lines += [
            f"method: {net.attrs['method']}, {net.sizes['pair']:,} pairs tested{_passing(net)}",
            f"chosen from the data: {', '.join(_settings(net.attrs['chosen']))}",
            f"samples: {net.sizes['sample']:,}, {int((net['sample_weight'] == 0).sum()):,} dropped",
            f"values repaired or filled in: {int(net['repaired'].sum()):,}",
        ]
    lines += net.attrs.get("notes", [])
    lines += set_aside(net["node"].to_numpy(), net["status"].to_numpy())
    if "component" in net and (net["component"] >= 0).any():
        sizes = net["component"].to_series().loc[lambda x: x >= 0].value_counts().to_numpy()
        span = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
        edges = amount(net.sizes["edge"], "edge")
        lines.append(f"refined: {amount(len(sizes), 'component')} of {span} nodes, {edges}")
        lines += [
            line
            for (key, value), line in OUTCOMES.items()
            if net.attrs["refinement"].get(key) == value
        ]
    return lines


def _passing(net: xr.Dataset) -> str:
    q = net["pair_q_value"].compute(scheduler=dask.get).to_numpy()
    return (
        "" if np.isnan(q).all() else f", {(q <= FDR).sum():,} pass a false discovery rate of {FDR}"
    )


def _settings(chosen: dict[str, Any]) -> list[str]:
    return [
        f"{words} {chosen[name]:{form}}"
        for name, (words, form) in SETTINGS.items()
        if name in chosen
    ]
