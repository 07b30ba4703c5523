"""The experiments of Karanikolas and Giannakis, "Robust identification of graph structure".

    python examples/reproduce_paper.py --plot auc.png --prices prices.tsv

Figure 1 is the AUC against the share of outliers, on 20 nodes and 200 samples. Table 1 needs
closing prices, a day to a row and a stock to a column. It is the mean over all runs of 50 stocks.
The plot needs matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import daskgraph as dg

METHODS = ("screened", "exhaustive", "published", "classical", "glasso")
MODELS = ("linear", "nonlinear")
STOCKS = 50


def auc_table(draws: int) -> pd.DataFrame:
    """Mean AUC: a row for each model and method, a column for each share of outliers."""
    rows = []
    for model in MODELS:
        for share in (0, 0.1, 0.2, 0.3, 0.4):
            for seed in range(draws):
                data, truth = dg.simulate(model, nodes=20, samples=200, outliers=share, seed=seed)
                for method in METHODS:
                    auc = dg.score(dg.learn(data, method=method, counts=False), truth)["auc"]
                    rows.append({"model": model, "method": method, "outliers": share, "auc": auc})
    return pd.DataFrame(rows).pivot_table("auc", ["model", "method"], "outliers", sort=False)


def plot(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, model in zip(figure.subplots(1, 2, sharey=True), MODELS, strict=True):
        table.loc[model].T.plot(ax=axes, marker="o", grid=True, legend=model == "linear")
        axes.set(title=model.capitalize(), xlabel="Share of outlying samples", ylabel="AUC")
    figure.savefig(path, dpi=110)


def drift(matrix: np.ndarray, clean: np.ndarray) -> float:
    return float(np.linalg.norm(matrix - clean) / np.linalg.norm(clean))


def stock_drifts(stocks: pd.DataFrame, draws: int) -> pd.DataFrame:
    """How far each matrix moves when a share of the days is replaced by draws from N(0, 3I)."""
    stocks = (stocks - stocks.mean()) / stocks.std()

    def matrix(data: pd.DataFrame, method: str) -> np.ndarray:
        name = "score" if method == "screened" else "partial_correlation"
        return dg.learn(data, method=method)[name].to_numpy()

    clean, ones, rows = {m: matrix(stocks, m) for m in METHODS}, np.eye(stocks.shape[1]), []
    for share in (0.05, 0.1, 0.15, 0.2):
        for rng in map(np.random.default_rng, range(draws)):
            bad = rng.random(len(stocks)) < share
            dirty = stocks.copy()
            dirty[bad] = rng.normal(0, 3**0.5, (bad.sum(), stocks.shape[1]))
            found = {method: matrix(dirty, method) for method in METHODS}
            row = {method: drift(found[method], clean[method]) for method in METHODS[1:]}
            row["exhaustive, no diagonal"] = drift(
                found["exhaustive"] - ones, clean["exhaustive"] - ones
            )
            row["screened score"] = drift(found["screened"], clean["screened"])
            row["screened score, rows deleted"] = drift(
                matrix(stocks[~bad], "screened"), clean["screened"]
            )
            rows.append(row | {"outliers": share})
    return pd.DataFrame(rows).groupby("outliers").mean().T


def stock_table(prices: pd.DataFrame, draws: int) -> pd.DataFrame:
    """The drifts of each run of 50 stocks: a row for each run and method."""
    starts = range(0, max(prices.shape[1] - STOCKS, 0) + 1, STOCKS)
    runs = {start: stock_drifts(prices.iloc[:, start : start + STOCKS], draws) for start in starts}
    return pd.concat(runs, names=["first stock", "method"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("auc.png"), help="where Figure 1 goes")
    parser.add_argument("--prices", type=Path, help="a TSV file of closing prices, for Table 1")
    parser.add_argument("--draws", type=int, default=20, help="for Figure 1; a quarter for Table 1")
    args = parser.parse_args()
    table = auc_table(args.draws)
    print(table.round(3), end="\n\n")
    plot(table, args.plot)
    if args.prices:
        prices = pd.read_csv(args.prices, sep="\t", index_col=0)
        drifts = stock_table(prices, max(args.draws // 4, 1))
        print(drifts.groupby("method", sort=False).mean().round(3), end="\n\n")
        print("exhaustive, by run:", drifts.xs("exhaustive", level="method").round(3), sep="\n")


if __name__ == "__main__":
    main()
