"""Seconds for every public function and command, on a small input and on a large one.

    python benchmarks/sweep.py [WORD ...] [--sizes SAMPLESxNODES ...]

Only jobs whose names hold one of the words are run. The dense methods and constraints get
the first twentieth of the large input's nodes, and the spreadsheet too.
"""

import argparse
import contextlib
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import io, sparse

import daskgraph as dg

SIZES = ("130x70", "650x3700")
COMMAND = Path(sys.executable).with_name("daskgraph")

Jobs = Iterator[tuple[str, Callable[[], Any]]]


def readers(data: pd.DataFrame, counts: pd.DataFrame, few: pd.DataFrame) -> Jobs:
    cells = anndata.AnnData(sparse.csr_matrix(counts), counts[[]], counts.T[[]])
    data.to_csv("table.tsv", sep="\t", float_format="%.5g")
    data.T.to_csv("genes.csv.gz", index_label="gene", float_format="%.5g")
    few.to_excel("sheet.xlsx")
    data.to_parquet("table.parquet")
    cells.write_h5ad("cells.h5ad")
    data.rename_axis(columns="gene").stack().to_xarray().rename("x").to_zarr(
        "array.zarr", consolidated=False
    )
    with h5py.File("cells.loom", "w") as loom:
        loom["matrix"] = counts.T
        loom["row_attrs/Gene"], loom["col_attrs/CellID"] = list(counts), list(counts.index)
    Path("10x").mkdir()
    io.mmwrite("10x/matrix.mtx", cells.X.T.astype(int))
    Path("10x/genes.tsv").write_text("".join(f"{name}\t{name}\n" for name in counts))
    Path("10x/barcodes.tsv").write_text("\n".join(counts.index))
    sources = {path.name: path for path in sorted(Path().iterdir())}
    for name, source in (
        sources | {"DataFrame": data, "AnnData": cells, "sparse": cells.X}
    ).items():
        yield f"ingest {name}", partial(dg.ingest, source, "data.zarr", overwrite=True)
    yield "describe table.tsv", partial(dg.describe, "table.tsv")


def learners(data: pd.DataFrame, counts: pd.DataFrame, few: pd.DataFrame) -> Jobs:
    batch = pd.Series(np.arange(len(data)) % 5, data.index, name="batch")
    yield "plan", partial(dg.plan, data)
    for method in ("screened", "linear"):
        yield f"learn {method}", partial(dg.learn, data, method=method)
    for method in ("exhaustive", "published", "classical", "glasso"):
        yield f"learn {method}", partial(dg.learn, few, method=method)
    yield "learn counts", partial(dg.learn, counts)
    options = {"regulators": data.columns[::10], "covariates": batch, "most_variable": 50}
    for name, value in (options | {"between": "samples"}).items():
        yield f"learn {name}", partial(dg.learn, data, **{name: value})


def refiners(net: Any, few: pd.DataFrame) -> Jobs:
    yield "refine", partial(dg.refine, net)
    options = {"components": 1, "signed": False, "bipartite": True}
    for name, value in options.items():
        yield f"refine {name}={value}", partial(dg.refine, net, **{name: value})
    for name, value in {"degree": 1, "bounds": (0.1, 2), "solver": "published"}.items():
        yield (
            f"refine {name}={value}",
            partial(dg.refine, few.corr(), samples=len(few), **{name: value}),
        )


def draw(name: str, *arguments: Any) -> None:
    getattr(dg.plot, name)(*arguments, ax=Figure().subplots()).figure.savefig("plot.png")


def views(net: Any, truth: pd.DataFrame) -> Jobs:
    yield "save", partial(dg.save, net, "refined.zarr")
    yield "load", partial(dg.load, "net.zarr")
    yield "score", partial(dg.score, net, truth)
    for choice in ({"fdr": 0.05}, {"top": 1000}, {"refined": True}):
        yield f"edges {next(iter(choice))}", partial(dg.edges, net, **choice)
    for name in ("edges", "nodes", "profiles", "to_networkx", "to_sparse", "to_anndata"):
        yield name, partial(getattr(dg, name), net)
    for ending in ("tsv", "csv.gz", "graphml", "npz", "h5ad"):
        yield f"export {ending}", partial(dg.export, net, f"out.{ending}")
    for form in ("scenic", "decoupler", "nodes", "profiles"):
        yield f"export {form}", partial(dg.export, net, f"{form}.tsv", format=form)
    yield "report", partial(dg.report, net, "report.html")
    for name in (
        "matrix",
        "network",
        "spectrum",
        "sample_weights",
        "neighborhood G1",
        "edge G1 G2",
    ):
        plot, *nodes = name.split()
        yield f"plot.{plot}", partial(draw, plot, net, *nodes)


def studies(data: pd.DataFrame, net: Any) -> Jobs:
    half = pd.Series(np.arange(len(data)) % 2, data.index, name="half")
    yield "learn by", partial(dg.learn, data, by=half)
    yield "compare", partial(dg.compare, dg.learn(data, by=half), 0, 1)
    yield "learn resamples=10", partial(dg.learn, data, resamples=10)
    sets = {f"set {k}": list(data.columns[k : k + 20]) for k in range(data.shape[1] - 20)}
    yield "modules", partial(dg.modules, net, gene_sets=sets)
    yield "associate", partial(dg.associate, net, half)
    yield "profiles of new samples", partial(dg.profiles, net, data)
    yield "preservation", partial(dg.preservation, net, data)


def commands() -> Jobs:
    for line in (
        "ingest table.tsv --out cli-data.zarr",
        "learn table.tsv --out cli.zarr",
        "learn table.tsv --out workers.zarr --workers 2",
        "refine net.zarr",
        "info net.zarr",
        "export net.zarr out.tsv",
        "report net.zarr",
    ):
        yield (
            f"daskgraph {line}",
            partial(subprocess.run, [COMMAND, *line.split()], check=True, capture_output=True),
        )


def jobs(samples: int, nodes: int) -> Jobs:
    simulate = partial(dg.simulate, nodes=nodes, samples=samples, modules=nodes // 35, seed=7)
    yield "simulate", simulate
    (data, truth), counts = simulate(outliers=0.03), simulate("counts").data
    few = data.iloc[:, : max(nodes // 20, 70)]
    yield from readers(data, counts, few)
    yield from learners(data, counts, few)
    net = dg.learn(data, out="net.zarr")
    yield from refiners(net, few)
    yield from views(refined := dg.refine(net), truth)
    yield from studies(data, refined)
    yield from commands()


def seconds(size: str, words: list[str]) -> dict[str, float]:
    times = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, job in jobs(*map(int, size.split("x"))):
            if any(word in name for word in words or [""]):
                start = time.perf_counter()
                job()
                times[name] = time.perf_counter() - start
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    seconds(SIZES[0], args.words)  # Import the libraries and load the kernels.
    columns = {size: seconds(size, args.words) for size in args.sizes}
    print(pd.DataFrame(columns).to_string(float_format="{:.2f}".format))
