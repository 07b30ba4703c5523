"""The README's picture: modules of human blood cells, under the cell type that each follows.

python benchmarks/public_data.py pbmc3k --copy-to .
python examples/blood_modules.py pbmc3k/counts.h5ad --plot network.png
"""

import argparse
from pathlib import Path

import anndata
from matplotlib.figure import Figure

import daskgraph as dg

GENES_DRAWN = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", type=Path, help="an h5ad file of counts, with a cell_type")
    parser.add_argument("--plot", type=Path, default=Path("network.png"))
    args = parser.parse_args()
    cells = anndata.read_h5ad(args.cells)
    net = dg.refine(dg.learn(cells[:, cells.X.getnnz(0) >= 10].copy(), most_variable=2000))
    effects = dg.associate(net, cells.obs["cell_type"]).sort_values("effect", ascending=False)
    best = effects.drop_duplicates("level").drop_duplicates("module").head(6)

    figure, sizes = Figure(figsize=(12, 6.6), layout="constrained"), dg.modules(net)["size"]
    for ax, row in zip(figure.subplots(2, 3).flat, best.itertuples(), strict=False):
        dg.plot.network(net, module=row.module, most=GENES_DRAWN, ax=ax)
        ax.set_title(
            title := f"{row.level}: {sizes[row.module]} genes", loc="left", weight="bold", pad=16
        )
        print(title)
    figure.savefig(args.plot, dpi=130)


if __name__ == "__main__":
    main()
