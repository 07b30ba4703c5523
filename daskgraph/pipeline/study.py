"""The verbs that carry a result's modules into a study: names, traits and other data."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from daskgraph.data.gene_sets import GeneSets
from daskgraph.errors import InputError
from daskgraph.options import PERMUTATIONS, NodesIn, check_whole
from daskgraph.pipeline.reading import Request
from daskgraph.pipeline.transfer import new_profiles, preservation_table, transferred
from daskgraph.views.associations import association_table
from daskgraph.views.enrichment import module_table
from daskgraph.views.modules import module_profiles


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
        explains, and `hubs` are the five genes that follow that profile best. If `learn` had
        `resamples`, `stability` is its mean Jaccard index with its best match in each. With
        `gene_sets`, also the best `gene_set`, its `overlap` with the module, its `set_size`, and
        the `p_value` and `q_value` of a hypergeometric test among the genes that were analysed.
        The best set need not be a good one, so read its q-value.

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> table = dg.modules(net, gene_sets={"mine": ["G1", "G2", "G3"]})
    >>> len(table)
    3
    """
    return module_table(net, gene_sets)


def associate(
    net: xr.Dataset | pd.DataFrame,
    traits: Any,
    *,
    columns: str | Sequence[str] | None = None,
    covariates: Any = None,
) -> pd.DataFrame:
    """Test which modules follow which traits, such as a treatment or an age.

    Samples count as independent. Cells of one donor are not, so average their profiles first.

    Parameters
    ----------
    net : xarray.Dataset or pandas.DataFrame
        A refined result, or a table of `profiles`, such as those of other samples.
    traits : pandas.DataFrame, pandas.Series, AnnData or path-like
        Numbers or categories, joined by sample name. A sample without a value is left out of that
        trait's tests.
    columns : list of str, optional
        The traits to test; by default all but the covariates.
    covariates : list of str, pandas.DataFrame or path-like, optional
        What to adjust for: columns of `traits`, or a table. Those of `learn` are always added, if
        `net` is a result.

    Returns
    -------
    pandas.DataFrame
        Columns module, trait, level, effect, p_value and q_value, best first. `effect` is the
        correlation of profile and trait, given the covariates, and `p_value` that of the trait in
        a linear model. Each `level` of a category is set against all the others; of two, only the
        second is listed.

    Examples
    --------
    >>> data = dg.simulate(nodes=30, modules=3).data
    >>> net = dg.refine(dg.learn(data), components=3)
    >>> treated = (data["G1"] > 0).rename("treated")
    >>> list(dg.associate(net, treated))
    ['module', 'trait', 'level', 'effect', 'p_value', 'q_value']
    """
    return association_table(net, traits, columns, covariates)


def profiles(
    net: xr.Dataset,
    data: Any = None,
    *,
    covariates: Any = None,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    counts: bool | None = None,
    client: Any = None,
) -> pd.DataFrame:
    """Each module's summary profile, or eigengene: the first principal component of its nodes.

    Parameters
    ----------
    net : xarray.Dataset
        A refined result.
    data : path-like, AnnData, pandas.DataFrame or array, optional
        Other samples, ten or more, in any form that `learn` takes. They are normalised, cleaned
        and centred among themselves, and their genes summed with the weights that `net` gives them.
        So samples that are to be compared must come in one call.
    covariates, nodes_in, layer, names, keep_samples, counts, client : optional
        Of `data`, as for `learn`.

    Returns
    -------
    pandas.DataFrame
        Samples x modules, each of variance 1. NaN for a sample of weight 0, and for a module that
        has no gene in `data`.

    Examples
    --------
    >>> data = dg.simulate(nodes=30, samples=300, modules=3).data
    >>> net = dg.refine(dg.learn(data[:200]), components=3)
    >>> dg.profiles(net).shape, dg.profiles(net, data[200:]).shape
    ((200, 3), (100, 3))
    """
    request = Request(data, None, covariates, nodes_in, layer, names, keep_samples, None)
    if data is not None:
        with transferred(net, request, counts, client) as other:
            return new_profiles(other)
    if any(option is not None for option in (*request, counts)):
        raise InputError("These options describe other data. Give that data, or leave them out.")
    return module_profiles(net)


def preservation(
    net: xr.Dataset,
    data: Any,
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    covariates: Any = None,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    counts: bool | None = None,
    client: Any = None,
) -> pd.DataFrame:
    """Test whether each module holds in other samples better than random sets of genes do.

    Parameters
    ----------
    net : xarray.Dataset
        A refined result.
    data : path-like, AnnData, pandas.DataFrame or array
        Other samples, in any form that `learn` takes. Genes are matched by name or symbol.
    permutations : int
        How many random sets of the analysed genes to draw for each module.
    seed : int
        Of those draws.
    covariates, nodes_in, layer, names, keep_samples, counts, client : optional
        Of `data`, as for `learn`.

    Returns
    -------
    pandas.DataFrame
        Indexed by module. `shared` counts its genes in `data`. `correlation` is their mean
        correlation there, each pair's taken with the sign that it has in `net`; of a large module,
        100 genes are drawn. `z` and the one-sided `p_value` set it against random sets as large.

    Examples
    --------
    >>> data = dg.simulate(nodes=30, samples=300, modules=3).data
    >>> net = dg.refine(dg.learn(data[:200]), components=3)
    >>> int((dg.preservation(net, data[200:])["z"] > 2).sum())
    3
    """
    check_whole("permutations", permutations, 2)
    check_whole("seed", seed, 0)
    request = Request(data, None, covariates, nodes_in, layer, names, keep_samples, None)
    with transferred(net, request, counts, client) as other:
        return preservation_table(other, permutations, seed)
