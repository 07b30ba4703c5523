"""The headline table: each job beside its yardstick, measured in the same run.

    python benchmarks/headline.py --peers PYTHON [PART ...]

PYTHON is that of an environment with arboreto and PORTIA. The machine should be idle. Every job is
a fresh process, held to two cores.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from public_data import gathered

HERE = Path(__file__).resolve().parent
DASKGRAPH = shlex.quote(str(Path(sys.executable).with_name("daskgraph")))
ONE_CORE = "OMP_NUM_THREADS=1 DASK_NUM_WORKERS=1"
TARGETS = 60

GRNBOOST2 = """
import sys, time, pandas as pd
from arboreto.core import SGBM_KWARGS, infer_partial_network
table, names = pd.read_csv("ecoli.tsv", sep="\\t", index_col=0), open("tfs.txt").read().split()
start, targets = time.process_time(), table.sample(int(sys.argv[1]), axis=1, random_state=0)
for name, values in targets.items():
    infer_partial_network("GBM", SGBM_KWARGS, table[names].values, names, name, values.values)
print((time.process_time() - start) * table.shape[1] / targets.shape[1])
"""
GENES = """
import sys, timeit, daskgraph as dg
genes = int(sys.argv[1])
data = dg.simulate(nodes=genes, samples=500, modules=genes // 50, outliers=0.05).data
dg.ingest(data, f"{genes}.zarr")
if genes <= 20_000:
    x = data.to_numpy("float32")
    print(min(timeit.repeat(lambda: x.T @ x, number=1, repeat=3)))
"""
CELLS = """
import sys, anndata, daskgraph as dg, scipy.sparse as sp
counts = dg.simulate("counts", nodes=3000, samples=50_000, modules=60, zeros=0.9).data
counts = sp.csr_matrix(counts.to_numpy("float32"))
for cells in (5_000, 50_000):
    anndata.AnnData(counts[:cells]).write_h5ad(f"{cells}.h5ad")
"""
SMALL = """
import timeit, daskgraph as dg
from sklearn.covariance import GraphicalLassoCV
data = dg.simulate("linear", nodes=20, samples=200).data
for work in (lambda: dg.learn(data)["score"].to_numpy(), lambda: GraphicalLassoCV().fit(data)):
    print(sorted(timeit.repeat(work, number=1, repeat=11))[5])
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float
    printed: list[str]


Row = tuple[str, str, str, str, str, bool]


def shell(line: str) -> Cost:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(line, shell=True, stdout=out, stderr=errors) as process:
            _, status, usage = os.wait4(process.pid, 0)
        wall, _, _ = time.perf_counter() - start, out.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{line}\n{errors.read()}")
        cpu = usage.ru_utime + usage.ru_stime
        return Cost(wall, cpu, usage.ru_maxrss * 1024 / 1e9, out.read().split())


def python(code: str, argument: object = "", program: str = sys.executable) -> Cost:
    return shell(f"{shlex.join([program, '-c', code])} {argument}")


def within(job: str, ours: float, name: str, theirs: float, most: float) -> Row:
    """Our seconds may be `most` times the yardstick's."""
    ratio, target = (f"{r:.3g}" if r > 0.3 else f"1/{1 / r:.3g}" for r in (ours / theirs, most))
    return job, f"{ours:.3g} s", f"{name} {theirs:.4g} s", ratio, target, ours <= most * theirs


def under(job: str, ours: float, most: float, unit: str = "GB") -> Row:
    return job, f"{ours:.3g} {unit}", "", "", f"{most} {unit}", ours < most


def ecoli(args: argparse.Namespace) -> Iterator[Row]:
    data = shlex.quote(str(gathered("dream5_net3")))
    shell(f"gunzip -c {data}/expression.tsv.gz > ecoli.tsv; cp {data}/regulators.txt tfs.txt")
    runner = shlex.join([args.peers, str(HERE / "peers.py")])
    portia = shell(f"{ONE_CORE} {runner} portia ecoli.tsv tfs.txt portia.tsv").cpu
    boosted = float(python(GRNBOOST2, TARGETS, args.peers).printed[-1])
    default, linear = (
        shell(
            f"export {ONE_CORE}; {DASKGRAPH} learn ecoli.tsv --regulators tfs.txt --out {method} "
            f"--method {method} && {DASKGRAPH} export {method} {method}.tsv"
        ).cpu
        for method in ("screened", "linear")
    )
    job = "E. coli, file to edges, CPU"
    yield within(job, default, f"GRNBoost2 (scaled from {TARGETS} targets)", boosted, 1 / 100)
    yield within(job, default, "PORTIA", portia, 1 / 2)
    yield within(f"{job}, `linear`", linear, "PORTIA", portia, 1 / 5)


def pairs(_: argparse.Namespace) -> Iterator[Row]:
    script = shlex.join([sys.executable, str(HERE / "pair_speed.py")])
    words = shell(f"{ONE_CORE} {script}").printed
    for samples, theirs, ours in zip(words[3::3], words[4::3], words[5::3], strict=True):
        job = f"1,000 pairs of `exhaustive`, {int(samples):,} samples, CPU"
        yield within(job, float(ours), "plain NumPy", float(theirs), 1 / 60)


def large(_: argparse.Namespace) -> Iterator[Row]:
    product = float(python(GENES, 20_000).printed[0])
    learn = shell(f"{DASKGRAPH} learn 20000.zarr --out net")
    yield within("20,000 genes x 500, `learn`", learn.wall, "float32 X'X", product, 40)
    yield under("The same, memory", learn.gigabytes, 3)
    yield under("The same, disk", int(shell("du -sk net").printed[0]) * 1024 / 1e9, 4)
    for line in ("refine net", "export net edges.tsv", "report net report.html"):
        wall = shell(f"{DASKGRAPH} {line}").wall
        yield within(f"`{line.split()[0]}` of that result", wall, "its `learn`", learn.wall, 1)
    python(GENES, 50_000)
    genes = shell(f"{DASKGRAPH} learn 50000.zarr --out genes")
    yield within("50,000 genes x 500", genes.wall, "20,000 genes", learn.wall, 7)
    yield under("The same, memory", genes.gigabytes, 4)
    python(CELLS)
    few, cells = (shell(f"{DASKGRAPH} learn {n}.h5ad --out cells{n}") for n in (5_000, 50_000))
    yield within("50,000 cells x 3,000, sparse", cells.wall, "20,000 genes", learn.wall, 5)
    yield within("The same", cells.wall, "5,000 cells", few.wall, 10)
    yield under("The same, memory", cells.gigabytes, 3)


def small(_: argparse.Namespace) -> Iterator[Row]:
    ours, theirs = map(float, python(SMALL).printed)
    yield within("20 nodes x 200, from Python, warm", ours, "GraphicalLassoCV", theirs, 1)
    pandas, ours = (
        min(python(f"import {name}") for _ in range(5)) for name in ("pandas", "daskgraph")
    )
    yield within("`import daskgraph`", ours.wall, "`import pandas`", pandas.wall, 1)
    ours = min(shell(f"{DASKGRAPH} --help") for _ in range(5))
    yield within("`daskgraph --help`", ours.wall, "`import pandas`", pandas.wall, 1)
    python("import daskgraph as dg; dg.simulate(nodes=200).data.to_csv('small.csv')")
    for line in ("learn small.csv --out small", "demo"):
        fresh = f"rm -rf small; NUMBA_CACHE_DIR={line.split()[0]}.cache {DASKGRAPH} {line}"
        extra = shell(fresh).wall - shell(fresh).wall
        yield under(f"The first `{line.split()[0]}`, less a later one", extra, 20, "s")


def main() -> None:
    parts = {part.__name__: part for part in (ecoli, pairs, large, small)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=" ".join(parts))
    parser.add_argument("--peers", type=os.path.abspath, help="the peers' python")
    args = parser.parse_intermixed_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    shell(shlex.join([sys.executable, str(HERE.parent / "deploy/compile_kernels.py")]))
    print("| Job | daskgraph | Yardstick | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for name in args.parts:
            for *cells, met in parts[name](args):
                print("|", " | ".join(cells) + ("" if met else ", missed"), "|", flush=True)


if __name__ == "__main__":
    main()
