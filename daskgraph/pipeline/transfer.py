"""A result's modules in other data, which passes through the first steps of `learn`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from dask import delayed
from scipy import sparse

from daskgraph.data.gene_sets import counterparts
from daskgraph.data.selection import are_counts
from daskgraph.data.wording import is_between_samples
from daskgraph.errors import InputError
from daskgraph.listing import counted, examples
from daskgraph.options import LearnOptions
from daskgraph.pipeline.planning import plan_of
from daskgraph.pipeline.reading import Request, prepare
from daskgraph.result.masks import unbroadcast
from daskgraph.runtime.clients import connect
from daskgraph.runtime.progress import say
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.scratch import scratch_runner
from daskgraph.stats.preservation import MOST_GENES, POOL, agreement, permutation_test
from daskgraph.steps.clean import clean
from daskgraph.steps.covariance import aggregate
from daskgraph.steps.method import straightens
from daskgraph.steps.normalise import drawn, normalise
from daskgraph.steps.standardise import Standardised, standardise
from daskgraph.views.modules import covariance_blocks, memberships, profile_table, require_samples


class Transfer(NamedTuple):
    """A result beside the standardised values of its nodes in other data."""

    net: xr.Dataset
    runner: Runner
    values: Standardised
    samples: pd.Index
    rows: np.ndarray
    """Per node of `net`: its row of `values`, or -1 if it is absent or does not vary there."""

    def members(self) -> dict[int, np.ndarray]:
        """For each module, the places in `net` of the nodes that the other data has."""
        module = self.net["component"].to_numpy()
        modules = np.unique(module[module >= 0])
        return {k: np.flatnonzero((module == k) & (self.rows >= 0)) for k in modules}


@contextmanager
def transferred(
    net: xr.Dataset, request: Request, counts: bool | None, client: Any
) -> Iterator[Transfer]:
    """Normalise, clean and standardise the other data on its own, as `learn` did the first."""
    require_samples(net)
    if is_between_samples(net := unbroadcast(net)):
        raise InputError("This result's modules are of samples. Other data needs modules of genes.")
    learned = {k: v for k, v in net.attrs["options"].items() if k in ("method", "clean")}
    options = LearnOptions(counts=counts, clean=LearnOptions(**learned).cleans)
    with ExitStack() as stack:
        cluster = stack.enter_context(connect(client))
        data, matrix, selection, _ = prepare(request, options, cluster, None, stack)
        places = np.where(net["status"] == "ok", counterparts(net, data), -1)
        selection = replace(selection, order=selection.order[np.isin(selection.order, places)])
        _check_shared(net, data, len(selection.order))
        runner = stack.enter_context(
            scratch_runner(cluster, plan_of(data, selection, options).disk)
        )
        normalised = normalise(runner, matrix, data, selection, are_counts(data, options))
        shapes = straightens(normalised, LearnOptions(**learned))
        cleaned = clean(runner, normalised, active=options.cleans, shapes=shapes)
        values = standardise(runner, normalised, cleaned)
        rows = pd.Index(selection.order).get_indexer(places)
        rows[values.scale[rows] == 0] = -1
        if len(lost := net.indexes["node"][(net["component"].to_numpy() >= 0) & (rows < 0)]):
            say(f"Input: members of modules that are absent or unusable here: {counted(lost)}")
        if net.attrs.get("covariates") and selection.covariates is None:
            say("Input: the result was adjusted for covariates, and this data is not")
        yield Transfer(net, runner, values, data.indexes["sample"], rows)


def _check_shared(net: xr.Dataset, data: xr.Dataset, shared: int) -> None:
    if shared < 2:
        raise InputError(
            f"The data's nodes ({examples(data.indexes['node'])}) include {shared} usable of the "
            f"result's ({examples(net.indexes['node'])}), and 2 are needed. Use the same kind of "
            "identifier in both (names, --names), and check nodes_in (--nodes-in)."
        )


def new_profiles(other: Transfer) -> pd.DataFrame:
    """Each module's nodes, summed with the memberships that they have in the result."""
    members, weights = other.members(), memberships(other.net)
    vectors = sparse.lil_array((len(members), len(other.values.scale)))
    for k, nodes in enumerate(members.values()):
        vectors[k, other.rows[nodes]] = weights[nodes]
    sums = other.runner.compute(other.values.project(vectors.tocsc()), stage="profiles")
    return profile_table(sums, other.values.weight, other.samples, list(members))


def preservation_table(other: Transfer, permutations: int, seed: int) -> pd.DataFrame:
    """A module with fewer than two nodes in the other data has no test."""
    members, names = other.members(), other.net["node"].to_numpy()
    table = pd.DataFrame({"shared": list(map(len, members.values()))}, list(members), dtype=int)
    table = table.rename_axis("module").assign(correlation=np.nan, z=np.nan, p_value=np.nan)
    tested = [nodes for nodes in members.values() if len(nodes) > 1]
    if not tested:
        return table
    sets = [drawn(names, other.rows >= 0, POOL)]
    sets += [nodes[drawn(names[nodes], nodes >= 0, MOST_GENES)] for nodes in tested]
    reader = aggregate(other.runner, other.values).reader()
    new = other.runner.compute(reader.blocks(delayed([other.rows[nodes] for nodes in sets])))
    pool, *modules = map(agreement, covariance_blocks(other.net, sets), new, strict=True)
    by_name = np.argsort(names[sets[0]])  # So that the draws do not follow the input's order.
    found = permutation_test(
        modules, pool[np.ix_(by_name, by_name)], permutations, np.random.default_rng(seed)
    )
    table.loc[table["shared"] > 1, ["correlation", "z", "p_value"]] = np.column_stack(found)
    return table
