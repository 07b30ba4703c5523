"""A scheduler and one-thread workers as real processes on loopback, and what each spends."""

import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import psutil
from costs import DASKGRAPH
from distributed import Client

import daskgraph as dg

LOOPBACK = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard"


@contextmanager
def cluster(cores: Sequence[int]) -> Iterator[tuple[str, dict[str, psutil.Process]]]:
    """The scheduler file, and the processes by name. Each warm worker has 3 GB and one core."""
    with ExitStack() as stack:
        file, processes = str(Path.cwd() / f"scheduler-{uuid4().hex}.json"), {}

        def start(name: str, line: str) -> psutil.Process:
            command = [sys.executable, "-m", "dask", *f"{line} {LOOPBACK}".split()]
            process = psutil.Popen([*command, "--scheduler-file", file], stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return processes.setdefault(name, process)

        start("scheduler", "scheduler --port 0")
        for core in cores:
            line = "worker --nthreads 1 --no-nanny --memory-limit 3GB"
            start(f"worker {core}", line).cpu_affinity([core])
        with Client(scheduler_file=file, timeout=60) as client:
            client.wait_for_workers(len(cores))
            dg.learn(dg.simulate(nodes=100, modules=2).data, client=client)
        yield file, processes


def followed(
    line: str, processes: dict[str, psutil.Process], until: float = float("inf")
) -> dict[str, tuple[float, float]]:
    """Each process's CPU seconds and most gigabytes during a command, which is the client.

    That is killed once they have spent so many seconds together.
    """
    client = psutil.Popen(shlex.split(f"{DASKGRAPH} {line}"), stdout=subprocess.DEVNULL)
    before = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
    spent: dict[str, tuple[float, float]] = {}
    while client.poll() is None:
        for name, process in (processes | {"client": client}).items():
            most = max(process.memory_info().rss / 1e9, spent.get(name, (0, 0))[1])
            spent[name] = sum(process.cpu_times()[:2]) - before.get(name, 0), most
        if sum(cpu for cpu, _ in spent.values()) > until:
            client.kill()
        time.sleep(0.2)
    assert client.returncode == 0 or until < float("inf"), line
    return spent
