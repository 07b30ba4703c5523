"""What each term of the score and each stage is worth: the accuracy that is left without it.

    python benchmarks/terms.py

Each figure is a geometric mean over the sets, of the ratio to the whole method.
"""

from contextlib import nullcontext
from unittest.mock import patch

import accuracy
import human
import pandas as pd
from scipy.stats import gmean

from daskgraph.options import LearnOptions
from daskgraph.stats import ranking
from daskgraph.steps import method

WITHOUT = {
    "nothing": nullcontext(),
    "shared": patch.object(ranking, "SHARED_WEIGHT", 0),
    "overlap": patch.object(ranking, "OVERLAP_WEIGHT", 0),
    "effect": patch.object(ranking, "EFFECT_WEIGHT", 0),
    "kernel": patch.object(ranking, "KERNEL_WEIGHT", 0),
    "gain of hubs": patch.object(ranking, "HUB_POWER", 0),
    "gain of crowding": patch.object(ranking, "CROWDING_POWER", 0),
    "gains of measurement": patch.multiple(
        ranking, ABUNDANCE_POWER=0, ATTENUATION_POWER=0, HALF_SUPPORT=0
    ),
    "discount of negatives": patch.object(ranking, "COMMON_NEGATIVES", 1e-30),
    "shape": patch.object(method, "straightens", lambda *_: False),
    "cleaning": patch.object(LearnOptions, "cleans", False),
}


def measure() -> pd.Series:
    found = {name: human.of_edges(human.best_measured(name))[1] for name in human.SETS}
    figures = pd.DataFrame(found).apply(gmean, axis=1)
    figures["known edges"] = gmean([accuracy.of_clean(name) for name in accuracy.SETS])
    return figures


if __name__ == "__main__":
    rows = {}
    for name, removal in WITHOUT.items():
        with removal:
            rows[name] = measure()
    print((pd.DataFrame(rows).T / rows["nothing"]).round(3).to_string())
