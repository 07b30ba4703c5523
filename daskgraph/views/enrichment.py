"""A row for each module, and the gene sets that it shares more genes with than chance would."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.data.gene_sets import GeneSets, incidence, read_gene_sets
from daskgraph.result.masks import unbroadcast
from daskgraph.result.schema import require
from daskgraph.stats.significance import q_values
from daskgraph.views.modules import memberships, require_samples

HUBS = 5
"""As many names as fit a row of a printed table."""


def module_table(net: xr.Dataset, gene_sets: GeneSets | None = None) -> pd.DataFrame:
    """Each module's size, coherence and hubs and, given `gene_sets`, its best-enriched one."""
    require_samples(net)
    net = unbroadcast(net)
    enriched = None if gene_sets is None else enrichment_table(net, gene_sets)
    names = net["node"].to_numpy()
    if "symbol" in net:
        names = np.where(net["symbol"] == "", names, net["symbol"])
    nodes = pd.DataFrame(
        {"module": net["component"], "name": names, "share": memberships(net) ** 2}
    ).query("module >= 0")
    members = nodes.sort_values(["share", "name"], ascending=[False, True]).groupby("module")
    table = members.agg(
        size=("name", "size"),
        coherence=("share", "mean"),
        hubs=("name", lambda names: ", ".join(names.iloc[:HUBS])),
    )
    if "module_stability" in net:
        table["stability"] = pd.Series(net["module_stability"]).groupby(nodes["module"]).first()
    if enriched is None:
        return table
    best = enriched.drop_duplicates("module").set_index("module").reindex(table.index)
    return table.assign(
        gene_set=best["gene_set"].astype(object).where(best["gene_set"].notna(), ""),
        overlap=best["overlap"].fillna(0).astype(int),
        set_size=best["set_size"].fillna(0).astype(int),
        p_value=best["p_value"].fillna(1.0),
        q_value=best["q_value"].fillna(1.0),
    )


def module_members(net: xr.Dataset) -> dict[str, list[str]]:
    """The names of each module's nodes, under the name that its profile has in a file."""
    require(net, "weight")
    module = unbroadcast(net)["component"].to_series()
    return {f"module_{k}": list(nodes.index) for k, nodes in module.groupby(module) if k >= 0}


def enrichment_table(net: xr.Dataset, gene_sets: GeneSets) -> pd.DataFrame:
    """Every module and set that share a gene, best first, by the hypergeometric test.

    The universe is the analysed nodes. The q-values count every module against every set that has
    one of those.
    """
    from scipy.stats import hypergeom  # Half a second, which other commands need not wait.

    require(net, "weight")
    sets, net = read_gene_sets(gene_sets), unbroadcast(net)
    columns = [name for name in ("component", "symbol") if name in net]
    nodes = net[columns].isel(node=net["status"].to_numpy() == "ok")
    listed, module = incidence(sets, nodes), nodes["component"].to_numpy()
    members, sizes = np.flatnonzero(module >= 0), np.bincount(module + 1)[1:]
    entries = np.ones(len(members), int), (members, module[members])
    shared = (listed @ sparse.csr_array(entries, (len(module), len(sizes)))).tocoo()
    set_sizes = listed.sum(1)
    p = hypergeom.sf(shared.data - 1, len(module), set_sizes[shared.row], sizes[shared.col])
    table = pd.DataFrame(
        {
            "module": shared.col,
            "gene_set": np.array(list(sets), object)[shared.row],
            "overlap": shared.data,
            "set_size": set_sizes[shared.row],
            "p_value": p,
            "q_value": q_values(p, int(np.count_nonzero(set_sizes) * np.count_nonzero(sizes))),
        }
    )
    order = ["p_value", "overlap", "gene_set", "module"]
    return table.sort_values(order, ascending=[True, False, True, True], ignore_index=True)
