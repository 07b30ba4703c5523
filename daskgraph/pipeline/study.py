"""The verbs that carry a result's modules into a study: names, traits and other data."""

import pandas as pd
import xarray as xr

from daskgraph.data.gene_sets import GeneSets
from daskgraph.views.enrichment import module_table


def modules(net: xr.Dataset, *, gene_sets: GeneSets | None = None) -> pd.DataFrame:
    """A row for each module: its size, its hubs and the gene set that names it best.

    Parameters
    ----------
    net : xarray.Dataset
        A refined result.
    gene_sets : path-like or dict, optional
        A GMT file, or a list of genes for each set's name. Genes are matched to the nodes' names
        or symbols, in any letter case.

    Returns
    -------
    pandas.DataFrame
        Indexed by module. `coherence` is the share of its genes' variance that its profile
        explains, and `hubs` are the five genes that follow that profile best. With `gene_sets`,
        also the best `gene_set`, its `overlap` with the module, its `set_size`, and the `p_value`
        and `q_value` of a hypergeometric test among the genes that were analysed. The best set
        need not be a good one, so read its q-value.

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> table = dg.modules(net, gene_sets={"mine": ["G1", "G2", "G3"]})
    >>> len(table)
    3
    """
    return module_table(net, gene_sets)
