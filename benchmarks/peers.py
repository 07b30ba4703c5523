"""GRNBoost2 or PORTIA with its defaults, on one core.

    PYTHON benchmarks/peers.py grnboost2|portia TABLE REGULATORS OUT

TABLE has a sample to a row. OUT gets the scores of regulators (rows) against all nodes. PYTHON is
that of the environment in benchmarks/peers.txt, since arboreto runs on no recent Dask.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def grnboost2(data: pd.DataFrame, regulators: list[str]) -> pd.DataFrame:
    """Target by target, as arboreto's own tasks do it."""
    from arboreto.core import SGBM_KWARGS, infer_partial_network

    inputs = "GBM", SGBM_KWARGS, data[regulators].to_numpy(), regulators
    links = pd.concat(infer_partial_network(*inputs, x, data[x].to_numpy(), seed=0) for x in data)
    return links.pivot(index="TF", columns="target", values="importance")


def portia(data: pd.DataFrame, regulators: list[str]) -> pd.DataFrame:
    from portia import Experiment, GeneExpressionDataset, run

    experiments, places = GeneExpressionDataset(), data.columns.get_indexer(regulators)
    for experiment in map(Experiment, range(len(data)), data.to_numpy(float)):
        experiments.add(experiment)
    scores = run(experiments, tf_idx=np.sort(places), verbose=False)
    return pd.DataFrame(scores[places], regulators, data.columns)


if __name__ == "__main__":
    name, table, listed, out = sys.argv[1:]
    peer = {"grnboost2": grnboost2, "portia": portia}[name]
    scores = peer(pd.read_csv(table, sep="\t", index_col=0), Path(listed).read_text().split())
    scores.to_csv(out, sep="\t")
