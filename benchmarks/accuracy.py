"""Average precision of the defaults on public sets, against the better of GRNBoost2 and PORTIA.

    python benchmarks/accuracy.py FOLDER [--seed N]

FOLDER holds tools/scorecard.py, the sets under data/, and the peers' figures in peers.tsv.
"""

import argparse
import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import gmean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", default="0", help="of the contamination; the peers' was 0")
    args = parser.parse_args()
    command = [sys.executable, args.folder / "tools/scorecard.py", "--seed", args.seed]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    runs = pd.read_csv(io.StringIO(printed), sep="\t")
    ours, peers = (
        table.pivot_table("average_precision", "set", "condition", "max")[
            ["clean", "rows", "cells"]
        ]
        for table in (runs, pd.read_csv(args.folder / "peers.tsv", sep="\t"))
    )
    seconds = runs[runs["condition"] == "clean"].set_index("set")[["cpu_s"]]
    print(
        pd.concat({"daskgraph": ours, "better peer": peers, "clean": seconds}, axis=1), end="\n\n"
    )
    ratios = {
        "over the better peer": ours / peers,
        "over our clean": ours.div(ours["clean"], axis=0),
    }
    print(pd.DataFrame({name: ratio.apply(gmean) for name, ratio in ratios.items()}).T.round(3))


if __name__ == "__main__":
    main()
