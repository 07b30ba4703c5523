"""An edge's one sign, which every table, export and picture takes from here."""

import numpy as np

from daskgraph.stats.significance import FDR
from daskgraph.views.entries import Entries

EVIDENCE = ("covariance", "screen", "partial_correlation", "q_value")


def edge_signs(
    covariance: np.ndarray, screen: np.ndarray, partial_correlation: np.ndarray, q_value: np.ndarray
) -> np.ndarray:
    """-1 where there is evidence of repression, and otherwise +1.

    A significant test decides. Without one, the plain and the shrinkage partial correlation must
    both be negative: among co-expressed genes, partial correlations scatter around 0.
    """
    negative = np.where(q_value <= FDR, partial_correlation < 0, (covariance < 0) & (screen < 0))
    return np.where(negative, -1, 1)


def evidence_at(entries: Entries, rows: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
    """The arguments of `edge_signs` for these pairs; NaN where the result has no such matrix."""
    absent = np.full(len(rows), np.nan)
    names = [name for name in EVIDENCE if name in entries.net]
    return dict.fromkeys(EVIDENCE, absent) | entries.gather(names, rows, columns)
