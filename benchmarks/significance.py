"""Do the q-values hold, and what do they find beside R's GeneNet?

python benchmarks/significance.py [--real TABLE ...] [--rscript PATH] [--quick]
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import daskgraph as dg

FDR = 0.05
SIZES = ((200, 200), (2000, 300))
"""Nodes and samples."""
LARGE = (2200, 2400)
NOISES = ("Gaussian", "heavy tails", "outliers")
GRAPHS = ("forest", "hubs", "random")
GENENET = """
library(GeneNet)
paths <- commandArgs(TRUE)
x <- as.matrix(read.csv(paths[1]))
tests <- network.test.edges(ggm.estimate.pcor(x, verbose = FALSE), plot = FALSE, verbose = FALSE)
write.csv(tests[tests$qval <= as.numeric(paths[3]), c("node1", "node2")] - 1, paths[2])
"""

Pairs = set[frozenset[int]]


def precision_of(graph: str, nodes: int, rng: np.random.Generator) -> np.ndarray:
    """A sparse precision matrix.

    forest: random trees of 25 nodes, each child correlated 0.3 to 0.7 with its parent.
    hubs: the paper's linear model, on Barabási-Albert trees of 25 nodes.
    random: as many edges as nodes, anywhere, with a dominant diagonal, as GeneNet simulates.
    """
    child = np.flatnonzero(np.arange(nodes) % 25)
    signs = rng.choice([-1, 1], len(child))
    matrix = np.zeros((nodes, nodes))
    if graph == "forest":
        slope = rng.uniform(0.3, 0.7, len(child)) * signs
        matrix[child, child - rng.integers(1, child % 25 + 1)] = -slope
        matrix += np.eye(nodes)
        matrix[child] /= np.sqrt(1 - slope**2)[:, None]
        return matrix.T @ matrix
    if graph == "hubs":
        truth = dg.simulate(nodes=nodes, modules=nodes // 25, seed=int(rng.integers(1e9))).truth
        ends = [truth[end].str[1:].astype(int) - 1 for end in ("source", "target")]
        matrix[tuple(ends)] = rng.uniform(0.4, 0.8, len(child)) * signs
        matrix += matrix.T
        for start in range(0, nodes, 25):
            tree = matrix[start : start + 25, start : start + 25]
            tree += (0.2 - np.linalg.eigvalsh(tree)[0]) * np.eye(25)
        return matrix
    matrix[tuple(rng.integers(nodes, size=(2, nodes)))] = rng.uniform(-1, 1, nodes)
    matrix = np.triu(matrix + matrix.T, 1)
    matrix += matrix.T
    return matrix + np.diag(abs(matrix).sum(1) + 0.1)


def draw(
    graph: str | None, noise: str, nodes: int, samples: int, seed: int
) -> tuple[np.ndarray, Pairs]:
    """Samples x nodes, and the true pairs. Without a graph, pure noise.

    Heavy tails are Student's t with 3 degrees of freedom: each value's own in pure noise, and the
    multivariate t, which keeps the partial correlations, on a graph.
    """
    rng = np.random.default_rng([seed, nodes])
    values, true = rng.normal(size=(samples, nodes)), set()
    if graph:
        precision = precision_of(graph, nodes, rng)
        values = np.linalg.solve(np.linalg.cholesky(precision).T, values.T).T
        values /= values.std(0)
        true = set(map(frozenset, np.argwhere(np.triu(precision, 1)).tolist()))
    if noise in ("heavy tails", "shared heavy tails"):
        shared = graph or noise == "shared heavy tails"
        values /= np.sqrt(rng.chisquare(3, (samples, 1 if shared else nodes)) / 3)
    if noise == "outliers":
        bad = rng.choice(samples, samples // 10, replace=False)
        values[bad] = rng.normal(0, 30**0.5, (len(bad), nodes))
    return values, true


def stars(targets: list[int], seed: int) -> tuple[np.ndarray, Pairs]:
    """150 samples of hubs with so many targets each, at r = 0.6 of either sign, and 50 others."""
    rng = np.random.default_rng(seed)
    hubs = np.repeat(np.arange(len(targets)), targets)
    values, children = (
        rng.normal(size=(150, len(targets) + len(hubs) + 50)),
        len(targets) + np.arange(len(hubs)),
    )
    values[:, children] = 0.8 * values[:, children] + values[:, hubs] * rng.choice(
        [-0.6, 0.6], len(hubs)
    )
    return values, set(map(frozenset, zip(hubs.tolist(), children.tolist(), strict=True)))


def depth_alone(seed: int) -> np.ndarray:
    """Poisson counts from rare to deep, in libraries that differ tenfold."""
    rng = np.random.default_rng(seed)
    return rng.poisson(10 ** (rng.uniform(0, 1, (500, 1)) + rng.uniform(-2, 3, 400)))


def sparse_noise(seed: int) -> np.ndarray:
    """Independent genes at depths that differ about tenfold, with about 80% zeros."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(0, 0.6, (1000, 1)) + rng.normal(-2.2, 1.2, 300)
    return rng.poisson(np.exp(levels) * rng.gamma(2, 0.5, levels.shape))


