"""The task graphs of `learn` for an atlas, replayed on a model of a large cluster.

python benchmarks/cluster.py

1. `learn` runs on 20,000 simulated cells of 20,000 genes, and every task is timed.
2. It runs again on a file of a million such cells that holds no values. Its graphs are built but
   not computed, and each gives the small run's answer, stretched to the right size.
3. A real scheduler on loopback takes those graphs with empty tasks, which gives its costs.
4. The graphs are replayed. Storage is taken to serve every core as fast as this disk serves one.
"""

import heapq
import pickle
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cloudpickle
import dask
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import psutil
from anndata.io import write_elem
from atlas import write_atlas
from dask.core import get_deps
from dask.order import order
from dask.sizeof import sizeof
from dask.utils import key_split
from distributed import Client, wait
from workers import LOOPBACK

import daskgraph as dg
from daskgraph.data import selection
from daskgraph.data.survey import Survey
from daskgraph.runtime.runner import Runner
from daskgraph.steps import covariance

CORES = (2, 32, 256, 1000)
BANDWIDTH = 100e6
"""Bytes a second into each core. It is Dask's own first guess, and is not measured here."""
CELLS, FEW_CELLS, GENES = 1_000_000, 20_000, 20_000


@dataclass
class Graph:
    """One submission to the scheduler."""

    label: str
    needs: dict[Any, set[Any]]
    priority: dict[Any, int]
    client: float
    """CPU seconds of the client before it: arithmetic between the steps, and building."""
    packing: float
    """Of pickling it on the client, and of unpickling and pickling it on the scheduler."""
    timings: dict[str, list[tuple[float, int]]] = field(default_factory=lambda: defaultdict(list))
    """The CPU seconds and the bytes that each kind of task took and gave."""


class Recorder:
    """Runs `learn` and keeps its graphs. Given the `answers` of another run, it computes none."""

    def __init__(self, answers: list[Any] | None = None) -> None:
        self.given, self.answers, self.graphs, self.label = answers, [], [], ""

    def learn(self, file: Path) -> Recorder:
        compute, run = Runner.compute, Runner._run

        def computing(runner: Runner, *lazy: Any, **options: Any) -> Any:
            value = compute(runner, *lazy, **options)
            if self.given:
                value = self.stretched(self.given[len(self.answers)], lazy[0])
            self.answers.append(value)
            return value

        def running(runner: Runner, graph: Any, keys: Any, stage: str, result: Any = None) -> Any:
            self.label = stage or f"after {self.label.removeprefix('after ')}"
            with patch("dask.threaded.get", self.get):
                return run(runner, graph, keys, stage, result)

        with h5py.File(file) as opened:
            self.cells, self.clock = opened["X"].attrs["shape"][0], time.process_time()
        with (
            patch.multiple(Runner, compute=computing, _run=running),
            # Among a million cells, even the rarest genes are seen often enough.
            patch.object(selection, "unusable", seen_at_all),
            suppress(*[dg.StoreError] if self.given else []),  # Its result has no chunks.
        ):
            dg.learn(file, out=file.with_suffix(".zarr"))
        assert self.label == "write"
        return self

    def get(self, tasks: dict[Any, Any], wanted: Any, **_: Any) -> Any:
        client, started = (before := time.process_time()) - self.clock, {}
        pickle.loads(cloudpickle.dumps(tasks))
        packing = 1.5 * (time.process_time() - before)
        self.graphs.append(
            graph := Graph(self.label, get_deps(tasks)[0], order(tasks), client, packing)
        )

        def begin(key: Any, *_: Any) -> None:
            started[key] = time.process_time()

        def end(key: Any, value: Any, *_: Any) -> None:
            graph.timings[key_split(key)].append(
                (time.process_time() - started[key], sizeof(value))
            )

        hooks = [(None, None, begin, end, None)]
        value = [None] if self.given else dask.get(tasks, wanted, callbacks=hooks)
        self.clock = time.process_time()
        return value

    def stretched(self, value: Any, lazy: Any) -> Any:
        if isinstance(value, Survey):
            samples = np.resize(value.samples, (self.cells, value.samples.shape[1]))
            samples[:, 3] = np.arange(self.cells)  # Part of the hash: no cell is a copy.
            return value._replace(samples=samples)
        return np.resize(value, lazy.shape) if isinstance(lazy, da.Array) else value


