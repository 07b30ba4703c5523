"""What `--dry-run` foretells, over what the run then takes.

python benchmarks/planner.py
"""

import os
import shlex
import tempfile

import pandas as pd
from atlas import write_atlas
from costs import DASKGRAPH, gigabytes_of, shell
from human import best_measured
from public_data import gathered

import daskgraph as dg
from daskgraph.runtime.cores import cores

SIMULATED = {
    "screened": [(40, 12_000), (800, 4000), (3000, 2500), (100_000, 200), (150, 25_000)],
    "linear": [(300, 9000)],
    "exhaustive": [(600, 200)],
    "published": [(400, 80)],
    "classical": [(3000, 1500)],
    "glasso": [(500, 120)],
}


def compare(file: str, method: str = "screened") -> dict[str, float]:
    plan, out = dg.plan(file, method=method), tempfile.mkdtemp(dir=".")
    learn = shell(f"{DASKGRAPH} learn {shlex.quote(file)} --method {method} --out {out}")
    disk, refine = gigabytes_of(out), shell(f"{DASKGRAPH} refine {out}")
    memory = plan.worker_memory + (cores() - 1) * plan.thread_memory
    return {
        "CPU s": learn.cpu,
        "refine's": refine.cpu,
        "GB": learn.gigabytes,
        "time": plan.cpu_seconds / learn.cpu,
        "refine": plan.refine_cpu_seconds / refine.cpu,
        "memory": memory / 1e9 / learn.gigabytes,
        "disk": plan.result_disk / 1e9 / disk,
    }


def main() -> None:
    rows = {}
    for method, sizes in SIMULATED.items():
        for samples, nodes in sizes:
            data = dg.simulate(
                nodes=nodes, samples=samples, modules=nodes // 40, outliers=0.03
            ).data
            dg.ingest(data, "data.zarr", overwrite=True)
            rows[f"{method}, {samples:,} x {nodes:,}"] = compare("data.zarr", method)
    for name in ("tcga_gbm", "kang2018"):
        best_measured(name).write_h5ad("set.h5ad")
        rows[f"{name}, 3,000 genes"] = compare("set.h5ad")
    write_atlas("atlas.h5ad", 20_000)
    rows["20,000 cells x 20,000"] = compare("atlas.h5ad")
    rows["kang2018"] = compare(str(gathered("kang2018") / "counts.h5ad"))
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        main()
