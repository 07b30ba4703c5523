"""Projected L-BFGS. SciPy's line search cannot back out of an infinite objective."""

from collections.abc import Callable
from typing import NamedTuple, Self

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


class Search(NamedTuple):
    """The state of a minimisation, which `advance` changes in place.

    The caller evaluates the objective, so a loop of Python and a kernel can both drive it.
    """

    trial: np.ndarray
    """Where the objective is wanted next."""
    x: np.ndarray
    gradient: np.ndarray
    direction: np.ndarray
    lower: np.ndarray
    tolerance: float
    moves: np.ndarray
    changes: np.ndarray
    """Of x and of the gradient, in the last MEMORY steps."""
    history: np.ndarray
    counts: np.ndarray
    """Of the points in the history, of the moves since a restart, and of the step's cuts."""

    @classmethod
    def start(cls, x: np.ndarray, lower: np.ndarray, tolerance: float, max_steps: int) -> Self:
        """Over x >= lower, from a point where the objective is finite.

        It ends when no entry of the projected gradient is above `tolerance`, so the variables
        should be scaled to a curvature near 1.
        """
        vectors, memory = np.tile(np.asarray(x, float), (4, 1)), np.empty((2, MEMORY, len(x)))
        history, counts = np.empty(max_steps + 1), np.zeros(3, int)
        return cls._make([*vectors, lower, tolerance, *memory, history, counts])

    def run(self, objective: Objective) -> Solution:
        while advance(self, *objective(self.trial)):
            pass
        return self.solution()

    def solution(self) -> Solution:
        points = self.counts[0]
        return Solution(self.x, self.history[:points].tolist(), bool(points < len(self.history)))


@kernel
def advance(search: Search, value: float, trial_gradient: np.ndarray) -> bool:
    """Take the objective at the trial point, and set the next. False once the search is over."""
    trial, x, gradient, direction, lower, tolerance, moves, changes, history, counts = search
    points, stored, cuts, row = counts[0], counts[1], counts[2] + 1, counts[1] % MEMORY
    promised = 0.0
    for k in range(len(x)):
        promised += gradient[k] * (trial[k] - x[k])
    if not points or value < history[points - 1] + 1e-4 * min(promised, 0.0):
        for k in range(len(x)):
            moves[row, k], changes[row, k] = trial[k] - x[k], trial_gradient[k] - gradient[k]
            x[k], gradient[k] = trial[k], trial_gradient[k]
        history[points], points, stored, cuts = value, points + 1, stored + (points > 0), 0
        counts[0] = points
    while points < len(history) and (cuts or _aim(search, stored) > tolerance):
        step = (1 / 3) ** cuts
        if step > 1e-9 and -step * dot(gradient, direction) > 1e-15 * abs(history[points - 1]):
            for k in range(len(x)):
                trial[k] = max(x[k] + step * direction[k], lower[k])
            counts[1], counts[2] = stored, cuts
            return True
        if not stored:  # Not even the gradient descends, so only rounding is left.
            break
        stored = cuts = 0
    return False


@kernel
def _aim(search: Search, stored: int) -> float:
    """Set the direction, and give the largest entry of the projected gradient."""
    x, gradient, direction = search.x, search.gradient, search.direction
    free, vector, count, largest = np.empty(len(x), np.uint32), np.empty(len(x)), 0, 0.0
    for k in range(len(x)):
        direction[k] = 0
        if x[k] > search.lower[k] or gradient[k] < 0:
            free[count], vector[count] = k, -gradient[k]
            count, largest = count + 1, max(largest, abs(gradient[k]))
    _two_loops(vector[:count], free[:count], search.moves, search.changes, stored)
    for k in range(count):
        direction[free[k]] = vector[k]
    return largest


@kernel
def _two_loops(
    vector: np.ndarray, free: np.ndarray, moves: np.ndarray, changes: np.ndarray, stored: int
) -> None:
    """Turn the `free` variables' steepest descent into the quasi-Newton step."""
    s, y = np.empty((MEMORY, len(free))), np.empty((MEMORY, len(free)))
    curvatures, shares, count = np.empty(MEMORY), np.empty(MEMORY), 0
    for age in range(min(stored, MEMORY)):
        row = (stored - 1 - age) % MEMORY
        for k in range(len(free)):
            s[count, k], y[count, k] = moves[row, free[k]], changes[row, free[k]]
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
