"""How well the modules of `refine` match known groups, and how it treats negative edges.

python benchmarks/structure_accuracy.py FOLDER
"""

import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, average_precision_score, f1_score

import daskgraph as dg

LABELLED = ("sp500", "su_tissues", "all_leukemia", "pbmc68k_reduced")
DRAWS = 3


def read(folder: Path, name: str, file: str = "expression.tsv.gz") -> pd.DataFrame:
    return pd.read_csv(folder / "data" / name / file, sep="\t", index_col=0, dtype={0: str})


def with_outliers(data: pd.DataFrame, axis: int, seed: int) -> pd.DataFrame:
    """A tenth of the rows (axis 0) or columns replaced by noise of 30 times the variance."""
    rng, values = np.random.default_rng(seed), data.to_numpy(float)
    noise = np.median(values, 0) + values.std(0) * rng.normal(0, 30**0.5, values.shape)
    hit = rng.permutation(values.shape[axis]) < 0.1 * values.shape[axis]
    return data.mask(
        np.broadcast_to(np.expand_dims(hit, 1 - axis), values.shape),
        abs(noise) if values.min() >= 0 else noise,
    )


def groups(folder: Path) -> None:
    print("set\tgroups\tadjusted Rand index\twith 10% outliers\tmodules if chosen")
    for name in LABELLED:
        data, labels = read(folder, name), read(folder, name, "labels.tsv")["label"]
        between = "samples" if labels.index.name == "sample" else "nodes"
        data = np.log(data).diff().iloc[1:] if name == "sp500" else data
        dirty = (with_outliers(data, int(between == "samples"), seed) for seed in range(DRAWS))
        nets = [dg.learn(table, between=between) for table in (data, *dirty)]
        found = (dg.refine(net, components=labels.nunique())["component"] for net in nets)
        indices = [f"{adjusted_rand_score(labels, m.sel(node=labels.index)):.3f}" for m in found]
        chosen = dg.refine(nets[0]).attrs["refinement"]["components"]
        print(name, labels.nunique(), indices[0], ", ".join(indices[1:]), chosen, sep="\t")


def recovery(modules: pd.Series, truth: pd.DataFrame) -> float:
    """Over regulators of five targets or more, the mean of the best Jaccard index with a module."""
    modules = modules[modules.index.isin([*truth.index, *truth["target"]])]
    shared = pd.crosstab(truth.index, modules[truth["target"]].to_numpy())
    targets, sizes = shared.sum(axis=1), modules.value_counts()[shared.columns]
    return (
        (shared / (np.add.outer(*map(np.array, (targets, sizes))) - shared))
        .max(axis=1)[targets >= 5]
        .mean()
    )


def regulons(folder: Path) -> None:
    print("\nE. coli modules\tregulon recovery\tk-means")
    data, truth = read(folder, "dream5_net3"), read(folder, "dream5_net3", "truth.tsv")
    net, scaled = dg.learn(data), ((data - data.mean()) / data.std()).T
    for components in (42, None):
        modules = dg.refine(net, components=components)["component"].to_pandas()
        means = KMeans(modules.nunique(), n_init=3, random_state=0).fit_predict(scaled)
        scores = (recovery(m, truth) for m in (modules, pd.Series(means, scaled.index)))
        print(modules.nunique(), *(f"{score:.3f}" for score in scores), sep="\t")


def large(folder: Path) -> None:
    covariance, truth = (
        np.loadtxt(folder / f"spectral_reference/large_{k}.csv", delimiter=",")
        for k in ("S", "true")
    )
    for signed in (False, True):
        weight = dg.refine(covariance, components=4, samples=6000, signed=signed)["weight"]
        score = f1_score((-truth > 0.05).ravel(), (weight.to_numpy() > 0.05).ravel())
        print(f"\nF-score on `large`, {signed = }: {score:.3f}", end="")


def repression(nodes: int, samples: int, seed: int) -> list[float]:
    """On a hub graph with 30% negative edges."""
    rng = np.random.default_rng(seed)
    truth = np.triu(nx.to_numpy_array(nx.barabasi_albert_graph(nodes, 1, seed=seed)))
    truth *= rng.uniform(0.4, 0.8, truth.shape) * rng.choice([1, -1], truth.shape, p=[0.7, 0.3])
    truth += truth.T
    covariance = np.linalg.inv(np.diag(abs(truth).sum(1) + 0.2) - truth)
    net = dg.learn(rng.multivariate_normal(np.zeros(nodes), covariance, samples))
    net, pairs = dg.refine(net, components=1), np.triu_indices(nodes, 1)
    names = ("score", "partial_correlation", "weight")
    truth, *found = (
        np.asarray(m)[pairs] for m in (truth, *(net[name].fillna(0) for name in names))
    )
    precisions = [average_precision_score(truth != 0, abs(matrix)) for matrix in found]
    return [*precisions, np.mean(truth[truth != 0] * found[-1][truth != 0] < 0)]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    groups(folder)
    regulons(folder)
    large(folder)
    print("\n\nsamples\tAP of score\tof partial_correlation\tof weight\twrong signs")
    for samples in (300, 500, 1000):
        means = np.mean([repression(150, samples, seed) for seed in range(5)], 0)
        print(samples, *means.round(3), sep="\t")