def shuffled(table: pd.DataFrame, seed: int) -> np.ndarray:
    """Up to 1,000 of a real table's genes, each shuffled on its own."""
    rng = np.random.default_rng(seed)
    return rng.permuted(rng.permutation(table.to_numpy(), axis=1)[:, :1000], axis=0)


def planted_counts(seed: int, nodes: int = 200) -> tuple[np.ndarray, Pairs]:
    counts, truth = dg.simulate("counts", nodes=nodes, samples=5000, modules=nodes // 25, seed=seed)
    ends = [counts.columns.get_indexer(truth[end]) for end in ("source", "target")]
    return counts.to_numpy(), set(map(frozenset, zip(*ends, strict=True)))


def ours(values: np.ndarray) -> Pairs:
    table = dg.edges(dg.learn(values), fdr=FDR)
    return set(map(frozenset, table[["source", "target"]].astype(int).to_numpy().tolist()))


def genenet(rscript: str, values: np.ndarray) -> Pairs:
    with tempfile.TemporaryDirectory() as folder:
        script, data, found = (Path(folder, name) for name in ("test.R", "data.csv", "found.csv"))
        script.write_text(GENENET)
        pd.DataFrame(values).to_csv(data, index=False)
        subprocess.run([rscript, script, data, found, str(FDR)], check=True, capture_output=True)
        return set(map(frozenset, pd.read_csv(found, index_col=0).to_numpy().tolist()))


def noise_runs(real: list[Path], runs: int) -> Iterator[dict]:
    settings: dict[str, Callable[[int], np.ndarray]] = {
        f"{noise}, {nodes} x {samples}": (
            lambda seed, case=(None, noise, nodes, samples): draw(*case, seed)[0]
        )
        for (nodes, samples), noise in product(SIZES, (*NOISES, "shared heavy tails"))
    }
    settings |= {"sparse counts": sparse_noise, "depth alone": depth_alone}
    for path in real:
        table = pd.read_csv(path, sep="\t", index_col=0)
        settings[f"{path.parent.name}, shuffled"] = partial(shuffled, table)
    for number, (setting, make) in enumerate(settings.items()):
        for run in range(runs):
            yield {"setting": setting, "any edge": bool(ours(make(1000 * number + run)))}


def planted_runs(rscript: str | None, seeds: int) -> Iterator[dict]:
    for (nodes, samples), graph, noise in product(SIZES, GRAPHS, NOISES):
        for seed in range(seeds if nodes < 1000 else -(-seeds // 4)):
            values, true = draw(graph, noise, nodes, samples, seed)
            row = {"setting": f"{nodes} x {samples}, {graph}, {noise}"} | tally(ours(values), true)
            if rscript and noise != "heavy tails" and (nodes < 1000 or seed == 0):
                row |= tally(genenet(rscript, values), true, "GeneNet ")
            yield row
    for targets, seed in product((10, 20, 40, 80), range(seeds)):
        values, true = stars([targets] * 3, seed)
        yield {"setting": f"3 hubs of {targets} targets"} | tally(ours(values), true)
    for seed in range(-(-seeds // 2)):
        counts, true = planted_counts(seed)
        called = ours(counts)
        yield {"setting": "200 x 5000, sparse counts"} | tally(called, true) | unrelated(called)


def large_runs() -> Iterator[dict]:
    """With too many nodes and samples for an exact spectrum."""
    cases = {
        "noise": draw(None, "Gaussian", *LARGE, 0),
        "forest": draw("forest", "Gaussian", *LARGE, 0),
        "hubs, outliers": draw("hubs", "outliers", *LARGE, 0),
        "sparse counts": planted_counts(0, LARGE[0]),
    }
    for setting, (values, true) in cases.items():
        called = ours(values)
        yield {"setting": setting, "edges": len(called)} | tally(called, true) | unrelated(called)


def unrelated(called: Pairs) -> dict[str, float]:
    """The share that joins two trees. Given a noisy count of a hub, its targets stay related."""
    return {"unrelated": sum(a // 25 != b // 25 for a, b in called) / max(len(called), 1)}


def tally(called: Pairs, true: Pairs, prefix: str = "") -> dict[str, float]:
    return {
        f"{prefix}false rate": len(called - true) / max(len(called), 1),
        f"{prefix}power": len(called & true) / max(len(true), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", nargs="*", type=Path, default=[], help="TSV, samples in rows")
    parser.add_argument("--rscript", help="an Rscript that has GeneNet")
    parser.add_argument("--quick", action="store_true", help="one run of each setting")
    args = parser.parse_args()
    noise = pd.DataFrame(noise_runs(args.real, 1 if args.quick else 10))
    print(noise.groupby("setting", sort=False)["any edge"].agg(["sum", "size"]))
    print(f"{noise['any edge'].sum()} of {len(noise)} runs on noise have an edge.\n", flush=True)
    planted = pd.DataFrame(planted_runs(args.rscript, 1 if args.quick else 8))
    print(planted.groupby("setting", sort=False).mean().round(3).to_string(), end="\n\n")
    print(pd.DataFrame(large_runs()).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
