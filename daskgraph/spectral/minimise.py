"""Projected L-BFGS. SciPy's line search cannot back out of an infinite objective."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MEMORY = 15

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Gives the value and the gradient. The gradient is ignored where the value is infinite."""


class Solution(NamedTuple):
    x: np.ndarray
    history: list[float]
    converged: bool


def minimise(
    objective: Objective, x: np.ndarray, lower: np.ndarray, tolerance: float, max_steps: int
) -> Solution:
    """Minimise over x >= lower from a point where the objective is finite.

    Stops when no entry of the projected gradient is above `tolerance`, so the variables should be
    scaled to a curvature near 1.
    """
    value, gradient = objective(x)
    history = [value]
    memory: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
    for _ in range(max_steps):
        free = (x > lower) | (gradient < 0)
        if abs(gradient[free]).max(initial=0) <= tolerance:
            return Solution(x, history, True)
        direction, step = -_inverse_hessian_times(gradient, free, memory), 1.0
        while step > 1e-9:
            trial = np.maximum(x + step * direction, lower)
            trial_value, trial_gradient = objective(trial)
            if trial_value < value + 1e-4 * min(gradient @ (trial - x), 0):
                break
            step /= 3
        else:
            if not memory:  # Not even the gradient descends, so only rounding is left.
                return Solution(x, history, True)
            memory.clear()
            continue
        memory.append((trial - x, trial_gradient - gradient))
        x, value, gradient = trial, trial_value, trial_gradient
        history.append(value)
    return Solution(x, history, False)


def _inverse_hessian_times(
    gradient: np.ndarray, free: np.ndarray, memory: deque[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """The two-loop recursion on the free variables."""
    pairs = [(s, y, sy) for s, y in ((s * free, y * free) for s, y in memory) if (sy := s @ y) > 0]
    vector, shares = gradient * free, []
    for s, y, sy in reversed(pairs):
        shares.append(s @ vector / sy)
        vector -= shares[-1] * y
    vector *= pairs[-1][2] / (pairs[-1][1] @ pairs[-1][1]) if pairs else 0.1
    for (s, y, sy), share in zip(pairs, reversed(shares), strict=True):
        vector += (share - y @ vector / sy) * s
    return vector
