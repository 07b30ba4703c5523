"""What the report says of a result."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.gene_sets import GeneSets
from daskgraph.data.wording import Nouns, nouns_of
from daskgraph.listing import amount
from daskgraph.result.masks import unbroadcast
from daskgraph.stats.significance import FDR
from daskgraph.views.edges import Choice, has_p_values
from daskgraph.views.graphs import Graph, graph_of
from daskgraph.views.layout import COLOURS, GREY, NEGATIVE, POSITIVE, Layouts
from daskgraph.views.nodes import node_table
from daskgraph.views.report.columns import columns_of, points_of
from daskgraph.views.report.modules import associations, enrichments, modules_of
from daskgraph.views.report.samples import samples_of

MOST_EDGES = 120_000
"""About 5 MB."""
MOST_DRAWN, MOST_IN_MODULE, MOST_MODULES = 600, 150, 60
"""Past these, a picture is too crowded to read. The tables hold the rest."""
ESTIMATES = ("partial_correlation", "q_value", "weight", "stability")
DIFFERENCES = ("difference", "estimate_a", "estimate_b")
PALETTE = {
    "modules": COLOURS[:8],
    "other": COLOURS[-1],
    "grey": GREY,
    "positive": POSITIVE,
    "negative": NEGATIVE,
}


def contents_of(
    net: xr.Dataset, asked: Choice, gene_sets: GeneSets | None, traits: Any
) -> dict[str, Any]:
    """The template's variables. Unless edges were `asked` for, it lists significant ones too."""
    choice = asked.or_sparse(net)
    net = unbroadcast(net)
    study = {"enrichments": enrichments(net, gene_sets), "associations": associations(net, traits)}
    graph = chosen = graph_of(net, choice, hubs=False)
    significant = None
    if has_p_values(net):
        significant = graph if choice == Choice(FDR) else graph_of(net, Choice(FDR), hubs=False)
        graph = _joined(graph, significant) if asked == Choice() else graph
    graph = graph._replace(nodes=node_table(net, chosen.edges))
    count = None if significant is None else len(significant.edges)
    contents: dict[str, Any] = page_of(net, graph, nouns_of(net)) | {
        "significant": count,
        "scope": scope_of(choice, len(chosen.edges), graph),
        "notices": _notices(net, count, len(graph.edges)),
    }
    size = "Larger: closer to its module" if contents["data"]["modules"] else "Larger: more links"
    contents["data"] |= study
    contents["data"]["key"] = {"positive": "Positive", "negative": "Negative", "size": size}
    return contents


def _joined(graph: Graph, more: Graph) -> Graph:
    """The edges of both, best first."""
    if not len(more.edges) or not len(graph.edges):
        return graph if len(graph.edges) else graph._replace(edges=more.edges, ends=more.ends)
    edges, ends = pd.concat([graph.edges, more.edges]), np.vstack([graph.ends, more.ends])
    once = np.sort(np.unique(ends, return_index=True, axis=0)[1])
    order = once[np.argsort(-edges["score"].to_numpy()[once], kind="stable")]
    return graph._replace(edges=edges.iloc[order], ends=ends[order])


def scope_of(choice: Choice, chosen: int, graph: Graph) -> str:
    """Which edges the page holds, and so counts."""
    listed = len(graph.edges)
    more = f", and {amount(listed - chosen, 'significant one')} outside it" * (listed > chosen)
    cut = f" It holds and counts the best {MOST_EDGES:,} of {listed:,}; export writes them all."
    direction = "" if graph.directed else " They have no direction."
    return f"This page shows {choice}{more}.{cut * (listed > MOST_EDGES)}{direction}"


def _notices(net: xr.Dataset, significant: int | None, listed: int) -> list[str]:
    notices = []
    if significant == 0:
        anyway = "To see the best-ranked pairs anyway, write the report with top."
        advice = "The edges below may all be chance." if listed else anyway
        notices.append(f"No edge passes a false discovery rate of {FDR}. {advice}")
    if not net.attrs.get("refinement", {}).get("converged", True):
        notices.append(
            "The refinement stopped at its cap of steps, so its weights are approximate."
        )
    if "component" in net and (net["component"] < 0).all():
        notices.append("The refinement found no module.")
    return notices


def page_of(net: xr.Dataset, graph: Graph, nouns: Nouns) -> dict[str, Any]:
    """The variables that a network's page and a comparison's share."""
    graph = graph._replace(edges=graph.edges[:MOST_EDGES], ends=graph.ends[:MOST_EDGES])
    status = graph.nodes["status"]
    samples, least_trusted = samples_of(net) if "sample_weight" in net else ({}, pd.DataFrame())
    edges = graph.edges.filter(ESTIMATES + DIFFERENCES)
    edges = edges.dropna(axis=1, how="all") if len(edges) else edges
    edges[["score", "sign"]] = graph.edges[["score", "sign"]]
    edges[["source", "target"]] = graph.ends
    layouts = Layouts(graph)
    return {
        "nouns": nouns,
        "nodes": len(status),
        "regulators": net.sizes["neighbor"] if graph.directed else None,
        "samples": samples,
        "groups": {},
        "set_aside": status[status != "ok"].value_counts().to_dict(),
        "repaired": int(net["repaired"].sum()) if "repaired" in net else None,
        "refinement": net.attrs.get("refinement", {}),
        "notes": net.attrs.get("notes", []),
        "record": _record(net.attrs),
        "data": {
            "nodes": columns_of(_nodes(graph.nodes)),
            "edges": columns_of(edges),
            "modules": modules_of(net, list(layouts.modules)),
            "samples": columns_of(least_trusted),
            "drawings": _drawings(layouts),
            "heading": "Whole network",
            "noun": nouns.node,
            "sample": nouns.sample,
            "fdr": FDR,
            "colours": PALETTE,
        },
    }


def _nodes(nodes: pd.DataFrame) -> pd.DataFrame:
    """`status` is empty for a node that was analysed, and `module` missing for one in none."""
    table = nodes.drop(columns="degree").reset_index(names="name").replace({"status": {"ok": ""}})
    if "module" in table:
        table["module"] = table["module"].astype("Int64").mask(table["module"] < 0)
    return table.dropna(axis=1, how="all")


def _drawings(layouts: Layouts) -> dict[str, Any]:
    """With modules to give the overview, the whole graph is drawn only if all of it fits."""
    modules = {k: layouts.of(members, MOST_IN_MODULE) for k, members in layouts.modules.items()}
    drawings: dict[str, Any] = {"modules": {k: points_of(x) for k, x in modules.items()}}
    if len(modules) > 1:
        drawings["overview"] = points_of(layouts.of_modules(MOST_MODULES))
    if len(modules) < 2 or 0 < len(layouts.linked) <= MOST_DRAWN:
        drawings["whole"] = points_of(layouts.overview(MOST_DRAWN))
    return drawings


def _record(attributes: dict[str, Any]) -> dict[str, dict[str, str]]:
    """How the result was made, under headings."""
    parts = {
        "Options": attributes.get("options", {}),
        "Chosen from the data": attributes.get("chosen", {}),
        "Refinement": attributes.get("refinement", {}),
        "Versions": attributes.get("versions", {}),
        "Fingerprints": {
            "input": attributes.get("fingerprint"),
            "covariates": attributes.get("covariates"),
        },
    }
    return {
        heading: {name: _spelled(value) for name, value in part.items() if value is not None}
        for heading, part in parts.items()
        if any(value is not None for value in part.values())
    }


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelled, value[:10])) + (", ..." if len(value) > 10 else "")
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
