"""The headline table: each job beside its yardstick, measured in the same run.

    python benchmarks/headline.py --peers PYTHON --release COMMAND [PART ...] [--cells N]

PYTHON is that of the environment in benchmarks/peers.txt, COMMAND is an earlier release's
`daskgraph`, and `modules` needs R with WGCNA. The machine should be idle. Every job is a fresh
process, held to two cores.
"""

import argparse
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from atlas import write_atlas
from costs import DASKGRAPH, ONE_CORE, alone, beside, gigabytes_of, python, shell
from human import best_measured, regulators_among
from public_data import gathered
from workers import cluster, followed

import daskgraph as dg

HERE = Path(__file__).resolve().parent
TARGETS = 60
"""GRNBoost2 fits each target gene on its own, so its time is scaled from so many."""

GRNBOOST2 = """
import sys, time, pandas as pd
from arboreto.core import SGBM_KWARGS, infer_partial_network
table, names = pd.read_csv("ecoli.tsv", sep="\\t", index_col=0), open("tfs.txt").read().split()
start, targets = time.process_time(), table.sample(int(sys.argv[1]), axis=1, random_state=0)
for name, values in targets.items():
    infer_partial_network("GBM", SGBM_KWARGS, table[names].values, names, name, values.values)
print((time.process_time() - start) * table.shape[1] / targets.shape[1])
"""
ECOLI = """
import daskgraph as dg
dg.export(dg.learn("ecoli.tsv", regulators="tfs.txt"), "edges.tsv")
"""
WARM = """
import sys, time, anndata, numpy as np
data, tfs = anndata.read_h5ad("set.h5ad"), open("tfs.txt").read().split()
exec(sys.argv[1])
start = time.process_time()
exec(sys.argv[2])
print(time.process_time() - start)
"""
CSCORE = (
    "from CSCORE import CSCORE_IRLS; x = data.X.toarray()",
    "CSCORE_IRLS(x, x.sum(1))",
)
RUSTSCENIC = (
    "import rustscenic, scanpy as sc; sc.pp.normalize_total(data); sc.pp.log1p(data)",
    "rustscenic.grn.infer(data, tf_names=tfs, verbose=False)",
)
WGCNA = """
library(WGCNA)
x <- as.matrix(read.csv("logs.csv", row.names = 1))
spent <- system.time(blockwiseModules(
  x, power = 12, networkType = "signed", deepSplit = 4, minModuleSize = 10, verbose = 0
))
cat("", spent[[1]] + spent[[2]])
"""
GENES = """
import sys, daskgraph as dg
genes = int(sys.argv[1])
data = dg.simulate(nodes=genes, samples=500, modules=genes // 50, outliers=0.05).data
data.to_parquet(f"{genes}.parquet")
"""
PRODUCT = """
import time, numpy as np
x = np.random.default_rng(0).random((4000, 20_000), "float32")
start = time.process_time()
x.T @ x
print((time.process_time() - start) / len(x))
"""
SMALL = """
import timeit, daskgraph as dg
from sklearn.covariance import GraphicalLassoCV
data = dg.simulate("linear", nodes=20, samples=200).data
for work in (lambda: dg.learn(data)["score"].to_numpy(), lambda: GraphicalLassoCV().fit(data)):
    print(sorted(timeit.repeat(work, number=1, repeat=11))[5])
"""


def commands(*lines: str, program: str = DASKGRAPH) -> str:
    return " && ".join(f"{program} {line}" for line in lines)


def ecoli(args: argparse.Namespace) -> Iterator[str]:
    data = shlex.quote(str(gathered("dream5_net3")))
    shell(f"gunzip -c {data}/expression.tsv.gz > ecoli.tsv; cp {data}/regulators.txt tfs.txt")
    runner = shlex.join([args.peers, str(HERE / "peers.py")])
    portia = shell(f"{ONE_CORE} {runner} portia ecoli.tsv tfs.txt portia.tsv").cpu
    boosted = float(python(GRNBOOST2, TARGETS, program=args.peers).printed[-1])
    line = commands("learn ecoli.tsv --regulators tfs.txt --out $$", "export $$ $$.tsv")
    ours, job = shell(line).cpu, "*E. coli*, file to edges, CPU"
    yield beside(job, ours, "GRNBoost2", boosted)
    yield beside(job, ours, "PORTIA", portia)
    yield beside(job, ours, "ours on one thread", shell(ONE_CORE + line).cpu)
    yield beside("The same from Python", python(ECOLI).cpu, "PORTIA", portia)


