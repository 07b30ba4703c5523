"""What the report says of the samples: a table, and a histogram of their distances."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.result.summary import down_weighted
from daskgraph.views.layout import COLOURS, NEGATIVE
from daskgraph.views.samples import sample_table

MOST_SAMPLES = 5000
"""That are listed, in about 150 kB. An atlas has a million."""
BINS, WIDTH, HEIGHT = 50, 600, 120
LEAST_HEIGHT = 3
"""Of a bar, so that one outlier shows beside a million cells."""


def samples_of(net: xr.Dataset) -> tuple[dict[str, Any], pd.DataFrame]:
    """The template's `samples`, and the least trusted of them."""
    table = sample_table(net)
    reasons = {why: len(weights) for why, weights in down_weighted(net).items()}
    least = table.sort_values(["weight", "distance"], ascending=[True, False]).head(MOST_SAMPLES)
    about = {"count": len(table), "reasons": reasons, **_histogram(table)}
    return about, least.reset_index(names="name")


def _histogram(table: pd.DataFrame) -> dict[str, list[Any]]:
    """On a log scale, with the down-weighted samples stacked on the others."""
    table = table[np.isfinite(table["distance"]) & (table["distance"] > 0)]
    logs = np.log2(table["distance"].to_numpy())
    if len(np.unique(logs)) < 2:
        return {"bars": [], "ticks": []}
    low, high = min(int(np.floor(logs.min())), -1), max(int(np.ceil(logs.max())), 1)
    trusted = table["weight"].to_numpy() >= 1
    counts = np.array([np.histogram(logs[x], BINS, (low, high))[0] for x in (trusted, ~trusted)])
    heights = np.maximum(HEIGHT * counts / counts.sum(0).max(), LEAST_HEIGHT) * (counts > 0)
    bars = [
        {
            "x": place * WIDTH / BINS,
            "y": round(HEIGHT - heights[: layer + 1, place].sum(), 1),
            "width": WIDTH / BINS - 1,
            "height": round(heights[layer, place], 1),
            "colour": (COLOURS[0], NEGATIVE)[layer],
            "count": counts[layer, place],
        }
        for layer, place in np.argwhere(counts)
    ]
    powers = range(low, high + 1, (high - low) // 8 + 1)
    ticks = [(round(WIDTH * (k - low) / (high - low)), f"{2.0**k:.4g}") for k in powers]
    return {"bars": bars, "ticks": ticks}
