"""The screen and the score of any pairs, from a few numbers for each node.

`learn` and a stored result both form them here. Arguments broadcast, so they serve a tile as well
as a list of pairs.
"""

from typing import Any

import numpy as np


def screen_of(products: np.ndarray, slopes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The shrinkage partial correlation, where the spectrum is cut short.

    `products` are those of the ends' rows of the screen's factor, each direction times its sign.
    `slopes` are the products of the ends' slopes, by which the plain covariance stands in for the
    directions that are left out. With a whole spectrum the slopes are 0.
    """
    return products + slopes * covariance


def strength_of(screen: np.ndarray, shared: Any, negative_weight: float) -> np.ndarray:
    """What the ends' gains multiply to give the score, before any bonus.

    `shared` are the products of the ends' loadings on the leading factors.
    """
    signed = screen + shared
    return np.maximum(signed, np.float32(-negative_weight) * signed, out=signed)
