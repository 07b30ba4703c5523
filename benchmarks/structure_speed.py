"""The speed of `refine`, on one core: beside the paper's algorithm, and on large graphs.

python benchmarks/structure_speed.py
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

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


def beside_the_authors() -> None:
    """The published solver, and 1,000 steps of the paper's algorithm, on 200 nodes."""
    print("beta\tblock MM's objective\ts\tours\ts")
    shape = {"nodes": 200, "modules": 4, "graph": "random", "samples": 6000}
    covariance = dg.simulate("laplacian", **shape).data.cov().to_numpy()
    dg.refine(covariance[:9, :9], solver="published")  # Load the kernels.
    for beta in (10, 10_000):
        start = time.process_time()
        _, plain = block_mm(covariance, 4, beta, steps=1000)
        middle = time.process_time()
        net = dg.refine(covariance, components=4, solver="published", beta=beta)
        cells = plain[-1], middle - start, net["objective"][-1], time.process_time() - middle
        print(beta, *(f"{float(cell):.2f}" for cell in cells), sep="\t")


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
    beside_the_authors()
    at_scale()
