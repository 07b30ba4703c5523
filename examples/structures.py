"""The recovery experiments of Kumar, Ying, Cardoso and Palomar, on graphs of 64 nodes.

    python examples/structures.py --plot structures.png

Prints the F-score of the edges at 10 and 100 samples a node, and draws each true weight matrix
above the one that was recovered. The plot needs matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import daskgraph as dg

NODES = 64
EXPERIMENTS = {  # What to simulate, what to ask of `refine`, and the least weight that is an edge.
    "4 components": ({"graph": "random", "modules": 4, "weights": (0, 1)}, {"components": 4}, 0.05),
    "grid": ({"graph": "grid"}, {"components": 1}, 0.05),
    "modular": ({"graph": "random", "modules": 4, "leak": 0.01}, {"components": 1}, 0.05),
    "bipartite": (
        {"graph": "bipartite", "density": 0.6, "weights": (1, 3)},
        {"bipartite": True},
        0.1,
    ),
}
AUTHORS = {10: [0.714, 0.850, 0.748, 0.709], 100: [0.914, 0.941, 0.841, 0.919]}


def recover(name: str, ratio: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The true weights and the recovered ones."""
    structure, request, _ = EXPERIMENTS[name]
    data, edges = dg.simulate(
        "laplacian", nodes=NODES, samples=ratio * NODES, seed=seed, **structure
    )
    truth = np.zeros((NODES, NODES))
    truth[*(data.columns.get_indexer(edges[end]) for end in ("source", "target"))] = edges["weight"]
    net = dg.refine(data.cov(), samples=len(data), signed=False, **request)
    return truth + truth.T, net["weight"].to_numpy()


def f_score(name: str, ratio: int, seed: int) -> float:
    true, found = (weights > EXPERIMENTS[name][2] for weights in recover(name, ratio, seed))
    return 2 * (true & found).sum() / (true.sum() + found.sum())


def table(draws: int) -> pd.DataFrame:
    columns = {}
    for ratio, theirs in AUTHORS.items():
        ours = [np.mean([f_score(name, ratio, k) for k in range(draws)]) for name in EXPERIMENTS]
        columns |= {(f"T = {ratio} p", "daskgraph"): ours, (f"T = {ratio} p", "authors"): theirs}
    return pd.DataFrame(columns, list(EXPERIMENTS))


def plot(path: Path) -> None:
    figure = Figure(figsize=(9, 4.7), layout="constrained")
    grid = figure.subplots(2, len(EXPERIMENTS), subplot_kw={"xticks": [], "yticks": []})
    for column, name in zip(grid.T, EXPERIMENTS, strict=True):
        matrices = recover(name, 100, 0)
        for axes, weights in zip(column, matrices, strict=True):
            axes.imshow(weights, cmap="Blues", vmax=matrices[0].max())
        column[0].set_title(name.capitalize())
    grid[0, 0].set_ylabel("True")
    grid[1, 0].set_ylabel("Recovered, T = 100 p")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("structures.png"))
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    print(table(args.draws).round(3))
    plot(args.plot)


if __name__ == "__main__":
    main()
