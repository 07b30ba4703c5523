"""Whether `compare` and `resamples` can be trusted, and what groups and resamples cost.

python benchmarks/groups.py [forest splits donors interferon stability cost] [--runs N]
"""

import argparse
import logging
import time
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import public_data
from human import best_measured
from scipy import sparse

import daskgraph as dg

GENES = 2000
FDR = 0.05


def pairs_of(table):
    return [frozenset(pair) for pair in zip(table["source"], table["target"], strict=True)]


def draw_forest(parents, strengths, samples, rng):
    """Each node correlates with its parent, which comes before it, by its strength."""
    values = rng.normal(size=(samples, len(parents)))
    for child, (parent, r) in enumerate(zip(parents, strengths, strict=True)):
        values[:, child] = r * values[:, parent] + np.sqrt(1 - r**2) * values[:, child]
    return values


def random_forest(nodes, trees, rng):
    """Each node's parent and strength. A root is its own parent, with a strength of 0."""
    own = np.arange(nodes)
    place = own % (nodes // trees)
    return own - place + rng.integers(np.maximum(place, 1)), 0.6 * (place > 0)


def as_table(parts):
    return pd.DataFrame(np.vstack(parts)).add_prefix("G").add_prefix("S", axis=0)


def cut_forest(rng, nodes=300, cuts=20):
    """In the second group some edges are cut, and the genes are shifted and rescaled."""
    parents, strengths = random_forest(nodes, nodes // 30, rng)
    cut = rng.choice(np.flatnonzero(strengths), cuts, replace=False)
    weakened = np.where(np.isin(np.arange(nodes), cut), 0, strengths)
    a, b = draw_forest(parents, strengths, 350, rng), draw_forest(parents, weakened, 250, rng)
    for part in (a, b):
        bad = rng.random(len(part)) < 0.05
        part[bad] = rng.normal(0, 30**0.5, (bad.sum(), nodes))
    data = as_table([a, b * rng.lognormal(0, 0.5, nodes) + rng.normal(0, 2, nodes)])
    labels = pd.Series(["a"] * len(a) + ["b"] * len(b), data.index)
    truth = {frozenset((f"G{child}", f"G{parents[child]}")) for child in cut}
    return SimpleNamespace(data=data, labels=labels, truth=truth)


def forest(runs):
    """Fisher's z on plain correlations gets its best cut at the real rate that we had."""
    power, rates, plain = [], [], []
    for run in range(runs):
        study = cut_forest(np.random.default_rng(run))
        table = dg.compare(dg.learn(study.data, by=study.labels), "a", "b", fdr=FDR)
        hits = len(study.truth.intersection(pairs_of(table)))
        power.append(hits / len(study.truth))
        rates.append(1 - hits / len(table) if len(table) else 0)
        rows, columns = np.tril_indices(study.data.shape[1], -1)
        a, b = (x.corr().to_numpy()[rows, columns] for _, x in study.data.groupby(study.labels))
        best, names = np.argsort(-abs(np.arctanh(a) - np.arctanh(b))), study.data.columns
        pairs = pairs_of({"source": names[rows[best]], "target": names[columns[best]]})
        plain.append(np.cumsum([pair in study.truth for pair in pairs]))
    rate = np.mean(rates)
    most = [hits[1 - hits / np.arange(1, len(hits) + 1) <= rate].max(initial=0) for hits in plain]
    print(f"forest: finds {np.mean(power):.3f} at a real rate of {rate:.3f}")
    print(f"  Fisher's z: {np.mean(most) / len(study.truth):.3f}")


def read(name):
    """As an AnnData."""
    file = public_data.gathered("kang2018" if name == "monocytes" else name) / "counts.h5ad"
    if not file.exists():
        return anndata.AnnData(public_data.read(name))
    data = anndata.read_h5ad(file)
    return data[data.obs["cell_type"] == "CD14+ Monocytes"].copy() if name == "monocytes" else data


def thinned(counts, samples, rng):
    counts = sparse.csr_array(counts, copy=True)
    chosen = samples.repeat(np.diff(counts.indptr))
    counts.data[chosen] = rng.binomial(counts.data[chosen].astype(int), 0.5)
    return counts


def learn_split(whole, share, thin, run):
    """With `thin`, one side or the other is sequenced half as deeply."""
    rng, data = np.random.default_rng([run, thin]), whole.copy()
    data.obs["side"] = side = rng.permutation(len(data)) < share * len(data)
    if thin:
        data.X = thinned(data.X, side == run % 2, rng)
    return dg.learn(data, by="side", most_variable=GENES)


def splits(runs, names=("monocytes", "tcga_gbm", "su_tissues")):
    """No edge differs between random parts of one study."""
    for name in names:
        whole = read(name)
        designs = [(0.5, False), (0.2, False), (0.5, True), (0.2, True)]
        for share, thin in designs[: 4 if name in ("monocytes", "tcga_gbm") else 2]:
            least = []
            for run in range(runs):
                net = learn_split(whole, share, thin, run)
                least.append(dg.compare(net, True, False)["q_value"].min())
            calls = sum(q <= FDR for q in least)
            print(f"{name}, {share:.0%}{', thinned' * thin}: an edge in {calls} of {runs} runs")
            print(f"  least q: {np.sort(least).round(2)}", flush=True)


def draw_donors(rng):
    """Cells of 12 donors, each with its own means and edge strengths, and each cell's donor."""
    parents, strengths = random_forest(120, 4, rng)
    sizes = rng.integers(60, 300, 12)
    data = as_table(
        [
            draw_forest(parents, np.tanh(strengths * rng.normal(1, 0.4, 120)), size, rng)
            + rng.normal(0, 0.5, 120)
            for size in sizes
        ]
    )
    return data, pd.Series(np.arange(12).repeat(sizes), data.index)


def donors(runs):
    """The donors differ, and the groups do not."""
    calls = {"cells": 0, "donors": 0}
    for run in range(runs):
        data, donor = draw_donors(np.random.default_rng(run))
        net = dg.learn(data, by=donor % 2)
        for unit, labels in (("cells", None), ("donors", donor)):
            calls[unit] += len(dg.compare(net, 0, 1, donor=labels, fdr=FDR)) > 0
    print(f"donors that differ: of {runs} runs, an edge with these units in {calls}")


def interferon(runs):
    net = dg.learn(read("monocytes"), by="condition", most_variable=GENES)
    table = dg.compare(net, "stimulated", "control", fdr=FDR)
    print(f"interferon: {len(table)} edges differ\n{table.head(30).to_string()}")


def stability(runs):
    """Whether the edges that are stable in one half of the tumours are the best in the other."""
    whole = best_measured("tcga_gbm")
    first = np.random.default_rng(0).permutation(len(whole)) % 2 == 0
    table = dg.edges(dg.learn(whole[first].copy(), resamples=50), top=whole.n_vars)
    again = set(pairs_of(dg.edges(dg.learn(whole[~first].copy()), top=whole.n_vars)))
    table["recurs"] = [pair in again for pair in pairs_of(table)]
    for query in ("stability >= 0.9", "stability < 0.5"):
        some = table.query(query)
        print(f"{query}: {some['recurs'].mean():.2f} of {len(some)} edges recur")


def cost(runs):
    """In CPU time, as a number of plain runs."""
    for name in ("tcga_gbm", "kang2018"):
        data, seconds = best_measured(name), {}
        data.obs["eighth"] = np.arange(len(data)) % 8
        options = {"first": {}, "plain": {}, "by": {"by": "eighth"}, "resamples": {"resamples": 50}}
        for job, keywords in options.items():
            start = time.process_time()
            dg.learn(data, **keywords)
            seconds[job] = time.process_time() - start
        by, resamples = (seconds[job] / seconds["plain"] for job in ("by", "resamples"))
        print(f"{name}: eight groups cost {by:.1f} runs, and fifty resamples {resamples:.1f}")


CHECKS = {check.__name__: check for check in (forest, splits, donors, interferon, stability, cost)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="*")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    logging.getLogger("daskgraph").setLevel(logging.ERROR)
    for name in arguments.checks or CHECKS:
        CHECKS[name](arguments.runs)