def warm(call: str) -> float:
    """Our CPU seconds in a process that has made the call before."""
    return float(python(WARM, f"import daskgraph as dg; {call}", call).printed[-1])


def write_set(name: str) -> pd.DataFrame:
    (data := best_measured(name)).write_h5ad("set.h5ad")
    Path("tfs.txt").write_text("\n".join(regulators_among(data.var_names)))
    return data.to_df()


def cells(args: argparse.Namespace) -> Iterator[str]:
    for name in ("pbmc3k", "kang2018"):
        write_set(name)
        theirs = float(python(WARM, *CSCORE, program=args.peers).printed[-1])
        yield beside(f"`{name}`, 3,000 genes, CPU", warm("dg.learn(data)"), "CS-CORE", theirs)
    theirs = float(python(WARM, *RUSTSCENIC, program=args.peers).printed[-1])
    ours = warm("dg.learn(data, regulators=tfs)")
    yield beside("The same with regulators", ours, "rustscenic", theirs)


def report(args: argparse.Namespace) -> Iterator[str]:
    data = shlex.quote(str(gathered("kang2018") / "counts.h5ad"))
    lines = f"learn {data} --out $$", "refine $$", "report $$ $$.html"
    yield alone("`kang2018`, all genes, file to report", ours := shell(commands(*lines)))
    if args.release:
        theirs = shell(commands(*lines, program=args.release))
        yield beside("The same", ours.wall, "the release", theirs.wall)


def modules(_: argparse.Namespace) -> Iterator[str]:
    counts = write_set("tcga_gbm")
    np.log1p(1e6 * counts.div(counts.sum(axis=1), axis=0)).to_csv("logs.csv")
    theirs = float(shell(shlex.join(["Rscript", "-e", WGCNA.strip()])).printed[-1])
    ours = warm("dg.refine(dg.learn(data))")
    yield beside("`tcga_gbm`, 3,000 genes, to modules, CPU", ours, "WGCNA", theirs)


def pairs(_: argparse.Namespace) -> Iterator[str]:
    script = shlex.join([sys.executable, str(HERE / "pair_speed.py"), "--method", "published"])
    table = np.reshape(shell(f"{ONE_CORE} {script}").printed, (-1, 5))[1:].astype(float)
    for samples, theirs, _whole, ours, _difference in table:
        job = f"1,000 pairs of `published`, {samples:,.0f} samples, CPU"
        yield beside(job, ours, "plain NumPy", theirs)


def wide(args: argparse.Namespace) -> Iterator[str]:
    python(GENES, 20_000)
    shell(commands("ingest 20000.parquet --nodes-in columns --out data"))
    yield alone(
        "20,000 genes x 500 samples, `learn`", learn := shell(commands("learn data --out net"))
    )
    if args.release:
        shell(f"{args.release} ingest 20000.parquet --nodes-in columns --out earlier")
        theirs = shell(f"{args.release} learn earlier --out $$")
        yield beside("The same", learn.wall, "the release", theirs.wall)
        yield beside("The same, CPU", learn.cpu, "the release", theirs.cpu)
    for line in ("refine net", "export net edges.tsv", "report net report.html"):
        wall = shell(f"{DASKGRAPH} {line}").wall
        yield beside(f"`{line.split()[0]}` of that", wall, "its `learn`", learn.wall)


