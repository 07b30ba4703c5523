"""How well the modules of `refine` match known groups, and how it treats negative edges.

python benchmarks/structure_accuracy.py
"""

import networkx as nx
import numpy as np
import pandas as pd
from public_data import read
from scoring import with_bad_samples
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, average_precision_score

import daskgraph as dg

LABELLED = ("sp500", "su_tissues", "pbmc68k_reduced")
DRAWS = 3


def groups() -> None:
    print("set\tgroups\tadjusted Rand index\twith 10% outliers\tmodules if chosen")
    for name in LABELLED:
        data, labels = read(name), read(name, "labels.tsv")["label"]
        between = "samples" if labels.index.name == "sample" else "nodes"
        data = np.log(data).diff().iloc[1:] if name == "sp500" else data
        dirty = (with_bad_samples(data, seed, int(between == "samples")) for seed in range(DRAWS))
        nets = [dg.learn(table, between=between) for table in (data, *dirty)]
        found = (dg.refine(net, components=labels.nunique())["component"] for net in nets)
        indices = [f"{adjusted_rand_score(labels, m.sel(node=labels.index)):.3f}" for m in found]
        chosen = dg.refine(nets[0]).attrs["refinement"]["components"]
        print(name, labels.nunique(), indices[0], ", ".join(indices[1:]), chosen, sep="\t")


def recovery(modules: pd.Series, truth: pd.DataFrame) -> float:
    """Over regulators of five targets or more, the mean of the best Jaccard index with a module."""
    modules = modules[modules.index.isin([*truth.index, *truth["target"]])]
    shared = pd.crosstab(truth.index, modules[truth["target"]].to_numpy())
    targets, shared = shared.sum(axis=1), shared.drop(columns=-1, errors="ignore")
    sizes = modules.value_counts()[shared.columns]
    return (
        (shared / (np.add.outer(*map(np.array, (targets, sizes))) - shared))
        .max(axis=1)[targets >= 5]
        .mean()
    )


def regulons() -> None:
    print("\nE. coli modules\tregulon recovery\tk-means")
    data, truth = read("dream5_net3"), read("dream5_net3", "truth.tsv")
    net, scaled = dg.learn(data), ((data - data.mean()) / data.std()).T
    for components in (42, None):
        modules = dg.refine(net, components=components)["component"].to_pandas()
        means = KMeans(modules.max() + 1, n_init=3, random_state=0).fit_predict(scaled)
        scores = (recovery(m, truth) for m in (modules, pd.Series(means, scaled.index)))
        print(modules.max() + 1, *(f"{score:.3f}" for score in scores), sep="\t")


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
    groups()
    regulons()
    print("\nsamples\tAP of score\tof partial_correlation\tof weight\twrong signs")
    for samples in (300, 500, 1000):
        means = np.mean([repression(150, samples, seed) for seed in range(5)], 0)
        print(samples, *means.round(3), sep="\t")
