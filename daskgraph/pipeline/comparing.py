"""The verb `compare`."""

from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.groups import members_of, sample_labels
from daskgraph.data.selection import working_order
from daskgraph.errors import InputError
from daskgraph.listing import amount, counted
from daskgraph.result.groups import group_of
from daskgraph.result.refinement import gram_in_order
from daskgraph.result.schema import require
from daskgraph.runtime.clients import connect
from daskgraph.runtime.progress import say
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.scratch import scratch_runner
from daskgraph.stats import differences
from daskgraph.stats.conditioning import pair_count, partners_per_node
from daskgraph.stats.significance import FDR
from daskgraph.steps.differences import Side, estimate, pooled_candidates
from daskgraph.views.edges import Choice, edge_table, has_p_values

LEAST_CELLS = 20
"""Of a donor in a group. A set takes up to eight of their degrees of freedom."""
LEAST_DONORS = 3
"""Of a group. Two give a t test of one degree of freedom, which nothing passes."""
COLUMNS = ("source", "target", "difference", "p_value", "q_value")


def compare(
    net: xr.Dataset,
    a: object,
    b: object,
    *,
    donor: Any = None,
    fdr: float | None = None,
    top: int | None = None,
    client: Any = None,
) -> pd.DataFrame:
    """The edges that differ between two groups, best first.

    The groups may differ in size, sequencing depth, means and variances, none of which counts.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn` with `by`.
    a, b : str
        The names of two of its groups.
    donor : str or pandas.Series, optional
        Makes the donors the units of the test, as they must be for a claim about people or mice:
        the name of a column that `learn` had, or labels indexed by sample name. A donor may be in
        both groups. Without it, every sample or cell counts as independent.
    fdr : float, optional
        Only pairs with a q-value up to this.
    top : int, optional
        Only this many pairs.
    client : optional
        As for `learn`.

    Returns
    -------
    pandas.DataFrame
        Columns source, target, difference, p_value, q_value, estimate_a and estimate_b. The
        estimates are linear partial correlations, given the same neighbours in both groups, and
        the difference is the first less the second.

    Examples
    --------
    >>> import pandas as pd
    >>> data = dg.simulate(nodes=30, samples=300).data
    >>> net = dg.learn(data, by=pd.Series(["treated", "control"] * 150, data.index))
    >>> dg.compare(net, "treated", "control", top=5).shape
    (5, 7)
    """
    Choice(fdr, top)
    groups = first, second = group_of(net, a), group_of(net, b)
    if str(a) == str(b):
        raise InputError(f"Both groups are {a!r}. Give two to compare.")
    require(first, "standardised")
    nodes = first.indexes["node"]
    is_neighbor = nodes.isin(first.indexes["neighbor"])
    is_usable = np.logical_and(*(group["status"].to_numpy() == "ok" for group in groups))
    order = working_order(nodes, is_usable, is_neighbor)
    if len(order) < 2 or not (neighbors := int(is_neighbor[order].sum())):
        raise InputError(f"No pair of nodes can be used in both {a} and {b}, so none can differ.")
    donors = [{} if donor is None else _donors(group, donor) for group in groups]

    size = 8 * len(order) * min(len(order), first.sizes["sample"] + second.sizes["sample"])
    with connect(client) as cluster, scratch_runner(cluster, size) as runner:
        sides = [
            _side(runner.within("a"), first, second, order, donors[0]),
            _side(runner.within("b"), second, first, order, donors[1]),
        ]
        count = partners_per_node(len(order), neighbors)
        candidates = pooled_candidates(runner, sides, neighbors, count)
        own = np.vstack([_own_edges(group, nodes[order]) for group in groups])
        sets, is_pooled = differences.sets_to_test(candidates, count, own)
        found = [estimate(runner, side, sets) for side in sides]

    p = differences.p_values(*found)
    q = differences.weighted_q_values(p, is_pooled, pair_count(len(order), neighbors))
    estimates = [np.tanh(side.z[:, 0]) for side in found]
    ends = order[np.sort(sets[:, :2])].T  # Regulators come first, and otherwise names decide.
    values = *nodes.to_numpy()[ends], estimates[0] - estimates[1], p, q, *estimates
    table = pd.DataFrame(dict(zip((*COLUMNS, "estimate_a", "estimate_b"), values, strict=True)))
    if "symbol" in first:
        symbols = first["symbol"].to_numpy()[ends]
        table = table.assign(source_symbol=symbols[0], target_symbol=symbols[1])
    table = table[table["q_value"] <= (fdr or 1)].sort_values(["q_value", "p_value"], kind="stable")
    return table[:top].reset_index(drop=True)


def _donors(group: xr.Dataset, donor: Any) -> dict[str, np.ndarray]:
    """The places of the samples of each donor that has enough."""
    weight, name = group["sample_weight"].to_numpy(), group.attrs["group"]
    donors = members_of(sample_labels("donor", donor, group))
    kept = {k: samples for k, samples in donors.items() if weight[samples].sum() >= LEAST_CELLS}
    if len(kept) < LEAST_DONORS:
        raise InputError(
            f"In the group {name}, {len(kept):,} of {amount(len(donors), 'donor')} have "
            f"{LEAST_CELLS} cells, and the test needs {LEAST_DONORS} that do. If each donor gave "
            "one sample to a group, as in most bulk studies, leave donor out."
        )
    if few := [k for k in donors if k not in kept]:
        say(f"Donors left out of {name}, for under {LEAST_CELLS} cells there: {counted(few)}")
    return kept


def _side(
    runner: Runner,
    group: xr.Dataset,
    other: xr.Dataset,
    order: np.ndarray,
    donors: dict[str, np.ndarray],
) -> Side:
    noise = np.zeros(len(order))
    if "noise_share" in group:
        about = (net[name] for net in (group, other) for name in ("noise_share", "mean_count"))
        noise = differences.depth_noise(*(x.to_numpy()[order] for x in about))
    gram = gram_in_order(runner, group, order) if "gram" in group else None
    rows, weight = da.asarray(group["standardised"].data)[order], group["sample_weight"].to_numpy()
    return Side(rows, gram, weight, group.attrs["chosen"]["degrees"], noise, donors)


def _own_edges(group: xr.Dataset, nodes: pd.Index) -> np.ndarray:
    """Rows (target, source) of places in `nodes`: the edges of the group's own network."""
    table = edge_table(group, Choice(fdr=FDR) if has_p_values(group) else Choice(top=len(nodes)))
    ends = np.column_stack([nodes.get_indexer(table[end]) for end in ("target", "source")])
    return ends[(ends >= 0).all(1)]
