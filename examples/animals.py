"""The animals graph of Kumar, Ying, Cardoso and Palomar: connected, and in five components.

    python examples/animals.py animals.tsv --plot animals.png

The table has an animal to a column and a yes-or-no feature to a row (Osherson et al. 1991). A third
is added to each variance, since the values are binary. The plot needs matplotlib.
"""

import argparse
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import daskgraph as dg


def draw(weights: pd.DataFrame, modules: pd.Series, axes: Axes) -> None:
    graph = nx.from_pandas_adjacency(weights / weights.max(axis=None))
    steps = pd.DataFrame(nx.floyd_warshall_numpy(graph, weight=None), graph, list(graph))
    places = nx.kamada_kawai_layout(graph, steps.replace(np.inf, 4).to_dict())
    widths = [4 * weight for *_, weight in graph.edges(data="weight")]
    colours = {"node_color": modules, "cmap": "Set2", "vmin": 0, "vmax": 8, "edge_color": "silver"}
    nx.draw_networkx(graph, places, ax=axes, width=widths, node_size=160, font_size=8, **colours)
    axes.set_axis_off()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--plot", type=Path, default=Path("animals.png"))
    args = parser.parse_args()
    features = pd.read_csv(args.table, sep="\t", index_col=0)
    covariance = features.cov() + np.eye(features.shape[1]) / 3
    nets = [
        dg.refine(covariance, components=k, signed=False, samples=len(features)) for k in (1, 5)
    ]
    modules = nets[1]["component"].to_pandas()
    for _, members in modules.groupby(modules):
        print(", ".join(members.index))
    figure = Figure(figsize=(11, 5), layout="constrained")
    for axes, net, title in zip(
        figure.subplots(1, 2), nets, ("Connected", "Five components"), strict=True
    ):
        draw(net["weight"].to_pandas(), modules, axes)
        axes.set_title(title)
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
