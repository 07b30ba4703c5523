"""How a run scales on a cluster of real processes, all on loopback.

python benchmarks/cluster.py workers [NODES]      one worker against two; needs two idle cores
python benchmarks/cluster.py scheduler [NODES]    the scheduler's time and traffic for each task
"""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import numpy as np
import psutil
from distributed import Client

import daskgraph as dg

SAMPLES = 500
CORES = 1000
TILES = ("screen:screen_sums", "candidates:screen_candidates", "pairs:screened_tile")
LOOPBACK = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0"


class Meter:
    """A relay in front of a port, which counts the bytes that pass either way."""

    def __init__(self, port: int) -> None:
        self.server, self.sizes = socket.create_server(("127.0.0.1", 0)), []
        self.address = f"tcp://127.0.0.1:{self.server.getsockname()[1]}"
        threading.Thread(target=self.accept, args=(port,), daemon=True).start()

    def accept(self, port: int) -> None:
        while True:
            ends = self.server.accept()[0], socket.create_connection(("127.0.0.1", port))
            for way in (ends, ends[::-1]):
                threading.Thread(target=self.copy, args=way, daemon=True).start()

    def copy(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                self.sizes.append(len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@contextmanager
def cluster(
    workers: int, folder: Path, metered: bool = False
) -> Iterator[tuple[Client, Meter, list[psutil.Process]]]:
    """A client of warm one-thread workers. The first process is the scheduler."""
    with ExitStack() as stack:

        def start(line: str) -> psutil.Process:
            command = [sys.executable, "-m", "dask", *f"{line} {LOOPBACK}".split()]
            process = stack.enter_context(psutil.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        file = folder / f"scheduler-{uuid4().hex}.json"
        processes = [start(f"scheduler --port 0 --no-dashboard --scheduler-file {file}")]
        with Client(scheduler_file=str(file), timeout=60) as direct:
            meter = Meter(int(direct.scheduler.address.rpartition(":")[2]))
            address = meter.address if metered else direct.scheduler.address
        line = f"worker {address} --nthreads 1 --no-nanny --memory-limit 0"
        processes += [start(line) for _ in range(workers)]
        client = stack.enter_context(Client(address, timeout=60))
        client.wait_for_workers(workers)
        dg.learn(
            dg.simulate(nodes=100, samples=1000, modules=2).data, client=client, method="exhaustive"
        )
        yield client, meter, processes


def learn(client: Client, folder: Path) -> float:
    start = time.perf_counter()
    dg.learn(folder / "data.zarr", out=folder / "net.zarr", overwrite=True, client=client)
    return time.perf_counter() - start


def workers(folder: Path) -> None:
    """With a spare core, a lone worker pays nothing for the scheduler, the client or zarr's I/O."""
    cores, seconds = sorted(os.sched_getaffinity(0)), {}
    for count, allowed in ((1, 2), (1, 1), (2, 2)):
        for thread in psutil.Process().threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores[:allowed])
        with cluster(count, folder) as (client, *_):
            seconds[count, allowed] = learn(client, folder)
    print(f"two workers on two cores: {seconds[2, 2]:.1f} s")
    for allowed, where in ((2, "two cores"), (1, "one core")):
        ratio = seconds[1, allowed] / seconds[2, 2]
        print(f"one worker on {where}: {seconds[1, allowed]:.1f} s, {ratio:.2f} times as long")


def finished_tasks(dask_scheduler) -> list[float]:
    """How many tasks have ended, how many of those are tiles, and the CPU seconds of the tiles."""
    kinds, metrics = dask_scheduler.task_prefixes, dask_scheduler.cumulative_worker_metrics
    done = {name: kind.state_counts["memory"] for name, kind in kinds.items()}
    seconds = sum(n for key, n in metrics.items() if "thread-cpu" in key and {*key} & {*TILES})
    return [sum(done.values()), sum(done.get(name, 0) for name in TILES), seconds]


def scheduler(folder: Path) -> None:
    with cluster(2, folder, metered=True) as (client, meter, processes):

        def reading() -> np.ndarray:
            own, *others = (sum(process.cpu_times()[:2]) for process in processes)
            clocks = [time.perf_counter(), own, sum(meter.sizes), sum(others)]
            return np.append(clocks, client.run_on_scheduler(finished_tasks))

        time.sleep(2)  # Workers send their metrics with their heartbeats.
        first = reading()
        time.sleep(20)
        idle = (before := reading()) - first
        learn(client, folder)
        time.sleep(2)
        spent = reading() - before
    _, own, traffic, work, tasks, tiles, in_tiles = spent - idle * spent[0] / idle[0]
    each, size, rate = own / tasks, traffic / tasks, CORES * tiles / in_tiles
    print(f"{tasks:,.0f} tasks, {tiles:,.0f} of them tiles; {work:.0f} CPU s on the workers")
    print(f"scheduler, less its idle rate: {own:.1f} CPU s and {traffic / 1e6:.1f} MB")
    print(f"that is the least that any cluster can take, and the work of {work / own:.0f} cores")
    print(f"for each task: {each * 1e3:.2f} ms and {size / 1e3:.1f} kB")
    print(
        f"{CORES:,} cores on tiles of {in_tiles / tiles:.1f} s end {rate:.0f} a second: "
        f"{rate * each:.0%} of the scheduler's core and {rate * size / 1e6:.1f} MB/s"
    )


def main() -> None:
    measure, nodes = {"workers": (workers, 20_000), "scheduler": (scheduler, 50_000)}[sys.argv[1]]
    nodes = int(sys.argv[2]) if sys.argv[2:] else nodes
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        data, _ = dg.simulate(nodes=nodes, samples=SAMPLES, modules=nodes // 50, outliers=0.05)
        dg.ingest(data, Path(folder, "data.zarr"))
        measure(Path(folder))


if __name__ == "__main__":
    main()
