"""What the report says of the modules, beyond their members and edges."""

from typing import Any

import pandas as pd
import xarray as xr

from daskgraph.data.gene_sets import GeneSets
from daskgraph.stats.significance import FDR
from daskgraph.views.associations import association_table
from daskgraph.views.enrichment import enrichment_table
from daskgraph.views.report.columns import columns_of

MOST_SETS = 3
"""That are named for a module. Collections hold many near copies of one set."""


def modules_of(net: xr.Dataset, numbers: list[int]) -> dict[str, list]:
    """The page counts the modules' members and edges itself."""
    table = pd.DataFrame({"module": numbers})
    if "module_stability" in net:
        recurs = net["module_stability"].to_series().groupby(net["component"].to_numpy()).first()
        table["stability"] = table["module"].map(recurs)
    return columns_of(table) if numbers else {}


def enrichments(net: xr.Dataset, gene_sets: GeneSets | None) -> dict[str, list] | None:
    """The best of each module's significant gene sets, best first."""
    if gene_sets is None:
        return None
    table = enrichment_table(net, gene_sets).drop(columns="p_value")
    return columns_of(table[table["q_value"] <= FDR].groupby("module").head(MOST_SETS))


def associations(net: xr.Dataset, traits: Any) -> dict[str, list] | None:
    """Every module against every trait, best first."""
    if traits is None:
        return None
    return columns_of(association_table(net, traits, None, None).drop(columns="p_value"))