def atlas(args: argparse.Namespace) -> Iterator[str]:
    planted = set(map(frozenset, write_atlas("atlas.h5ad", args.cells)))
    product = float(python(PRODUCT).printed[0]) * args.cells
    learn, refine = (shell(f"{DASKGRAPH} {x}") for x in ("learn atlas.h5ad --out a", "refine a"))
    job = f"{args.cells:,} cells x 20,000 genes"
    yield alone(f"{job}, `learn`", f"{learn}; {gigabytes_of('a'):.2g} GB on disk")
    yield alone("`refine` of that", refine)
    yield beside("Both, CPU", learn.cpu + refine.cpu, "float32 X'X", product)
    shell(f"{DASKGRAPH} export a atlas.tsv --fdr 0.05")
    called = set(map(frozenset, pd.read_csv("atlas.tsv", sep="\t").iloc[:, :2].to_numpy()))
    yield alone("Planted edges that are significant", f"{len(called & planted) / len(planted):.1%}")
    if args.cluster:
        yield from on_workers(args)


def on_workers(args: argparse.Namespace) -> Iterator[str]:
    """The atlas on a scheduler and two workers, whose first client is killed half-way."""
    with cluster(sorted(os.sched_getaffinity(0))) as (file, processes):
        line, half = f"learn atlas.h5ad --out b --scheduler {file}", 8e-4 * args.cells
        parts = [followed(line, processes, half), followed(line, processes)]
        parts.append(followed(f"refine b --scheduler {file}", processes))
    spent = {name: np.array([part[name] for part in parts]).T for name in parts[0]}
    total = sum(cpu.sum() for cpu, _ in spent.values())
    for name, (cpu, gigabytes) in spent.items():
        figures = f"{cpu.round()} CPU s ({cpu.sum() / total:.1%}), {gigabytes.max():.2f} GB"
        yield alone(f"The {name}: killed, resumed, `refine`", figures)
    here, there = dg.load("a"), dg.load("b")
    names = "pair_nodes", "pair_estimate", "pair_q_value", "bonus", "component", "edge_weight"
    most = max(np.nanmax(abs(here[name].to_numpy() - there[name].to_numpy())) for name in names)
    yield alone("The largest difference from the local result", f"{most:.2g}")


def scaling(_: argparse.Namespace) -> Iterator[str]:
    """The scheduler and the client share the workers' cores, as the machine may have no others."""
    data, cores = shlex.quote(str(gathered("kang2018") / "counts.h5ad")), os.sched_getaffinity(0)
    seconds = []
    for count in (1, 2):
        os.sched_setaffinity(0, used := sorted(cores)[:count])
        with cluster(used) as (file, _):
            seconds.append(shell(commands(f"learn {data} --out $$ --scheduler {file}")).wall)
    yield beside("`kang2018`, all genes, one worker", seconds[0], "two workers", seconds[1])


def small(_: argparse.Namespace) -> Iterator[str]:
    ours, theirs = map(float, python(SMALL).printed)
    yield beside("20 nodes x 200, from Python, warm", ours, "`GraphicalLassoCV`", theirs)
    pandas = min(python("import pandas") for _ in range(5))
    ours = min(shell(f"{DASKGRAPH} --help") for _ in range(5))
    yield beside("`daskgraph --help`", ours.wall, "`import pandas`", pandas.wall)
    python("import daskgraph as dg; dg.simulate(nodes=200).data.to_csv('small.csv')")
    fresh = f"NUMBA_CACHE_DIR=kernels {DASKGRAPH} learn small.csv --out $$"
    yield beside("The first `learn`", shell(fresh).wall, "a later one", shell(fresh).wall)


def main() -> None:
    jobs = ecoli, cells, modules, report, pairs, wide, atlas, scaling, small
    parts = {part.__name__: part for part in jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=" ".join(parts))
    parser.add_argument("--peers", type=os.path.abspath, help="the peers' python")
    parser.add_argument("--release", help="the command of an earlier release")
    parser.add_argument("--cluster", action="store_true", help="repeat the atlas on two workers")
    parser.add_argument("--cells", type=int, default=200_000, help="of the atlas")
    args = parser.parse_intermixed_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    shell(shlex.join([sys.executable, str(HERE.parent / "deploy/compile_kernels.py")]))
    print("| Job | daskgraph | Yardstick | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for name in args.parts:
            for row in parts[name](args):
                print(row, flush=True)


if __name__ == "__main__":
    main()
