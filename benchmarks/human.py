"""How much of what is known about human genes is found in counts, beside three plain baselines.

    python benchmarks/human.py [SET ...]

Each set is cut to its 3,000 best-measured genes. Every method finds the ribosomal proteins and the
mitochondrial genes, so those are not scored. What is known is incomplete: the figures compare
methods, and are no precision.

    top       known pairs among the 2,000 best
    per gene  known pairs among each gene's five best
    targets   known targets among the 2,000 best pairs of a regulator, given the regulators
    modules   agreement with Reactome, Hallmark and CORUM, x 1,000
"""

import sys

import anndata
import numpy as np
import pandas as pd
import xarray as xr
from public_data import gathered, read
from scipy import sparse
from scoring import known_among, known_in_best, module_agreement, square
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import daskgraph as dg

SETS = ("pbmc3k", "kang2018", "tcga_gbm", "lcl_pickrell")
GENES, BEST, PARTNERS = 3000, 2000, 5
EASY = r"RP[LS]\d+[A-Z]?\d?|RPLP\d|RPSA|UBA52|FAU|MT-.*"


def best_measured(name: str) -> anndata.AnnData:
    """The genes that most cells detect or, in bulk, that have the highest median."""
    data = anndata.read_h5ad(gathered(name) / "counts.h5ad")
    level = data.X.getnnz(0) if sparse.issparse(data.X) else np.median(data.X, 0)
    return data[:, pd.Series(level).nlargest(GENES).index.sort_values()].copy()


def of_pairs(scores: pd.DataFrame, genes: pd.Index) -> dict[str, int]:
    genes = genes[~genes.str.fullmatch(EASY)]
    everywhere = known_among(read("human_truth", "pairs.tsv.gz"), genes)
    judged = (everywhere := everywhere | everywhere.T).any(1)
    known, values = everywhere[judged][:, judged], square(scores, genes[judged])
    np.fill_diagonal(values := np.maximum(values, values.T), -np.inf)
    pairs = np.triu_indices(len(known), 1)
    return {
        "top": known_in_best(values[pairs], known[pairs], BEST),
        "per gene": known_in_best(values, known, PARTNERS),
    }


def of_targets(scores: pd.DataFrame, genes: pd.Index, regulators: pd.Index) -> dict[str, int]:
    known = known_among(read("human_truth", "targets.tsv.gz"), genes)
    known &= genes.isin(regulators)[:, None]
    targets = known.any(0) & ~genes.str.fullmatch(EASY)
    judged = known.any(1)[:, None] & targets & ~np.eye(len(genes), dtype=bool)
    return {"targets": known_in_best(square(scores, genes)[judged], known[judged], BEST)}


def of_modules(modules: pd.Series) -> dict[str, int]:
    files = [*gathered("gene_sets").glob("*.gmt"), gathered("human_truth") / "corum.gmt"]
    sets = (
        set(line.split("\t")[2:]) for file in files for line in file.read_text("utf-8").split("\n")
    )
    scored = modules[~modules.index.str.fullmatch(EASY)]
    return {"modules": round(1000 * module_agreement(scored, sets))}


def regulators_among(genes: pd.Index) -> pd.Index:
    return genes[genes.isin((gathered("human_truth") / "regulators.txt").read_text().split())]


def of_edges(data: anndata.AnnData) -> tuple[xr.Dataset, dict[str, int]]:
    """Our result, and its figures."""
    regulators = regulators_among(genes := data.var_names)
    net, directed = dg.learn(data), dg.learn(data, regulators=regulators)
    targets = of_targets(directed["score"].to_pandas().T, genes, regulators)
    return net, of_pairs(net["score"].to_pandas(), genes) | targets


def measure(name: str) -> pd.DataFrame:
    genes = (data := best_measured(name)).var_names
    (net, figures), regulators = of_edges(data), regulators_among(genes)
    rows = {"daskgraph": figures | of_modules(dg.refine(net)["component"].to_series())}

    counts = data.to_df()
    depth = counts.sum(axis=1)
    logs = np.log1p(counts.div(depth, axis=0) * max(depth.median(), 1e4))
    pearson = np.corrcoef(logs.T)
    precision = np.linalg.inv(pearson + 10 * np.eye(len(genes)))
    ridge = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    for baseline, matrix in {"Pearson": pearson, "ridge": ridge}.items():
        scores = pd.DataFrame(matrix, genes, genes)
        rows[baseline] = of_pairs(scores, genes) | of_targets(scores, genes, regulators)
    points = PCA(50, random_state=0).fit_transform(((logs - logs.mean()) / logs.std()).T)
    rows["k-means"] = of_modules(pd.Series(KMeans(100, random_state=0).fit_predict(points), genes))
    return pd.DataFrame(rows, dtype="Int64").T


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        print(name, measure(name).astype("string").fillna(""), sep="\n", end="\n\n", flush=True)
