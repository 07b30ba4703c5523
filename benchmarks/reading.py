"""CPU time and peak memory of reading large inputs.

python benchmarks/reading.py [--scale 0.1] [JOB ...]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from atlas import write_atlas
from public_data import gathered

import daskgraph as dg


def write_by_gene(path: Path, cells: int, genes: int) -> None:
    """The same atlas as a CSC matrix, which has to be converted."""
    import anndata

    write_atlas(path, cells, genes)
    data = anndata.read_h5ad(path)
    data.X = data.X.tocsc()
    data.write_h5ad(path)


def write_table(path: Path, samples: int, genes: int) -> None:
    values = np.random.default_rng(0).normal(8, 2, (genes, samples)).round(4)
    pd.DataFrame(values).add_prefix("gene", 0).add_prefix("sample").to_csv(path, sep="\t")


def measure(verb: Callable[..., Any], source: Path, out: Path) -> str:
    start = time.process_time()
    verb(source, out=out)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    size = sum(file.stat().st_size for file in out.rglob("*"))
    return f"{seconds:.2f}\t{peak * 1024 / 1e9:.2f}\t{size / 1e9:.2f}"


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run in a new process, so that each peak is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="by default, all")
    parser.add_argument("--scale", type=float, default=1, help="of the simulated samples")
    arguments = parser.parse_args()

    def simulated(write: Callable[..., None], name: str, samples: int, genes: int) -> Any:
        return name, partial(write, genes=genes), round(samples * arguments.scale)

    jobs = {
        "table": (dg.ingest, simulated(write_table, "table.tsv", 500, 20_000)),
        "atlas": (dg.ingest, simulated(write_atlas, "cells.h5ad", 100_000, 20_000)),
        "atlas-csc": (dg.ingest, simulated(write_by_gene, "cells.h5ad", 100_000, 20_000)),
        "plan": (dg.plan, simulated(write_atlas, "cells.h5ad", 100_000, 20_000)),
    }
    if "ecoli" in (arguments.jobs or ["ecoli"]):
        jobs["ecoli"] = dg.ingest, gathered("dream5_net3") / "expression.tsv.gz"
    print("job\tCPU s\tpeak GB\tdisk GB")
    for job in arguments.jobs or jobs:
        verb, source = jobs[job]
        with tempfile.TemporaryDirectory() as folder:
            if not isinstance(source, Path):
                name, write, samples = source
                apart(write, source := Path(folder, name), samples)
            print(job, apart(measure, verb, source, Path(folder, "out.zarr")), sep="\t", flush=True)


if __name__ == "__main__":
    main()
