"""`daskgraph.plot`: figures of a result. Each takes matplotlib Axes as `ax`, and returns them."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.wording import nouns_of
from daskgraph.errors import InputError
from daskgraph.listing import amount
from daskgraph.options import check_whole
from daskgraph.result.masks import unbroadcast
from daskgraph.result.schema import require
from daskgraph.stats.significance import FDR
from daskgraph.views import canvas
from daskgraph.views.edges import Choice, edge_table
from daskgraph.views.entries import Entries
from daskgraph.views.explanation import explain, place_of
from daskgraph.views.graphs import graph_of
from daskgraph.views.heatmap import associations
from daskgraph.views.layout import COLOURS, NEGATIVE, Layouts, colours_of, edges_within
from daskgraph.views.samples import sample_table

__all__ = [
    "associations",
    "edge",
    "matrix",
    "neighborhood",
    "network",
    "sample_weights",
    "spectrum",
]

PIXELS = 400
MOST_NAMES = 40


def matrix(
    net: xr.Dataset,
    *,
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
    ax: Any = None,
) -> Any:
    """The signed scores of `edges`, ordered by module and, within one, hubs first.

    Past 400 nodes, a pixel shows the strongest of its pairs.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    fdr, top, refined : optional
        As for `edges`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> ax = dg.plot.matrix(net)
    """
    require(net, "covariance")
    ax, graph = (
        canvas.axes(ax, 7, 6),
        graph_of(net, Choice(fdr, top, refined or "score" not in net)),
    )
    nodes = graph.nodes.reset_index().query("status == 'ok'")
    modules = nodes.get("module", pd.Series(0, nodes.index))
    nodes = nodes.iloc[np.lexsort((-nodes["hub_strength"], modules, modules < 0))]
    size = min(len(nodes), PIXELS)
    pixel = np.zeros(len(graph.nodes), int)
    pixel[nodes.index] = np.arange(len(nodes)) * size // len(nodes)
    ends = np.sort(pixel[graph.ends])
    strongest = np.unique(ends @ [size, 1], return_index=True)[1]
    values = (graph.edges["score"] * graph.edges["sign"]).to_numpy()[strongest]
    image, (rows, columns) = np.zeros((size, size)), ends[strongest].T
    image[rows, columns] = image[columns, rows] = values
    reach = np.sort(abs(values))[-min(size, len(values))] if len(values) else 1
    extent = (0, len(nodes), len(nodes), 0)
    drawn = ax.imshow(image, "RdBu", vmin=-reach, vmax=reach, extent=extent, interpolation="none")
    ax.figure.colorbar(drawn, ax=ax, shrink=0.6, extend="both", label="score, with the edge's sign")

    sizes, noun = modules[modules >= 0].value_counts().sort_index(), nouns_of(net).node
    starts, large = sizes.cumsum() - sizes, sizes > len(nodes) / 30
    for start, width in zip(starts, sizes, strict=True):
        ax.plot(*start + width * np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]), color="0.3", lw=0.5)
    if len(nodes) <= MOST_NAMES:
        canvas.ticks(ax, np.arange(len(nodes)) + 0.5, nodes["node"])
    elif "module" in nodes:
        canvas.ticks(ax, (starts + sizes / 2)[large], sizes.index[large])
    order = "by module" if "module" in nodes else "hubs first"
    return canvas.titled(ax, f"{amount(len(nodes), noun)}, {order}")


def network(
    net: xr.Dataset,
    *,
    module: int | None = None,
    most: int = 500,
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
    ax: Any = None,
) -> Any:
    """Draw the graph, with negative edges in red.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    module : int, optional
        Draw only this one.
    most : int
        How many nodes to draw, from the hubs outwards.
    fdr, top, refined : optional
        As for `nodes`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> ax = dg.plot.network(net, module=0)
    """
    check_whole("most", most, 2)
    choice = Choice(fdr, top, refined).or_sparse(net)
    if module is not None:
        require(net, "weight")
    ax, graph = canvas.axes(ax, 9, 6.5), graph_of(net, choice)
    layouts = Layouts(graph)
    if module is not None and module not in layouts.modules:
        last = graph.nodes["module"].max()
        known = f"The modules are 0 to {last}." if last >= 0 else "This result has no modules."
        raise InputError(f"Module {module!r} has none of these edges. {known}")
    drawing = (
        layouts.overview(most) if module is None else layouts.of(layouts.modules[module], most)
    )
    which, ends = edges_within(graph, drawing)
    shown, groups = graph.nodes.iloc[drawing.nodes], layouts.group[drawing.nodes]
    crowding = np.sqrt(max(len(shown), 60) / 60)
    canvas.lines(ax, drawing.positions[ends], graph.edges["sign"].iloc[which], 1.3 / crowding**0.5)
    areas = (25 + 130 * shown["hub_strength"]) / crowding
    canvas.dots(ax, drawing.positions, colours_of(groups), areas)
    first = np.argsort(-shown["hub_strength"].to_numpy(), kind="stable")[:MOST_NAMES]
    canvas.labels(ax, drawing.positions[first], shown.index[first])
    whole = len(graph.nodes) if module is None else (graph.nodes["module"] == module).sum()
    where = "" if module is None else f" in module {module}"
    part = f"{len(shown):,} of " if len(shown) < whole else ""
    title = f"{part}{amount(whole, nouns_of(net).node)}{where}, with {choice}"
    return canvas.titled(ax, title if len(which) else f"Nothing to draw: none of {choice}")


def neighborhood(net: xr.Dataset, node: str, *, top: int = 15, ax: Any = None) -> Any:
    """A node's best pairs, clockwise from the best. Dashed ones are not significant.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    node : str
        Its name.
    top : int
        How many pairs.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data)
    >>> ax = dg.plot.neighborhood(net, "G1", top=5)
    """
    require(net, "covariance")
    net = unbroadcast(net)
    name, choice = net.indexes["node"][place_of(net, node)], Choice(None, top, "score" not in net)
    ways = ("node", "neighbor") if net.attrs.get("directed") else ("node",)
    rows = [edge_table(net.sel({way: [name]}), choice) for way in ways if name in net.indexes[way]]
    edges = pd.concat([table.astype({"source": object, "target": object}) for table in rows])
    edges = edges.assign(other=edges["source"].where(edges["source"] != name, edges["target"]))
    edges = edges.sort_values("score", ascending=False).drop_duplicates("other").head(top)

    ax = canvas.axes(ax, 6.5, 6)
    around = 1j * np.exp(-2j * np.pi * np.arange(len(edges)) / max(len(edges), 1))
    weak = ~(edges["q_value"] <= FDR) if edges.get("q_value", pd.Series()).notna().any() else False
    styles = np.where(np.broadcast_to(weak, len(edges)), "--", "-").tolist()
    widths = 0.6 + 3.4 * edges["score"] / edges["score"].max()
    canvas.lines(ax, np.outer(around, [0, 1]), edges["sign"], widths, styles)
    names, points = [name, *edges["other"]], np.append(0, around)
    groups = np.zeros(len(names), int)
    if "component" in net:
        groups = net["component"].to_series().reindex(names, fill_value=-1).to_numpy()
    canvas.dots(ax, points, colours_of(groups), [420] + [170] * len(edges))
    canvas.spokes(ax, points, names)
    dashed = f"\nDashed: not significant at a false discovery rate of {FDR}" if np.any(weak) else ""
    return canvas.titled(ax, f"The {amount(len(edges), 'best pair')} of {name}{dashed}")


def spectrum(net: xr.Dataset, *, count: int | None = None, ax: Any = None) -> Any:
    """The lowest eigenvalues of the refined graph's Laplacian. Each module gives a zero.

    Parameters
    ----------
    net : xarray.Dataset
        A refined result.
    count : int, optional
        How many; by default some more than the modules.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> ax = dg.plot.spectrum(net)
    """
    require(net, "weight")
    net = unbroadcast(net)
    values, modules = net["spectrum"].to_numpy(), int(net["component"].max()) + 1
    count = max(50, 3 * modules) if count is None else count
    check_whole("count", count, 1)
    ax, known = canvas.axes(ax, 7, 4), np.sort(values[np.isfinite(values)])
    zero = np.arange(len(known))[:count] < modules
    ax.scatter(1 + np.arange(len(zero)), known[:count], 16, np.where(zero, COLOURS[1], COLOURS[0]))
    ax.set(xlabel="rank", ylabel="eigenvalue")
    unknown = len(values) - len(known)
    note = f"\n{unknown:,} eigenvalues of large modules were not computed" if unknown else ""
    return canvas.titled(ax, f"Laplacian spectrum: {amount(modules, 'module')}{note}")


def sample_weights(net: xr.Dataset, *, ax: Any = None) -> Any:
    """How far each sample was trusted, with the names of those that were not.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = dg.plot.sample_weights(dg.learn(dg.simulate(outliers=0.05).data))
    """
    table, ax, noun = sample_table(net), canvas.axes(ax, 8, 3.5), nouns_of(net).sample
    weights = table["weight"].to_numpy()
    low = np.flatnonzero(weights < 1)
    low = low[np.argsort(weights[low], kind="stable")]
    ax.vlines(low, weights[low], 1, NEGATIVE, lw=0.6, alpha=0.5)
    for some, colour in ((np.flatnonzero(weights >= 1), COLOURS[0]), (low, NEGATIVE)):
        ax.scatter(some, weights[some], 12, colour)
    ax.set(xlabel=f"{noun}s, in the input's order", ylabel="weight", ylim=(-0.45, 1.1))
    ax.set_yticks([0, 0.5, 1])
    canvas.labels(ax, low + 1j * weights[low], table.index[low], hanging=True)
    return canvas.titled(ax, f"{len(low):,} of {amount(len(weights), noun)} down-weighted")


def edge(net: xr.Dataset, source: str, target: str, *, ax: Any = None) -> Any:
    """Why two nodes are linked, or not: what the other nodes leave unexplained in each.

    Outliers, which the robust fit discounts, are marked and named.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    source, target : str
        The nodes' names.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data)
    >>> ax = dg.plot.edge(net, "G1", "G2")
    """
    require(net, "score")
    residuals, outlying, given, as_learned = explain(net := unbroadcast(net), source, target)
    ax, (x, y), nouns = canvas.axes(ax, 6.5, 6), residuals.to_numpy().T, nouns_of(net)
    ax.scatter(x[~outlying], y[~outlying], 14, COLOURS[0], alpha=0.6, linewidths=0)
    ax.scatter(x[outlying], y[outlying], 30, NEGATIVE, marker="x")
    canvas.labels(ax, (x + 1j * y)[outlying], residuals.index[outlying])
    a, b = residuals.columns
    ax.set_xlabel(f"residual of {a}", parse_math=False)
    ax.set_ylabel(f"residual of {b}", parse_math=False)
    rest = f"a prediction from all other {nouns.node}s"
    lines = [
        f"{a} and {b}: {_verdict(net, a, b)}",
        textwrap.fill(f"Given {', '.join(given)} and {rest}" if given else f"Given {rest}", 70),
    ]
    if not as_learned:
        lines.append("Fitted for this plot, as the default method fits a pair")
    if outlying.any():
        lines.append(f"Crosses: {amount(outlying.sum(), 'outlier')}")
    if dropped := net.sizes["sample"] - len(x):
        lines.append(f"Not shown: {amount(dropped, f'distrusted {nouns.sample}')}")
    return canvas.titled(ax, "\n".join(lines))


def _verdict(net: xr.Dataset, a: str, b: str) -> str:
    a, b = (a, b) if b in net.indexes["neighbor"] else (b, a)
    if b not in net.indexes["neighbor"]:
        return "not tested, since neither is a regulator"
    where = net.indexes["node"].get_indexer([a]), net.indexes["neighbor"].get_indexer([b])
    entries = Entries(net)
    estimate, q = (entries.at(name, *where)[0] for name in ("partial_correlation", "q_value"))
    if np.isnan(estimate):
        return "not tested"
    return f"partial correlation {estimate:+.2f}" + ("" if np.isnan(q) else f", q = {q:.2g}")
