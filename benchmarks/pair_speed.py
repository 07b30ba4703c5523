"""CPU time per pair of `exhaustive` or `published` beside a plain NumPy version, on one core.

    python benchmarks/pair_speed.py --method published

That version is in tests/twins.py. Both sides get the same values and features. `daskgraph_ms` is
a pair's share of the whole call, ingestion included. For `published`, the same estimator, `pair_ms`
is what one more pair adds to the call, and `difference` the median one between the two estimates.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from statsmodels.robust.scale import qn_scale
from threadpoolctl import threadpool_limits

import daskgraph as dg
from daskgraph.robust.fourier import frequencies

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import twins

NODES, PLAIN_PAIRS = 50, 30
OPTIONS = {"ridge": 0.1, "features": 50}


def cpu_seconds(work: Callable[[], object]) -> float:
    """The median of three runs, after one that warms up."""
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times[1:]))


def plain_pair(x: np.ndarray, draws: np.ndarray, pair: tuple[int, int]) -> float:
    features, ends = twins.published_features(x, draws, list(pair))
    residuals = (twins.published_residuals(features, y, OPTIONS["ridge"]) for y in ends)
    a, b = (r / qn_scale(r) for r in residuals)  # The twin's own Qn is quadratic.
    plus, minus = qn_scale(a + b) ** 2, qn_scale(a - b) ** 2
    return (plus - minus) / (plus + minus)


def compare(samples: int, method: str) -> str:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(samples, NODES))
    for k in range(1, NODES):
        x[:, k] = 0.6 * x[:, rng.integers(k)] + 0.8 * x[:, k]
    bad = samples // 10
    x[:bad] = rng.normal(0, 30**0.5, (bad, NODES))
    x = (x - x.mean(0)) / x.std(0)
    draws = frequencies([str(k) for k in range(NODES)], 25, seed=0)
    pairs = list(itertools.combinations(range(NODES), 2))
    some = pairs[:: len(pairs) // PLAIN_PAIRS]

    def plain() -> list[float]:
        return [plain_pair(x, draws, pair) for pair in some]

    def ours(**regulators: list[str]) -> np.ndarray:
        return dg.learn(x, method=method, **OPTIONS, **regulators)["partial_correlation"].to_numpy()

    theirs, whole = 1e3 * cpu_seconds(plain) / len(some), 1e3 * cpu_seconds(ours)
    row = f"{samples}\t{theirs:.1f}\t{whole / len(pairs):.3f}"
    if method == "published":
        few = 1e3 * cpu_seconds(lambda: ours(regulators=["0"]))
        difference = np.median(abs(ours()[tuple(np.transpose(some))] - plain()))
        row += f"\t{(whole - few) / (len(pairs) - (NODES - 1)):.3f}\t{difference:.4f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=("exhaustive", "published"), default="exhaustive")
    args = parser.parse_args()
    more = "\tpair_ms\tdifference" if args.method == "published" else ""
    print(f"samples\tplain_ms\tdaskgraph_ms{more}")
    with threadpool_limits(1):
        for samples in (200, 800, 5000):
            print(compare(samples, args.method), flush=True)


if __name__ == "__main__":
    main()
