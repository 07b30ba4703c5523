"""Average precision on public sets with known edges: clean, with bad samples, and with bad values.

    python benchmarks/accuracy.py [SET ...] [--seed N] [--peers PYTHON]

With PYTHON, that of the environment in benchmarks/peers.txt, GRNBoost2 and PORTIA run too, which
takes hours.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from public_data import gathered, read
from scipy.stats import gmean
from scoring import average_precision, with_bad_samples, with_bad_values

import daskgraph as dg

SETS = (
    *("dream5_net3", "dream5_net1", "dream4_mf1", "dream4_mf2", "dream4_mf3"),
    *("sergio_ds4", "sachs", "beeline_gsd", "beeline_mdc"),
)
PEERS = ("grnboost2", "portia")


def of_peer(python: str, peer: str, data: pd.DataFrame, regulators: list[str]) -> pd.DataFrame:
    with TemporaryDirectory() as work:
        table, listed, out = (Path(work, name) for name in ("data", "regulators", "scores"))
        data.to_csv(table, sep="\t")
        listed.write_text("\n".join(regulators))
        script = Path(__file__).with_name("peers.py")
        subprocess.run([python, script, peer, table, listed, out], check=True)
        return pd.read_csv(out, sep="\t", index_col=0)


def regulators_of(name: str) -> list[str] | None:
    listed = gathered(name) / "regulators.txt"
    return listed.read_text().split() if listed.exists() else None


def of_clean(name: str) -> float:
    data, regulators = read(name), regulators_of(name)
    scores = dg.learn(data, regulators=regulators)["score"].to_pandas().T
    return average_precision(scores, read(name, "truth.tsv"), data.columns, regulators)


def measure(name: str, seed: int, python: str | None) -> pd.Series:
    clean, truth, regulators, found = read(name), read(name, "truth.tsv"), regulators_of(name), {}
    for condition, data in {
        "clean": clean,
        "bad samples": with_bad_samples(clean, seed),
        "bad values": with_bad_values(clean, seed),
    }.items():
        scores = {"daskgraph": dg.learn(data, regulators=regulators)["score"].to_pandas().T}
        for peer in PEERS if python else ():
            scores[peer] = of_peer(python, peer, data, regulators or list(data))
        for tool, table in scores.items():
            found[tool, condition] = average_precision(table, truth, data.columns, regulators)
    return pd.Series(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--seed", type=int, default=0, help="of the contamination")
    parser.add_argument("--peers", help="the peers' python")
    args = parser.parse_args()
    table = pd.DataFrame({name: measure(name, args.seed, args.peers) for name in args.sets})
    print(table.sort_index().T.round(3).to_string(), end="\n\n")
    ours = table.loc["daskgraph"]
    ratios = {"over its clean": ours / ours.loc["clean"]}
    if args.peers:
        ratios["over the better peer"] = (
            ours / table.drop("daskgraph", level=0).groupby(level=1).max()
        )
    print(pd.DataFrame({name: x.apply(gmean, axis=1) for name, x in ratios.items()}).T.round(2))


if __name__ == "__main__":
    main()
