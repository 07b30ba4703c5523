"""What the report says of the edges that differ between two groups."""

from typing import Any

import pandas as pd
import xarray as xr

from daskgraph.data.wording import nouns_of
from daskgraph.stats.significance import FDR
from daskgraph.views.edges import Choice
from daskgraph.views.graphs import Graph
from daskgraph.views.nodes import node_table, places_of
from daskgraph.views.report.contents import page_of, scope_of


def comparison_of(
    groups: dict[str, xr.Dataset], differences: pd.DataFrame, asked: Choice, by_donor: bool
) -> dict[str, Any]:
    """The template's variables. `differences` is the whole table of `compare`."""
    (a, first), (b, second) = groups.items()
    choice = Choice(FDR) if asked == Choice() else asked
    edges = differences[differences["q_value"] <= (choice.fdr or 1)][: choice.top]
    edges = edges.astype(dict.fromkeys(("source", "target"), pd.CategoricalDtype(first["node"])))
    edges = edges.assign(score=abs(edges["difference"]), sign=1 - 2 * (edges["difference"] < 0))

    # Modules, samples and repairs belong to one group, and its own report has them.
    shared = first.drop_vars(["component", "sample_weight", "repaired"], errors="ignore")
    shared["status"] = first["status"].where(first["status"] != "ok", second["status"])
    shared.attrs = {k: x for k, x in first.attrs.items() if k not in ("chosen", "refinement")}
    directed = bool(first.attrs.get("directed"))
    graph = Graph(node_table(shared, edges), edges, places_of(shared, edges), directed)

    significant, nouns = int((differences["q_value"] <= FDR).sum()), nouns_of(first)
    units = "Donors" if by_donor else f"{nouns.sample.capitalize()}s"
    none = f"No edge differs at a false discovery rate of {FDR}. With top, the best are shown."
    page: dict[str, Any] = page_of(shared, graph, nouns) | {
        "significant": significant,
        "groups": {name: group.sizes["sample"] for name, group in groups.items()},
        "scope": f"{scope_of(choice, len(edges), graph)} The difference is the partial correlation "
        f"in {a} less that in {b}. {units} count as independent.",
        "notices": [] if significant else [none],
    }
    key = {
        "positive": f"Higher in {a}",
        "negative": f"Higher in {b}",
        "size": "Larger: more change",
    }
    page["data"] |= {"groups": [a, b], "heading": f"{a} against {b}", "key": key}
    return page
