"""Gene sets, from a GMT file or a dict, and finding genes by their names or symbols."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.data.files import explaining, is_path, local_file
from daskgraph.data.regulators import name_key
from daskgraph.data.text import read_lines
from daskgraph.errors import InputError
from daskgraph.listing import examples
from daskgraph.stores import StrPath, as_path

GeneSets = StrPath | Mapping[str, Iterable[object]]


def read_gene_sets(source: GeneSets) -> dict[str, list[str]]:
    """The genes of each set, by the set's name."""
    if isinstance(source, Mapping) and not any(isinstance(x, str) for x in source.values()):
        return {str(name): [str(gene) for gene in genes] for name, genes in source.items()}
    if not is_path(source):
        raise InputError(
            "gene_sets must be a GMT file, or a dict that gives a list of genes for each name."
        )
    sets: dict[str, list[str]] = {}
    with ExitStack() as stack, explaining(location := as_path(source)):  # type: ignore[arg-type]
        for number, line in read_lines(path := local_file(location, stack), stack):
            name, *rest = (field.strip() for field in line.split("\t"))
            if not rest:
                raise InputError(
                    f"{path.name}, row {number}, has no tab. Each row of a GMT file has a set's "
                    "name, a description and the genes, with tabs between them."
                )
            sets.setdefault(name, []).extend(filter(None, rest[1:]))
    return sets


def incidence(sets: dict[str, list[str]], nodes: xr.Dataset) -> sparse.csr_array:
    """Sets x nodes: 1 where the set lists the node's name or symbol, in any letter case."""
    listed = pd.Series(list(sets.values()), dtype=object).explode().dropna()
    keys = listed.map({name: name_key(name) for name in listed.unique()})
    hits = keys.reset_index(name="key").merge(_keys_of(nodes).reset_index(name="place"))
    if hits.empty:
        raise InputError(
            f"None of the genes of the {len(sets):,} gene sets ({examples(listed)}) is among the "
            f"analysed nodes ({examples(nodes.indexes['node'])}). Use the same species and kind "
            "of identifier in both."
        )
    rows, columns = hits[["index", "place"]].drop_duplicates().to_numpy().T
    shape = len(sets), nodes.sizes["node"]
    return sparse.csr_array((np.ones(len(rows), int), (rows, columns)), shape)


def counterparts(nodes: xr.Dataset, among: xr.Dataset) -> np.ndarray:
    """The place of each node `among` others, or -1: by its name, or else by a unique symbol."""
    places = among.indexes["node"].get_indexer(nodes.indexes["node"])
    ours, theirs = (
        keys[~keys.index.duplicated(keep=False)] for keys in map(_keys_of, (nodes, among))
    )
    pairs = pd.concat([ours, theirs], axis=1, join="inner", keys=["ours", "theirs"])
    pairs = pairs[(places[pairs["ours"]] < 0) & ~pairs["theirs"].isin(places)]
    pairs = pairs.drop_duplicates("ours").drop_duplicates("theirs")
    places[pairs["ours"]] = pairs["theirs"]
    return places


def _keys_of(nodes: xr.Dataset) -> pd.Series:
    """The places of the nodes, indexed by each spelling that stands for them."""
    columns = [nodes[name].to_numpy() for name in ("node", "symbol") if name in nodes]
    pairs = dict.fromkeys(
        (name_key(name), place) for names in columns for place, name in enumerate(names) if name
    )
    return pd.DataFrame(list(pairs), columns=["key", "place"]).set_index("key")["place"]
