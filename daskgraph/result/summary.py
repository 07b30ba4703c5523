"""A store in a few lines of text."""

import numpy as np
import xarray as xr

from daskgraph.listing import counted, examples
from daskgraph.result.store import read_network
from daskgraph.stores import (
    Location,
    StrPath,
    as_path,
    describe_unfinished,
    open_store,
    read_attributes,
    shown,
)

OUTCOMES = {
    ("components_chosen", True): "the number of components was chosen from the data",
    ("approximate", True): "the weights of a very large component are approximate",
    ("converged", False): "the fit of the graph did not converge",
}


def describe(store: StrPath | Location) -> str:
    path = as_path(store)
    kind = read_attributes(path).get("daskgraph_kind")
    if kind not in ("data", "network") and (unfinished := describe_unfinished(path)):
        lines = unfinished
    elif kind == "data":
        lines = _data(open_store(path, "data"))
    else:
        lines = _network(read_network(path))
    return "\n  ".join([f"{shown(path)}: {lines[0]}", *lines[1:]])


def _data(data: xr.Dataset) -> list[str]:
    return [
        f"{data.sizes['sample']:,} samples x {data.sizes['node']:,} nodes",
        f"nodes: {examples(data['node'].to_numpy())}",
        f"read as: {'counts' if data.attrs['counts'] else 'continuous values'}",
        f"missing values: {int(data['gaps'].sum()):,}",
    ]


def _network(net: xr.Dataset) -> list[str]:
    lines = [f"a network of {net.sizes['node']:,} nodes"]
    if net.attrs["directed"]:
        lines.append(
            f"found {net.sizes['neighbor']:,} of {net.attrs['regulators_listed']:,} regulators"
        )
    if "method" in net.attrs:
        chosen = (
            f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in net.attrs["chosen"].items()
        )
        lines += [
            f"method: {net.attrs['method']}, {net.sizes['pair']:,} pairs tested",
            f"chosen from the data: {', '.join(chosen)}",
            f"samples: {net.sizes['sample']:,}, {int((net['sample_weight'] == 0).sum()):,} dropped",
            f"values repaired or filled in: {int(net['repaired'].sum()):,}",
        ]
    lines += net.attrs.get("notes", [])
    status = net["status"].to_numpy()
    for reason in sorted(set(status) - {"ok"}):
        names = net["node"].to_numpy()[status == reason]
        lines.append(f"set aside as {reason}: {counted(names)}")
    if "component" in net:
        sizes = np.bincount(net["component"].to_numpy() + 1)[1:]
        lines.append(
            f"refined: {len(sizes):,} components of {sizes.min():,} to {sizes.max():,} nodes, "
            f"{net.sizes['edge']:,} edges"
        )
        lines += [
            line
            for (key, value), line in OUTCOMES.items()
            if net.attrs["refinement"].get(key) == value
        ]
    return lines