def seen_at_all(data: Any) -> np.ndarray:
    return np.where(data["detected"] > 0, "ok", "constant").astype(object)


def hollow(small: Path, path: Path, cells: int) -> Path:
    """An h5ad file with as many values in each cell as `small` has, none of which is stored."""
    with h5py.File(small) as like, h5py.File(path, "w") as file:
        file.attrs.update(like.attrs)
        like.copy("var", file)
        write_elem(
            file, "obs", pd.DataFrame(index=pd.Index(map("cell{}".format, range(cells)), object))
        )
        matrix = file.create_group("X")
        matrix.attrs.update({**like["X"].attrs, "shape": (cells, like["X"].attrs["shape"][1])})
        matrix["indptr"] = np.cumsum([0, *np.resize(np.diff(like["X/indptr"]), cells)])
        for name in ("data", "indices"):
            shape, model = (matrix["indptr"][-1],), like["X"][name]
            matrix.create_dataset(name, shape, model.dtype, chunks=model.chunks)
    return path


def scheduler_costs(graphs: list[Graph], folder: Path) -> tuple[float, float, float]:
    """Its CPU seconds to take a task in and to see it run, and the wall time of an empty graph."""
    with ExitStack() as stack:

        def start(line: str) -> psutil.Process:
            command = [sys.executable, "-m", "dask", *f"{line} {LOOPBACK}".split()]
            process = psutil.Popen([*command, "--scheduler-file", file], stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        def spent() -> float:
            return sum(scheduler.cpu_times()[:2])

        file = str(folder / "scheduler.json")
        scheduler, futures, count = start("scheduler --port 0"), [], 0
        client = stack.enter_context(Client(scheduler_file=file, timeout=60))
        first = spent()
        for number, graph in enumerate(graphs):
            name = {key: (f"{key_split(key)}-{number}", k) for k, key in enumerate(graph.needs)}
            tasks = {
                name[key]: (len, [name[x] for x in needs]) for key, needs in graph.needs.items()
            }
            ends = graph.needs.keys() - set().union(*graph.needs.values())
            futures += client.get(tasks, [name[key] for key in ends], sync=False)
            count += len(tasks)
        while not _has(client, count):
            time.sleep(0.2)
        taken = spent()
        for _ in range(2):
            start("worker --nthreads 8 --no-nanny --memory-limit 0")
        wait(futures)
        ran, trips = spent(), []
        for k in range(20):
            before = time.perf_counter()
            client.get({f"trip-{k}": (len, [])}, f"trip-{k}")
            trips.append(time.perf_counter() - before)
    return (taken - first) / count, (ran - taken) / count, float(np.median(trips))


def _has(client: Client, tasks: int) -> bool:
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) >= tasks


def measured(graph: Graph, small: Graph, taller: float) -> dict[Any, tuple[float, float]]:
    """The seconds and bytes of each task, from the small run's tasks of its kind, in turn.

    Kinds that multiply with the cells work on runs, which are so much `taller` in the atlas.
    """
    counts, seen, found = Counter(map(key_split, graph.needs)), Counter[str](), {}
    for key in graph.needs:
        kind = key_split(key)
        # The small run's trees have no inner levels.
        like = small.timings.get(kind) or small.timings.get(kind.replace("partial", "aggregate"))
        seconds, size = like[seen[kind] % len(like)] if like else (0, 0)
        seen[kind] += 1
        if kind == "products":
            seconds *= taller * covariance.RUNS_PER_TASK
        elif like and counts[kind] > len(like) and "partial" not in kind:
            # The subsample is as large as ever, in more pieces.
            is_shared = graph.label == "pairs.subsample" and kind != "load"
            scale = len(like) / counts[kind] if is_shared else taller
            seconds, size = seconds * scale, size * scale
        found[key] = seconds, size
    return found


