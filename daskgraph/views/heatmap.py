"""The plot of modules against traits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from daskgraph.errors import InputError
from daskgraph.listing import amount
from daskgraph.options import check_whole
from daskgraph.stats.significance import FDR
from daskgraph.views import canvas

COLUMNS = ["module", "trait", "level", "effect", "q_value"]


def associations(
    table: pd.DataFrame,
    *,
    labels: Mapping[int, str] | pd.Series | None = None,
    most: int = 20,
    ax: Any = None,
) -> Any:
    """Modules against traits, as a heat map with the significant effects written in.

    Parameters
    ----------
    table : pandas.DataFrame
        What `associate` returned, or some of its rows.
    labels : pandas.Series or dict, optional
        Text for each module, such as the column `hubs` or `gene_set` of `modules`.
    most : int
        How many modules to show: those with the strongest effects.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> data = dg.simulate(nodes=30, modules=3).data
    >>> net = dg.refine(dg.learn(data), components=3)
    >>> table = dg.associate(net, data["G1"].rename("weight"))
    >>> ax = dg.plot.associations(table, labels=dg.modules(net)["hubs"])
    """
    check_whole("most", most, 1)
    if not isinstance(table, pd.DataFrame) or set(COLUMNS) - set(table) or table.empty:
        raise InputError("There is nothing to draw. Give rows of the table that `associate` gives.")
    cells = table.fillna({"level": ""}).set_index(COLUMNS[:3])
    effect, q = (cells[name].unstack(["trait", "level"]).sort_index(axis=1) for name in COLUMNS[3:])
    modules, effect = len(effect), effect.loc[abs(effect).max(axis=1).nlargest(most).index]
    effect = effect.iloc[np.argsort(abs(effect.fillna(0)).to_numpy().argmax(1), kind="stable")]
    named: dict[Any, str] = {} if labels is None else dict(labels.items())
    rows = [f"{named.get(module, 'module')}  {module}" for module in effect.index]
    width = 2.5 + 0.07 * max(map(len, rows)) + 0.45 * effect.shape[1]
    ax = canvas.axes(ax, max(width, 5.5), 2 + 0.25 * len(rows))
    drawn = ax.imshow(effect, "RdBu", vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(drawn, ax=ax, shrink=0.6, label="correlation with the module's profile")
    for row, column in np.argwhere(q.loc[effect.index].to_numpy() <= FDR):
        colour = "white" if abs(value := effect.iat[row, column]) > 0.6 else "black"
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, **canvas.TEXT)
    headings = [f"{trait}: {level}" if level else trait for trait, level in effect.columns]
    ax.set_xticks(range(len(headings)), headings, rotation=40, ha="right", **canvas.TEXT)
    ax.set_yticks(range(len(rows)), rows, **canvas.TEXT)
    part = f"{len(rows):,} of " if len(rows) < modules else ""
    return canvas.titled(ax, f"{part}{amount(modules, 'module')}\nNumbers: q up to {FDR}")
