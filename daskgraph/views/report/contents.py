"""What the report says of a result."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.wording import nouns_of
from daskgraph.result.masks import unbroadcast
from daskgraph.result.summary import down_weighted
from daskgraph.stats.significance import FDR
from daskgraph.views.edges import Choice, has_p_values
from daskgraph.views.graphs import Graph, graph_of
from daskgraph.views.layout import COLOURS, GREY, NEGATIVE, POSITIVE, Drawing, Layouts

MOST_DRAWN = 1200
MOST_IN_MODULE = 150
MOST_EDGES = 120_000
"""About 5 MB."""
MOST_SAMPLES = 200
"""That are named for each reason. An atlas may have tens of thousands of poor cells."""
HUBS = 5
NUMBERS = {"score": 4, "partial_correlation": 2, "q_value": 2, "weight": 3}
"""The columns of the edge table, and their significant digits."""


def contents_of(net: xr.Dataset, asked: Choice) -> dict[str, Any]:
    """The template's variables. Unless edges were `asked` for, it lists significant ones too."""
    choice = asked.or_sparse(net)
    graph = graph_of(net := unbroadcast(net), choice)
    significant = None
    if has_p_values(net):
        significant = graph if choice == Choice(FDR) else graph_of(net, Choice(FDR), hubs=False)
    listed = _listed(graph, significant if asked == Choice() else None)
    graph = graph._replace(nodes=_labelled(graph.nodes))
    status = graph.nodes["status"]
    return {
        "nouns": nouns_of(net),
        "choice": choice,
        "fdr": FDR,
        "nodes": len(graph.nodes),
        "samples": net.sizes.get("sample"),
        "regulators": net.sizes["neighbor"] if graph.directed else None,
        "chosen": len(graph.edges),
        "listed": len(listed),
        "kept": min(len(listed), MOST_EDGES),
        "significant": None if significant is None else len(significant.edges),
        "down_weighted": down_weighted(net) if "sample_weight" in net else {},
        "most_samples": MOST_SAMPLES,
        "grey": int(((graph.nodes.get("module", 0) < 0) & (status == "ok")).sum()),
        "set_aside": {why: list(status.index[status == why]) for why in sorted({*status} - {"ok"})},
        "repaired": int(net["repaired"].sum()) if "repaired" in net else None,
        "modules": _modules(graph, significant),
        "hubs": _hubs(graph.nodes, 4 * HUBS),
        "refinement": net.attrs.get("refinement", {}),
        "notes": net.attrs.get("notes", []),
        "record": _record(net.attrs),
        "data": _data(graph, listed.head(MOST_EDGES)) | {"noun": nouns_of(net).node},
    }


def _labelled(nodes: pd.DataFrame) -> pd.DataFrame:
    """Indexed by "symbol (ID)" where there is a symbol, with each of the two as a column too."""
    ids = nodes.index.tolist()
    pairs = list(zip(nodes.get("symbol", ids), ids, strict=True))
    labels = [name if symbol in ("", name) else f"{symbol} ({name})" for symbol, name in pairs]
    return nodes.assign(id=ids, symbol=[symbol or name for symbol, name in pairs]).set_axis(labels)


def _listed(graph: Graph, more: Graph | None) -> pd.DataFrame:
    """The edges of both, best first, with places for ends. Those of `graph` are `drawn`."""
    tables = [
        part.edges.assign(source=part.ends[:, 0], target=part.ends[:, 1], drawn=part is graph)
        for part in (graph, more)
        if part is not None and (part is graph or len(part.edges))
    ]
    table = pd.concat([table for table in tables if len(table)] or tables)
    table = table.drop_duplicates(["source", "target"])
    return table.sort_values("score", ascending=False, kind="stable")


def _hubs(nodes: pd.DataFrame, count: int) -> list[str]:
    return list(nodes["hub_strength"][nodes["degree"] > 0].nlargest(count).index)


def _modules(graph: Graph, significant: Graph | None) -> list[dict[str, Any]]:
    if "module" not in graph.nodes:
        return []
    ends = graph.nodes["module"].to_numpy()[(significant or graph).ends]
    within = Counter(ends[ends[:, 0] == ends[:, 1], 0].tolist())
    return [
        {
            "number": number,
            "colour": COLOURS[number % len(COLOURS)],
            "size": len(members),
            "edges": within[number],
            "hubs": _hubs(members, HUBS),
        }
        for number, members in graph.nodes.groupby("module")
        if number >= 0
    ]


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


def _data(graph: Graph, edges: pd.DataFrame) -> dict[str, Any]:
    """What page.js reads, as columns."""
    layouts, nodes = Layouts(graph), graph.nodes
    return {
        "nodes": {
            "name": nodes.index.tolist(),
            **{k: nodes[k].tolist() for k in ("id", "symbol") if (nodes[k] != nodes.index).any()},
            "group": layouts.group.tolist(),
            "degree": nodes["degree"].tolist(),
            "hub": _rounded(nodes["hub_strength"], 2),
            "regulator": nodes["regulator"].astype(int).tolist() if graph.directed else None,
            "aside": {
                int(k): nodes["status"].iloc[k] for k in np.flatnonzero(nodes.status != "ok")
            },
        },
        "edges": {
            **{k: edges[k].astype(int).tolist() for k in ("source", "target", "sign", "drawn")},
            **{
                name: _rounded(edges[name], digits)
                for name, digits in NUMBERS.items()
                if name == "score" or (name in edges and edges[name].notna().any())
            },
        },
        "overview": _points(layouts.overview(MOST_DRAWN)),
        "modules": {k: _points(layouts.of(m, MOST_IN_MODULE)) for k, m in layouts.modules.items()},
        "modular": "module" in nodes,
        "fdr": FDR,
        "colours": {"groups": COLOURS, "grey": GREY, "positive": POSITIVE, "negative": NEGATIVE},
    }


def _points(drawing: Drawing) -> list[tuple[int, float, float]]:
    places = drawing.positions.round(2)
    return list(
        zip(drawing.nodes.tolist(), places.real.tolist(), places.imag.tolist(), strict=True)
    )


def _rounded(values: pd.Series, digits: int) -> list[float | None]:
    return [float(f"{x:.{digits}g}") if x == x else None for x in values.tolist()]