def makespan(graph: Graph, tasks: dict[Any, Any], cores: int, per_task: float) -> float:
    """Ready tasks go to free cores in Dask's order, through a scheduler that takes one at a time.

    A task runs where its largest input is, and fetches the others.
    """
    waiting, users = {key: len(needs) for key, needs in graph.needs.items()}, defaultdict(list)
    for key, needs in graph.needs.items():
        for need in needs:
            users[need].append(key)
    by_priority = sorted(graph.needs, key=graph.priority.get)
    place = {key: k for k, key in enumerate(by_priority)}
    ready, running, now, sent = (
        [place[key] for key in by_priority if not waiting[key]],
        [],
        0.0,
        0.0,
    )
    while ready or running:
        while ready and len(running) < cores:
            key = by_priority[heapq.heappop(ready)]
            fetched = sum(sorted(tasks[need][1] for need in graph.needs[key])[:-1])
            sent = max(sent, now) + per_task
            heapq.heappush(running, (sent + fetched / BANDWIDTH + tasks[key][0], place[key]))
        now, ended = heapq.heappop(running)
        for user in users[by_priority[ended]]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, place[user])
    return now


def replay(
    plan: list[Graph], small: list[Graph], costs: tuple[float, float, float]
) -> pd.DataFrame:
    """For each stage, its tasks, their CPU seconds, its serial seconds, and its time by cores."""
    (intake, per_task, trip), rows = costs, []
    runs = [sum(key_split(key) == "read.survey" for key in x[0].needs) for x in (plan, small)]
    taller = (CELLS / runs[0]) / (FEW_CELLS / runs[1])
    for graph, like in zip(plan, small, strict=True):
        assert graph.label == like.label
        tasks = measured(graph, like, taller)
        row = {"stage": graph.label, "tasks": len(tasks), "work": sum(s for s, _ in tasks.values())}
        row |= {"client": graph.client, "submit": graph.packing + intake * len(tasks) + trip}
        row["scheduler"], row["path"] = per_task * len(tasks), makespan(graph, tasks, len(tasks), 0)
        serial = row["client"] + row["submit"]
        rows.append(row | {n: serial + makespan(graph, tasks, n, per_task) for n in CORES})
    return pd.DataFrame(rows).groupby("stage", sort=False).sum()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_atlas(warm := folder / "warm.h5ad", 2500, 500)
        dg.learn(warm)
        write_atlas(file := folder / "small.h5ad", FEW_CELLS, GENES)
        # With a task for each run of cells, the small run too has sums to add up.
        with patch.object(covariance, "RUNS_PER_TASK", 1):
            small = Recorder().learn(file)
        for size in (CELLS // 4, CELLS // 2, CELLS):
            plan = Recorder(small.answers).learn(hollow(file, folder / f"{size}.h5ad", size)).graphs
            tasks, seconds = sum(len(g.needs) for g in plan), sum(g.client for g in plan)
            print(f"{size:,} cells: {tasks:,} tasks in {len(plan)} graphs, client {seconds:.1f} s")
        costs = scheduler_costs(plan, folder)
    print(
        "scheduler: {:.2f} ms to take a task in, {:.2f} to run it, {:.0f} for a round trip".format(
            *np.multiply(costs, 1e3)
        )
    )
    table = replay(plan, small.graphs, costs)
    table.loc["all"] = total = table.sum()
    print(table.round(1).astype({"tasks": int}).to_string())
    for cores in CORES:
        efficiency = (total["work"] + total["client"]) / cores / total[cores]
        print(f"{cores:,} cores: {total[cores]:,.0f} s, efficiency {efficiency:.0%}")


if __name__ == "__main__":
    main()
