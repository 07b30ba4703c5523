"""CPU time of each way to read a result, beside that of the `learn` that made it.

python benchmarks/results.py FOLDER [--nodes 20000] [--samples 500]

The result is kept in FOLDER, and learned only if it is not there.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import daskgraph as dg


def timed(job: str, call: Callable[[], object], file: Path | None = None) -> None:
    start = time.process_time()
    call()
    size = f"{file.stat().st_size / 1e6:8.1f} MB" if file else ""
    print(f"{job:28}{time.process_time() - start:7.1f} s{size}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=500)
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    learned, modules = args.folder / "net.zarr", args.nodes // 200
    if not learned.exists():
        data = dg.simulate(nodes=args.nodes, samples=args.samples, modules=modules).data
        timed("learn", partial(dg.learn, data, out=learned))
    net = dg.refine(dg.load(learned), components=modules)
    timed("edges", partial(dg.edges, net))
    timed("edges, top 10,000", partial(dg.edges, net, top=10_000))
    timed("edges, fdr 0.05", partial(dg.edges, net, fdr=0.05))
    timed("nodes", partial(dg.nodes, net))
    for name, format in (("edges.tsv", None), ("scenic.tsv", "scenic"), ("net.graphml", None)):
        file = args.folder / name
        timed(f"export {name}", partial(dg.export, net, file, format=format), file)
    page = args.folder / "report.html"
    timed("report", partial(dg.report, net, page), page)


if __name__ == "__main__":
    main()
