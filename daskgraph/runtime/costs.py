"""What `learn` and `refine` will take, from the size of the input alone.

The rates are those of one core of the machine in docs/method/speed.md, and
benchmarks/planner.py sets them against real runs.
"""

import math
from datetime import timedelta
from typing import NamedTuple

from dask.utils import format_bytes

from daskgraph.options import Method
from daskgraph.stats.conditioning import pair_count, partners_per_node
from daskgraph.stats.covariance import STRIPE
from daskgraph.stats.kernel import MOST_SAMPLES

PROCESS_BYTES, SAMPLE_BYTES = 340 * 2**20, 3000
START_SECONDS = 2.2
"""Of importing the libraries and loading the kernels."""
RUN_VALUES = 2**23
MULTIPLY_ADD_SECONDS, SPARSE_ADD_SECONDS = 2e-11, 8e-10


class Plan(NamedTuple):
    """What `learn` will do. Memory and disk are in bytes."""

    method: Method
    nodes: int
    samples: int
    pairs: int
    tested: int
    """At most so many pairs get an estimate of their own."""
    tiles: int
    """Of the covariance."""
    worker_memory: int
    """Of a worker with one thread."""
    thread_memory: int
    """Of each further thread."""
    shared_memory: int
    """What a cluster's workers hold between them, if they have no folder in common."""
    disk: int
    """At its most, with the checkpoints."""
    result_disk: int
    cpu_seconds: float
    refine_cpu_seconds: float
    """With its default options. It needs no more memory than `learn`."""

    def __str__(self) -> str:
        learn, refine = (timedelta(seconds=round(x)) for x in self[-2:])
        return (
            f"method: {self.method}, on {self.samples:,} samples x {self.nodes:,} nodes\n"
            f"pairs: {self.pairs:,}, of which up to {self.tested:,} are tested\n"
            f"tiles: {self.tiles:,}\n"
            f"memory per worker: {format_bytes(self.worker_memory)}, plus "
            f"{format_bytes(self.thread_memory)} for each further thread\n"
            f"disk: {format_bytes(self.disk)} during the run, "
            f"{format_bytes(self.result_disk)} after it\n"
            f"CPU time: about {learn} over all cores, and {refine} for refine"
        )


def estimate(method: Method, nodes: int, samples: int, neighbors: int, stored: float) -> Plan:
    """`stored` is how many values are not 0."""
    values, pairs, rank = nodes * samples, pair_count(nodes, neighbors), min(nodes, samples)
    is_sparse, is_summed = stored < values / 2 and samples > STRIPE, samples > nodes
    directions = rank if rank <= STRIPE else 256
    if is_sparse:
        products = min(
            stored**2 / samples * SPARSE_ADD_SECONDS, values * nodes * MULTIPLY_ADD_SECONDS
        )
        work, data = 4e-7 * stored + products, 3 * stored
    else:
        work, data = (
            values * (3e-7 + (12 * min(rank, 1024) + rank) * MULTIPLY_ADD_SECONDS),
            4 * values,
        )
    square = 4 * nodes**2 * (is_sparse or is_summed)
    spectrum = 4e-10 * rank**3 if rank <= STRIPE else 1024 * nodes * rank * MULTIPLY_ADD_SECONDS
    screen = 1.5 * directions * MULTIPLY_ADD_SECONDS + 1.5e-8
    work += spectrum + 1.5e-8 * square + pairs * screen + 2e-4 * nodes
    refine = spectrum + 1e-8 * square + nodes**2 / 2 * screen + 1e-5 * samples
    refine += nodes * (1e-4 + 1.8e-6 * min(rank, 200))
    tested, held = pairs, 0
    if method in ("screened", "linear"):
        tested = min(nodes * partners_per_node(nodes, neighbors, is_sparse), pairs) * (
            method == "screened"
        )
        work += tested * (1e-4 + 1.5e-7 * min(samples, MOST_SAMPLES) * (not is_sparse))
    elif method == "classical":
        work, held = work + 4e-10 * nodes**3, 16 * values
    elif method == "glasso":
        work, held = work + 1e-6 * pairs * samples + 3e-7 * nodes**3, 32 * values + 160 * nodes**2
    else:
        work += tested * (1.4e-4 + 3.3e-7 * samples) * (2 if method == "published" else 1)
    thread = 24 * min(nodes, STRIPE) ** 2 + 40 * min(values, RUN_VALUES)
    result = int(data + square * is_summed + 4 * nodes * directions + 300 * nodes + 60 * tested)
    result += 4 * nodes * neighbors * (method == "linear")  # Its estimates are the whole screen.
    kept = int(2 * result + 1.5 * square + pairs / 2 + 4 * nodes * min(samples, MOST_SAMPLES))
    return Plan(
        method,
        nodes,
        samples,
        pairs,
        tested,
        math.ceil(nodes / STRIPE) ** 2,
        worker_memory=PROCESS_BYTES + SAMPLE_BYTES * samples + thread + held + 200 * tested,
        thread_memory=thread,
        shared_memory=kept,
        disk=result + kept,
        result_disk=result,
        cpu_seconds=START_SECONDS + work,
        refine_cpu_seconds=START_SECONDS + refine,
    )
