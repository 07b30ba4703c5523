"""The matplotlib calls that the plots share. Names are never read as mathematics."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from daskgraph.errors import optional
from daskgraph.views.layout import NEGATIVE, POSITIVE

MOST_LABELS = 60
TEXT = {"fontsize": 8, "parse_math": False}


def axes(ax: Any, width: float, height: float) -> Any:
    if ax is None:
        pyplot = optional("matplotlib.pyplot", "Plotting")
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def titled(ax: Any, title: str) -> Any:
    ax.set_title(title, loc="left", fontsize=10, parse_math=False)
    return ax


def ticks(ax: Any, places: Any, names: Iterable[object]) -> None:
    names = [str(name) for name in names]
    ax.set_xticks(places, names, rotation=90 * (max(map(len, names), default=0) > 3), **TEXT)
    ax.set_yticks(places, names, **TEXT)


def lines(ax: Any, ends: np.ndarray, signs: Any, widths: Any, styles: Any = "-") -> None:
    """Edges between complex positions, on axes that show nothing else."""
    from matplotlib.collections import LineCollection

    segments: Any = np.stack([ends.real, ends.imag], -1)
    colours = np.where(np.asarray(signs) < 0, NEGATIVE, POSITIVE).tolist()
    ax.add_collection(
        LineCollection(segments, colors=colours, linewidths=widths, linestyles=styles or "-")
    )
    ax.set_aspect("equal", "datalim")
    ax.set_axis_off()


def dots(ax: Any, points: np.ndarray, colours: Any, areas: Any) -> None:
    ax.scatter(points.real, points.imag, areas, colours, edgecolors="white", lw=0.5, zorder=3)


def labels(ax: Any, points: np.ndarray, names: Iterable[str], hanging: bool = False) -> None:
    """Name the points in turn, passing over any whose name would cover an earlier one."""
    from matplotlib.patheffects import withStroke

    halo = withStroke(linewidth=2, foreground="white")
    style: dict[str, Any] = {"xytext": (0, 5), "ha": "center", "path_effects": [halo]}
    if hanging:
        style |= {"xytext": (0, -5), "rotation": 90, "va": "top"}
    ax.autoscale_view()
    ax.apply_aspect()
    taken: list[Any] = []
    for point, name in islice(zip(points, names, strict=True), MOST_LABELS):
        where = point.real, point.imag
        text = ax.annotate(name, where, textcoords="offset points", zorder=4, **style, **TEXT)
        box = text.get_window_extent()
        if box.count_overlaps(taken):
            text.remove()
        else:
            taken.append(box)


def spokes(ax: Any, points: np.ndarray, names: list[str]) -> None:
    """Name the centre of a wheel, and the points of its rim from outside."""
    plate = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.8"}
    ax.text(0, -0.13, names[0], ha="center", va="top", weight="bold", bbox=plate, **TEXT)
    for point, name in zip(1.1 * points[1:], names[1:], strict=True):
        side = "left" if point.real > 0.2 else "right" if point.real < -0.2 else "center"
        ax.text(point.real, point.imag, name, ha=side, va="center", **TEXT)
    ax.update_datalim([(-1.4, -1.15), (1.4, 1.15)])
    ax.autoscale_view()
