"""Projected L-BFGS. SciPy's line search cannot back out of an infinite objective."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskgraph.robust.algebra import add_multiple, dot
from daskgraph.robust.compiling import kernel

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
    history, stored = [value], 0
    moves, changes = np.empty((2, MEMORY, len(x)))
    for _ in range(max_steps):
        free, direction = np.flatnonzero((x > lower) | (gradient < 0)), np.zeros(len(x))
        if abs(descent := -gradient[free]).max(initial=0) <= tolerance:
            return Solution(x, history, True)
        direction[free] = _direction(descent, free, moves, changes, stored)
        step, slope = 1.0, -gradient @ direction
        while step > 1e-9 and step * slope > 1e-15 * abs(value):
            trial = np.maximum(x + step * direction, lower)
            trial_value, trial_gradient = objective(trial)
            move = trial - x
            if trial_value < value + 1e-4 * min(gradient @ move, 0):
                break
            step /= 3
        else:
            if not stored:  # Not even the gradient descends, so only rounding is left.
                return Solution(x, history, True)
            stored = 0
            continue
        moves[stored % MEMORY], changes[stored % MEMORY] = move, trial_gradient - gradient
        x, value, gradient, stored = trial, trial_value, trial_gradient, stored + 1
        history.append(value)
    return Solution(x, history, False)


@kernel
def _direction(
    vector: np.ndarray, free: np.ndarray, moves: np.ndarray, changes: np.ndarray, stored: int
) -> np.ndarray:
    """The two-loop recursion on the `free` variables, which overwrites their steepest descent."""
    s, y = np.empty((MEMORY, len(free))), np.empty((MEMORY, len(free)))
    curvatures, shares, count = np.empty(MEMORY), np.empty(MEMORY), 0
    for age in range(min(stored, MEMORY)):
        row = (stored - 1 - age) % MEMORY
        for k, place in enumerate(free):
            s[count, k], y[count, k] = moves[row, place], changes[row, place]
        curvatures[count] = dot(s[count], y[count])
        if curvatures[count] > 0:
            shares[count] = dot(s[count], vector) / curvatures[count]
            add_multiple(vector, -shares[count], y[count])
            count += 1
    scale = curvatures[0] / dot(y[0], y[0]) if count else 0.1
    for k in range(len(vector)):
        vector[k] *= scale
    for k in range(count - 1, -1, -1):
        add_multiple(vector, shares[k] - dot(y[k], vector) / curvatures[k], s[k])
    return vector
