"""Wall time and peak memory of each command as the nodes or the samples grow tenfold.

python benchmarks/scale.py
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(sys.executable).with_name("daskgraph")
SIZES = ((100, 100), (300, 3000), (3000, 3000), (300, 30000))


def ingest_simulation(samples: int, nodes: int, path: Path) -> None:
    import daskgraph as dg  # In a process of its own: a child starts with its parent's peak memory.

    data, _ = dg.simulate(nodes=nodes, samples=samples, modules=nodes // 50, outliers=0.05)
    dg.ingest(data, path)


def measure(line: str, folder: str) -> str:
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([COMMAND, *line.split()], cwd=folder, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"daskgraph {line} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**20:.1f} GB"


def main() -> None:
    print("samples\tnodes\tlearn\trefine\texport")
    for samples, nodes in SIZES:
        with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(1) as pool:
            pool.apply(ingest_simulation, (samples, nodes, Path(folder, "data.zarr")))
            lines = (
                "learn data.zarr --out net.zarr",
                f"refine net.zarr --components {max(nodes // 500, 2)}",
                "export net.zarr edges.tsv",
            )
            print(samples, nodes, *(measure(line, folder) for line in lines), sep="\t", flush=True)


if __name__ == "__main__":
    main()
