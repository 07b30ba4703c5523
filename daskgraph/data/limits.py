"""What each method can take."""

import xarray as xr

from daskgraph.data.selection import Selection
from daskgraph.errors import InputError
from daskgraph.options import LearnOptions
from daskgraph.stats.conditioning import pair_count

LEAST_SAMPLES = 10
LEAST_LEFT = 6
"""Samples less the covariates' columns: 12 samples may have a sex and five batches."""
MOST_NODES = {"classical": 3000, "glasso": 1000}
MOST_PAIRS = {"exhaustive": 5_000_000, "published": 2_500_000}
"""Either is under an hour of one core at 1,000 samples."""


def check_size(data: xr.Dataset, covariates: int = 0) -> None:
    """Each column of `covariates` takes the place of a sample."""
    samples, nodes = data.sizes["sample"], data.sizes["node"]
    if samples < LEAST_SAMPLES or nodes < 2:
        raise InputError(
            f"The data has {samples:,} samples and {nodes:,} nodes; a network needs at least "
            f"{LEAST_SAMPLES} and 2. If they are the wrong way round, set nodes_in (--nodes-in)."
        )
    if samples - covariates < LEAST_LEFT:
        raise InputError(
            f"The covariates take {covariates:,} columns, and {samples:,} samples allow "
            f"{samples - LEAST_LEFT:,}. Merge levels, or give fewer."
        )


def check_feasible(data: xr.Dataset, selection: Selection, options: LearnOptions) -> None:
    """Refuse what the method cannot do, before any work starts."""
    nodes, samples, method = len(selection.order), data.sizes["sample"], options.method
    remedy = "Use the default method, or fewer nodes (most_variable, --most-variable)."
    if method == "classical" and nodes + selection.adjusted >= samples:
        raise InputError(
            f"classical needs more samples than nodes and covariates, and has {samples:,} for "
            f"{nodes + selection.adjusted:,}. {remedy}"
        )
    if method == "classical" and (gaps := int(data["gaps"][selection.order].sum())):
        raise InputError(
            f"classical takes no missing values, and {gaps:,} are. Use the default method."
        )
    if nodes > MOST_NODES.get(method, nodes):
        raise InputError(
            f"{method} takes up to {MOST_NODES[method]:,} nodes, not {nodes:,}. {remedy}"
        )
    count = pair_count(nodes, selection.neighbors)
    if count > MOST_PAIRS.get(method, count):
        raise InputError(
            f"{method} takes up to {MOST_PAIRS[method]:,} pairs, not {count:,}. {remedy}"
        )
    if options.features and options.features >= samples:
        raise InputError(
            f"features is {options.features}; give fewer than the {samples:,} samples."
        )
