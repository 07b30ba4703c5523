"""A bulk study with batches, from two files to edges, modules, figures and a report.

python examples/bulk_study.py [--out FOLDER]

The files are simulated, so that the edges can be checked. `analyse` takes yours as well.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import daskgraph as dg

FAILED = ["S17", "S88", "S203"]


def write_study(expression: Path, samples: Path) -> pd.DataFrame:
    """240 samples in 12 batches, each of which shifts a tenth of the genes. Three samples failed.

    Returns the true edges.
    """
    data, truth = dg.simulate(nodes=150, samples=240, modules=5)
    rng = np.random.default_rng(0)
    batch = np.arange(len(data)) // 20
    shifts = rng.normal(0, 4, (12, data.shape[1])) * (rng.random((12, data.shape[1])) < 0.1)
    data += 8 + shifts[batch]
    data.loc[FAILED] = rng.normal(8, 4, (len(FAILED), data.shape[1]))
    data.T.rename_axis("gene").to_csv(expression, sep="\t", float_format="%.4f")
    pd.DataFrame({"batch": [f"run{k}" for k in batch]}, data.index).to_csv(samples, sep="\t")
    return truth


def analyse(expression: Path, samples: Path, out: Path) -> pd.DataFrame:
    """Genes are in the rows of `expression`. Each column of `samples` is a covariate."""
    net = dg.learn(expression, covariates=samples, nodes_in="rows")
    net = dg.refine(net, components=5)
    dg.export(net, out / "edges.tsv", fdr=0.05)
    dg.export(net, out / "genes.tsv", format="nodes")
    dg.export(net, out / "network.graphml", refined=True)
    dg.report(net, out / "report.html", title="A bulk study")

    edges = dg.edges(net, fdr=0.05)
    figure, axes = plt.subplots(2, 3, figsize=(18, 11), layout="constrained")
    dg.plot.sample_weights(net, ax=axes[0, 0])
    dg.plot.matrix(net, ax=axes[0, 1])
    dg.plot.spectrum(net, ax=axes[0, 2])
    dg.plot.network(net, ax=axes[1, 0])
    dg.plot.neighborhood(net, dg.nodes(net)["degree"].idxmax(), ax=axes[1, 1])
    dg.plot.edge(net, edges["source"][0], edges["target"][0], ax=axes[1, 2])
    figure.savefig(out / "figures.png", dpi=100)
    print("Distrusted samples:", *net["sample"][net["sample_weight"] < 0.5].to_numpy())
    return edges


def tally(edges: pd.DataFrame, truth: pd.DataFrame) -> str:
    found, true = (set(map(frozenset, t[["source", "target"]].to_numpy())) for t in (edges, truth))
    return f"{len(found & true)} true edges and {len(found - true)} false"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="bulk_study")
    out = parser.parse_args().out
    out.mkdir(exist_ok=True)
    truth = write_study(expression := out / "expression.tsv", samples := out / "samples.tsv")
    print("With batch as a covariate:", tally(analyse(expression, samples, out), truth))
    unadjusted = dg.learn(expression, nodes_in="rows")
    print("Without:", tally(dg.edges(unadjusted, fdr=0.05), truth))


if __name__ == "__main__":
    main()
