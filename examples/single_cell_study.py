"""Gene modules of blood cells, from an h5ad file to figures, a report and an annotated AnnData.

python examples/single_cell_study.py [--out FOLDER]

Needs scanpy, which ships the data: 700 cells and 765 genes of Zheng et al. (2017), with their
cell types.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import scanpy as sc

import daskgraph as dg

MODULES = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="single_cell_study")
    out = parser.parse_args().out
    out.mkdir(exist_ok=True)
    adata = sc.datasets.pbmc68k_reduced()
    adata.write_h5ad(out / "pbmc.h5ad")

    # X is scaled and clipped. `raw` has the log-normalised values, with their zeros.
    net = dg.refine(dg.learn(out / "pbmc.h5ad", layer="raw"), components=MODULES)
    dg.report(net, out / "report.html", title="Blood cells")
    dg.export(net, out / "adjacencies.tsv", format="scenic")
    dg.to_anndata(net, adata, fdr=0.05).write_h5ad(out / "annotated.h5ad")
    print(dg.edges(net, fdr=0.05).head(10).to_string(), end="\n\n")

    genes, profiles = dg.nodes(net), dg.profiles(net)
    by_type = profiles.groupby(adata.obs["bulk_labels"], observed=True).mean()
    figure, axes = plt.subplots(2, MODULES // 2, figsize=(16, 8), layout="constrained")
    for module, ax in enumerate(axes.flat):
        hubs = ", ".join(genes.query("module == @module")["hub_strength"].nlargest(3).index)
        print(f"Module {module} ({hubs}) is highest in {by_type[module].idxmax()}")
        ax.scatter(*adata.obsm["X_umap"].T, 8, profiles[module], cmap="RdBu_r", vmin=-3, vmax=3)
        ax.set(title=f"Module {module}: {hubs}", xticks=[], yticks=[])
    figure.savefig(out / "modules.png", dpi=100)

    figure, axes = plt.subplots(1, 3, figsize=(20, 6.5), layout="constrained")
    dg.plot.network(net, top=300, ax=axes[0])
    dg.plot.neighborhood(net, "HLA-DRA", ax=axes[1])
    dg.plot.edge(net, "HLA-DRB1", "HLA-DRB5", ax=axes[2])
    figure.savefig(out / "network.png", dpi=100)


if __name__ == "__main__":
    main()
