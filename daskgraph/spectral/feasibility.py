"""Requests that no graph on so many nodes can meet, refused before any work."""

import math

from daskgraph.errors import InputError
from daskgraph.options import RefineOptions
from daskgraph.spectral import constraints, published

SLACK = 1.005
"""For numbers that were rounded."""


def most_components(nodes: int, regulators: int) -> int:
    return min(nodes // 2, regulators)


def check_request(options: RefineOptions, nodes: int, regulators: int) -> None:
    components = options.components or 1
    have = f"{nodes:,} nodes" + (f" and {regulators:,} regulators" if regulators < nodes else "")
    if components > (most := most_components(nodes, regulators)):
        raise InputError(
            f"components is {components:,}, but each needs two nodes, one of them a regulator if "
            f"there is a list, and there are {have}. Ask for up to {most:,}."
        )
    if options.spectrum and len(options.spectrum) != nodes:
        raise InputError(
            f"spectrum has {len(options.spectrum):,} values for {nodes:,} usable nodes. Give one "
            "for each, zeros included."
        )
    if options.degree and 2 * regulators < nodes:
        raise InputError(
            f"Every edge has a regulator at one end, so with {have} the degrees cannot be equal. "
            "Leave out degree, or learn without the list."
        )
    if options.degree and options.bipartite and nodes % 2:
        raise InputError(
            f"A regular bipartite graph has equal sides, so it cannot have {nodes:,} nodes. "
            "Leave out degree, or one node."
        )
    _check_eigenvalues(options, nodes, components)
    if options.solver == "published" and nodes > published.MOST_NODES:
        raise InputError(
            f"The published solver takes up to {published.MOST_NODES:,} nodes, not {nodes:,}. "
            "Use the default solver."
        )
    check_module(options, math.ceil(nodes / components))


def check_module(options: RefineOptions, nodes: int) -> None:
    if options.solver == "blocks" and options.constrained and nodes > constraints.MOST_NODES:
        raise InputError(
            f"degree, spectrum and bounds take modules of up to {constraints.MOST_NODES:,} nodes, "
            f"and one would have {nodes:,}. Ask for more components, or select fewer nodes."
        )


def _check_eigenvalues(options: RefineOptions, nodes: int, components: int) -> None:
    low, high = options.bounds or (0, math.inf)
    if options.spectrum:
        least, most = options.spectrum[components], options.spectrum[-1]
        if least * SLACK < low or most > high * SLACK:
            raise InputError(
                f"The spectrum runs from {least:g} to {most:g} after its zeros, which is outside "
                f"bounds ({low:g}, {high:g}). Leave out bounds."
            )
        low, high = least, most
    if not (degree := options.degree):
        return
    regular = f"In a graph on {nodes:,} nodes of degree {degree:g}"
    mean, remedy = degree * nodes / (nodes - components), "Change degree, or leave one out."
    if options.spectrum and not 1 / SLACK <= sum(options.spectrum) / (degree * nodes) <= SLACK:
        raise InputError(
            f"{regular} the eigenvalues sum to {degree * nodes:g}, and spectrum sums to "
            f"{sum(options.spectrum):g}. {remedy}"
        )
    if mean * SLACK < low or mean > high * SLACK:
        raise InputError(
            f"{regular} the eigenvalues after the zeros average {mean:g}, which is outside bounds "
            f"({low:g}, {high:g}). {remedy}"
        )
    too_high = options.spectrum and high > 2 * degree * SLACK
    if too_high or (options.bipartite and high * SLACK < 2 * degree):
        raise InputError(
            f"{regular} the largest eigenvalue is at most {2 * degree:g}, and just that if it is "
            f"bipartite, but {high:g} is asked for. {remedy}"
        )
