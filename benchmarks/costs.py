"""What a command costs as a fresh process, and a row of the table that sets it by its yardstick."""

import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

DASKGRAPH = shlex.quote(str(Path(sys.executable).with_name("daskgraph")))
ONE_CORE = "export OMP_NUM_THREADS=1 DASK_NUM_WORKERS=1;"
METER = """
import os, resource, sys
failed = os.system(sys.argv[1])
print("", *resource.getrusage(resource.RUSAGE_CHILDREN)[:3])
sys.exit(bool(failed))
"""
"""A small parent, since a process inherits the peak memory of the one that starts it."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float
    printed: list[str]

    def __str__(self) -> str:
        return f"{self.wall:.3g} s, {self.cpu:.4g} CPU s, {self.gigabytes:.2g} GB"


def shell(line: str) -> Cost:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-Sc", METER, line], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{line}\n{done.stderr}")
    *printed, user, system, peak = done.stdout.split()
    wall, cpu = time.perf_counter() - start, float(user) + float(system)
    return Cost(wall, cpu, int(peak) * 1024 / 1e9, printed)


def python(code: str, *arguments: object, program: str = sys.executable) -> Cost:
    return shell(shlex.join([program, "-c", code, *map(str, arguments)]))


def gigabytes_of(path: str) -> float:
    return sum(file.stat().st_size for file in Path(path).rglob("*")) / 1e9


def beside(job: str, ours: float, name: str, theirs: float) -> str:
    ratio = f"{ours / theirs:.2f}" if ours > 0.3 * theirs else f"1/{theirs / ours:.3g}"
    return f"| {job} | {ours:.4g} s | {name} {theirs:.4g} s | {ratio} |"


def alone(job: str, figure: object) -> str:
    return f"| {job} | {figure} | | |"
