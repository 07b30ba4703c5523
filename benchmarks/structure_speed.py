"""The speed of `refine`, on one core: beside the authors' solvers, and on large graphs.

python benchmarks/structure_speed.py FOLDER
"""

import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import daskgraph as dg

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from twins import block_mm

CASES = {
    "20,000 nodes in 100 modules": ({"nodes": 20000, "modules": 100, "density": 0.04}, 100),
    "the same, their number chosen": ({"nodes": 20000, "modules": 100, "density": 0.04}, None),
    "5,000 nodes, connected": ({"nodes": 5000, "density": 0.002}, 1),
    "20,000 nodes, connected": ({"nodes": 20000, "graph": "grid"}, 1),
}
SAMPLES = 500


def beside_the_authors(folder: Path) -> None:
    print("beta\tR's objective\tR, s\tblock MM in NumPy\tours\tto R's objective, s\tin all, s")
    covariance = np.loadtxt(folder / "large_S.csv", delimiter=",")
    dg.refine(covariance[:9, :9], solver="published")  # Load the kernels.
    for name in ("large", "large_default"):
        r = json.loads((folder / f"{name}_result.json").read_text())
        start = time.process_time()
        net = dg.refine(covariance, components=4, solver="published", beta=r["final_beta"])
        seconds, history = time.process_time() - start, net["objective"].to_numpy()
        share = (np.argmax(history <= r["objective"]) + 1) / len(history)
        start = time.process_time()
        _, plain = block_mm(covariance, 4, r["final_beta"], steps=1000)
        print(
            f"{r['final_beta']}\t{r['objective']:.2f}\t{r['cpu_seconds']:.0f}\t"
            f"{plain[-1]:.2f} in {time.process_time() - start:.1f} s\t{history[-1]:.2f}\t"
            f"{share * seconds:.2f}\t{seconds:.2f}"
        )


def learn(shape: dict, out: Path) -> None:
    data, _ = dg.simulate("laplacian", **{"graph": "random"} | shape, samples=SAMPLES)
    dg.learn(data, method="linear", out=out)


def refine(path: Path, components: int | None, signed: bool) -> str:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    start = time.process_time()
    net = dg.refine(dg.load(path), components=components, signed=signed)
    outcome, peak = net.attrs["refinement"], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        f"{time.process_time() - start:.0f} s, {peak / 2**20:.1f} GB, {net.sizes['edge']:,} edges, "
        f"{outcome['components']} modules, {'approximate' if outcome['approximate'] else 'exact'}"
    )


def at_scale() -> None:
    print("\ngraph\tsigned\tplain")
    fresh = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        for name, (shape, components) in CASES.items():
            path = Path(folder, "-".join(map(str, shape.values())))
            fresh.apply(learn, (shape, path))
            cells = (fresh.apply(refine, (path, components, signed)) for signed in (True, False))
            print(name, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    beside_the_authors(Path(sys.argv[1], "spectral_reference"))
    at_scale()
