"""What `learn` will take, from the size of its input alone.

The rates are those of one core of the machine in docs/speed.md. Expect a factor of two either way.
"""

from datetime import timedelta
from typing import NamedTuple

from dask.utils import format_bytes

from daskgraph.options import Method
from daskgraph.runtime.blocks import BLOCK_VALUES, WHOLE_BYTES, stripes
from daskgraph.runtime.pairs import TILE_VALUES, tile_count
from daskgraph.runtime.spectra import SKETCH_RANK, is_exact
from daskgraph.stats.conditioning import most_tested, pair_count

PROCESS_BYTES = 300 * 2**20
GATHERED_VALUES = 10 * TILE_VALUES
"""A tile reads the ends of its pairs, and what they are conditioned on."""
COPIES = 8
"""Of the data, in float32, at the height of the cleaning."""
MULTIPLY_ADD_SECONDS = 4.6e-11
"""In float32; twice that in float64."""


class Plan(NamedTuple):
    """What `learn` will do. Memory and disk are in bytes."""

    method: Method
    nodes: int
    samples: int
    pairs: int
    tested: int
    """At most so many pairs get an estimate of their own."""
    tiles: int
    """Of pairs: what is resumed."""
    worker_memory: int
    """Of a worker with one thread."""
    thread_memory: int
    """Of each further thread."""
    shared_memory: int
    """What the workers hold between them besides, or spill to disk."""
    disk: int
    """At its most, with the checkpoints."""
    result_disk: int
    cpu_seconds: float

    def __str__(self) -> str:
        return (
            f"method: {self.method}, on {self.samples:,} samples x {self.nodes:,} nodes\n"
            f"pairs: {self.pairs:,}, of which up to {self.tested:,} are tested\n"
            f"tiles: {self.tiles:,}\n"
            f"memory per worker: {format_bytes(self.worker_memory)}, plus "
            f"{format_bytes(self.thread_memory)} for each further thread, plus its share of "
            f"{format_bytes(self.shared_memory)} that can spill to disk\n"
            f"disk: {format_bytes(self.disk)} during the run, "
            f"{format_bytes(self.result_disk)} after it\n"
            f"CPU time: about {timedelta(seconds=round(self.cpu_seconds))}, over all cores"
        )


def estimate(method: Method, nodes: int, samples: int, neighbors: int, stored: int) -> Plan:
    values, cells, pairs = nodes * samples, nodes * neighbors, pair_count(nodes, neighbors)
    rank = min(nodes, samples) if is_exact(nodes, samples) else SKETCH_RANK
    product = samples * MULTIPLY_ADD_SECONDS
    cleaning = values * (4e-7 + 20 * rank * MULTIPLY_ADD_SECONDS) + 1e-9 * rank**3
    screen = pairs * (product + 2e-9)
    tested, tiles, held, dense = pairs, 0, 24 * rank * samples, 4 * cells
    if method == "screened":
        tested, dense = most_tested(nodes, neighbors), 0
        tiles = 2 * len(stripes(nodes, samples)) + tile_count(tested, samples)
        ranking = cells * (product + 6e-9) + nodes * (1.6e-4 + 4e-8 * samples)
        work, held = screen + ranking + tested * (1e-4 + 2.5e-7 * samples), held + 2000 * nodes
    elif method == "linear":
        tested, tiles, work = 0, len(stripes(nodes, samples)), screen + cells * (2 * product + 1e-8)
    elif method == "exhaustive":
        tiles, work = tile_count(tested, samples), tested * (3e-4 + 4.5e-7 * samples)
    elif method == "classical":
        work, held = 2 * nodes**2 * product + 4e-10 * nodes**3, 16 * values + 32 * nodes**2
    else:
        work, held = 1e-6 * pairs * samples + 3e-7 * nodes**3, 16 * values + 160 * nodes**2
    lists, tile = 80 * tested, 2**25 + 64 * min(values, BLOCK_VALUES)
    if 4 * values <= WHOLE_BYTES:
        held += 8 * values
    else:
        tile += 4 * GATHERED_VALUES
    result = 8 * values + dense + 2 * lists
    return Plan(
        method,
        nodes,
        samples,
        pairs,
        tested,
        tiles,
        worker_memory=PROCESS_BYTES + tile + held + 3 * lists,
        thread_memory=tile,
        shared_memory=4 * COPIES * values,
        disk=result + 12 * values + 2 * lists + 2500 * nodes,
        result_disk=result,
        cpu_seconds=1 + cleaning + work + 7e-9 * cells,
    )
