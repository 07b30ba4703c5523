"""The result of `learn(by=...)`: an ordinary result for each group, along a dimension `group`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize

from daskgraph.errors import InputError
from daskgraph.listing import examples
from daskgraph.result.schema import MATRICES

OWN_ATTRIBUTES = ("group", "chosen", "labels", "refinement")
"""Those in which the groups differ."""


class Grouped(xr.Dataset):
    """A Dataset of the groups' matrices, in which selecting one group gives that group's result.

    The groups have other samples, and factors of other ranks, so only what is of nodes is stacked.
    The results themselves go along in `encoding`.
    """

    __slots__ = ()

    def isel(
        self, indexers: Any = None, drop: bool = False, missing_dims: Any = "raise", **more: Any
    ) -> Any:
        """`sel`, `groupby` and `squeeze` come this way too."""
        indexers = {**(indexers or {}), **more}
        found = super().isel(indexers, drop and "group" not in indexers, missing_dims)
        if "group" not in indexers or "results" not in self.encoding:
            return found
        results = self.encoding["results"]
        is_whole = len(indexers) == 1 and is_as_stacked(self)
        if "group" in found.dims:
            names = found["group"].to_numpy()
            is_set = found["group"].dims == ("group",) and 0 < len(set(names)) == len(names)
            return (
                stacked({name: results[name] for name in names}) if is_whole and is_set else found
            )
        if found["group"].ndim or not found.keys() >= self.encoding["stacked"]:
            return xr.Dataset(found.data_vars, found.coords, found.attrs)
        result = results[found["group"].item()].copy()
        if is_whole:
            return result
        cut = result.sel({dim: found[dim].variable for dim in ("node", "neighbor")})
        return cut.assign({name: x.variable for name, x in found.data_vars.items()})


def stacked(results: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """The results have the same nodes."""
    first = next(iter(results.values()))
    names = [x for x in (*MATRICES, "status", "component") if all(x in r for r in results.values())]
    variables = {
        name: xr.Variable.concat([result[name].variable for result in results.values()], "group")
        for name in names
    }
    coords = {"group": np.array(list(results), object), **first[["score"]].coords}
    net = Grouped(variables, coords, shared_attributes(results))
    net.encoding = {"results": dict(results), "stacked": set(names), "token": _token(net)}
    return net


def shared_attributes(results: Mapping[str, xr.Dataset]) -> dict[str, Any]:
    first = next(iter(results.values()))
    return {name: value for name, value in first.attrs.items() if name not in OWN_ATTRIBUTES}


def _token(net: xr.Dataset) -> str:
    return tokenize({name: variable.data for name, variable in net.variables.items()})


def is_as_stacked(net: xr.Dataset) -> bool:
    return net.encoding.get("token") == _token(net)


def results_of(net: xr.Dataset) -> dict[str, xr.Dataset]:
    """Each group's own result."""
    if not isinstance(net, Grouped) or not net.keys() >= net.encoding.get("stacked", {None}):
        raise InputError(
            "This result has lost the groups' own variables, as it does in `where`. Select with "
            "`sel` or `isel` instead, or choose a group first."
        )
    return {name: net.isel(group=k) for k, name in enumerate(net["group"].to_numpy())}


def group_of(net: object, name: object) -> xr.Dataset:
    """One group's result, or an error that names the groups."""
    if not isinstance(net, xr.Dataset) or "group" not in net.dims:
        raise InputError("This is no result with groups. Run `learn` with by (--by) first.")
    if str(name) not in (names := net.indexes["group"]):
        raise InputError(f"There is no group {name!r}. Choose from {examples(names, 20)}.")
    return net.sel(group=str(name))
