"""CPU time per pair of `learn(method="exhaustive")` beside a plain NumPy version, on one core.

    python benchmarks/pair_speed.py FOLDER/tools/plain_pairs.py

The plain version needs statsmodels. Our time is the whole call, ingestion and cleaning included.
"""

import argparse
import itertools
import runpy
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import daskgraph as dg

NODES, PLAIN_PAIRS = 50, 30


def cpu_seconds(work: Callable[[], object]) -> float:
    """The median of three runs, after one that warms up."""
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times[1:]))


def compare(plain_pair: Callable[..., float], samples: int) -> str:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(samples, NODES))
    for k in range(1, NODES):
        x[:, k] = 0.6 * x[:, rng.integers(k)] + 0.8 * x[:, k]
    bad = samples // 10
    x[:bad] = rng.normal(0, 30**0.5, (bad, NODES))
    frequencies = rng.normal(0, 0.1, (NODES, 25))
    pairs = list(itertools.combinations(range(NODES), 2))
    options = {"method": "exhaustive", "ridge": 0.1, "bandwidth": 10, "features": 50}
    plain = cpu_seconds(lambda: [plain_pair(x, frequencies, *p, 0.1) for p in pairs[:PLAIN_PAIRS]])
    ours = cpu_seconds(lambda: dg.learn(x, **options)["partial_correlation"].to_numpy())
    plain, ours = 1e3 * plain / PLAIN_PAIRS, 1e3 * ours / len(pairs)
    return f"{samples}\t{plain:.1f}\t{ours:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plain_pairs", help="the file with the plain version's `pair`")
    plain_pair = runpy.run_path(parser.parse_args().plain_pairs)["pair"]
    print("samples\tplain_ms\tdaskgraph_ms")
    with threadpool_limits(1):
        for samples in (200, 800, 5000):
            print(compare(plain_pair, samples), flush=True)


if __name__ == "__main__":
    main()
