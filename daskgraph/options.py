"""What to compute, as frozen and validated options. Each default is written here once."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

from daskgraph.errors import InputError

Method = Literal["screened", "exhaustive", "published", "linear", "classical", "glasso"]
Covariance = Literal["robust", "sample"]
NodesIn = Literal["rows", "columns"]
Between = Literal["nodes", "samples"]
Solver = Literal["blocks", "published"]
Format = Literal[
    "table", "scenic", "nodes", "profiles", "samples", "repairs", "graphml", "anndata", "sparse",
    "modules", "decoupler", "gmt",
]  # fmt: skip

PERMUTATIONS = 9999
"""Of `preservation`. The least p-value, 1e-4, survives a correction for 500 modules."""

LARGEST = 1e12
"""Of a setting or its inverse. Its square, times any number of samples, still fits a float32."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(choices)}.")


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; give a whole number of at least {least}.")


def check_number(name: str, value: object, *, zero: bool = False, most: float = math.inf) -> None:
    """Require a finite number up to `most` that is positive or, if `zero`, not negative."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and number <= most and (number >= 0 if zero else number > 0)):
        lower = "of at least 0" if zero else "above 0"
        upper = f" and at most {most:g}" if math.isfinite(most) else ""
        raise InputError(f"{name} is {value!r}; give a number {lower}{upper}.")


def check_setting(name: str, value: Any, *, zero: bool = False) -> None:
    """The same of a solver's setting, which must also be of a size that it can compute with."""
    check_number(name, value, zero=zero)
    if not (least := 0 if zero else 1 / LARGEST) <= value <= LARGEST:
        raise InputError(
            f"{name} is {value!r}; give a number from {least:g} to {LARGEST:g}. "
            "Beyond that, the arithmetic overflows."
        )


@dataclass(frozen=True)
class Options:
    def as_json(self) -> dict[str, Any]:
        """The options as a store holds them, with NumPy's numbers as Python's."""
        return json.loads(json.dumps(asdict(self), default=lambda number: number.item()))


@dataclass(frozen=True)
class LearnOptions(Options):
    """Options of `learn`. None means that the value is chosen from the data."""

    method: Method = "screened"
    covariance: Covariance = "robust"
    seed: int = 0
    ridge: float | None = None
    bandwidth: float | None = None
    features: int | None = None
    alpha: float | None = None
    counts: bool | None = None
    between: Between = "nodes"
    most_variable: int | None = None
    clean: bool = True
    resamples: int | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, get_args(Method))
        check_choice("covariance", self.covariance, get_args(Covariance))
        check_choice("between", self.between, get_args(Between))
        check_whole("seed", self.seed, 0)
        if self.most_variable is not None:
            check_whole("most_variable", self.most_variable, 2)
        if self._given("resamples", "screened", "linear"):
            check_whole("resamples", self.resamples, 2)
            if self.between == "samples":
                raise InputError(
                    "resamples halves the samples, and between='samples' relates them. Give one."
                )
        if self._given("ridge", "screened", "exhaustive", "published"):
            check_setting("ridge", self.ridge, zero=True)
        if self._given("bandwidth", "screened", "exhaustive", "published"):
            check_setting("bandwidth", self.bandwidth)
        if self._given("alpha", "glasso"):
            check_setting("alpha", self.alpha)
        if self._given("features", "screened", "exhaustive", "published"):
            check_whole("features", self.features, 2)
            if self.features and self.features % 2:
                raise InputError(
                    f"features is {self.features}; they come as sine and cosine pairs, "
                    "so give an even number."
                )

    @property
    def cleans(self) -> bool:
        return self.clean and self.method != "published"

    def _given(self, name: str, *methods: Method) -> bool:
        if getattr(self, name) is None:
            return False
        if self.method not in methods:
            raise InputError(
                f"{name} has no meaning for method {self.method!r}; "
                f"leave it out, or use {' or '.join(methods)}."
            )
        return True


@dataclass(frozen=True)
class RefineOptions(Options):
    """Options of `refine`. What is left as None is settled from the others where they imply it.

    `components` stays None if it is to be chosen from the data. Without `samples` there is no
    sparsity penalty.
    """

    components: int | None = None
    bipartite: bool = False
    degree: float | None = None
    spectrum: Sequence[float] | None = None
    bounds: tuple[float, float] | None = None
    signed: bool | None = None
    samples: int | None = None
    solver: Solver = "blocks"
    alpha: float | None = None
    beta: float | None = None

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, get_args(Solver))
        for name, least in (("components", 1), ("samples", 2)):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), least)
        if self.degree is not None:
            check_setting("degree", self.degree)
        if self.bounds is not None:
            self._settle(bounds=_bounds(self.bounds))
        if self.spectrum is not None:
            self._settle(spectrum=(spectrum := _spectrum(self.spectrum)))
            if self.components not in (None, zeros := spectrum.count(0)):
                raise InputError(
                    f"components is {self.components}, but the spectrum has {zeros} zeros, and a "
                    "graph has one for each component. Leave out components."
                )
            self._settle(components=zeros)
        if self.solver == "published":
            self._settle(alpha=self.alpha or 0.0, beta=1e4 if self.beta is None else self.beta)
            check_setting("alpha", self.alpha, zero=True)
            check_setting("beta", self.beta)
        elif (self.alpha, self.beta) != (None, None):
            raise InputError(
                "alpha and beta belong to the published objective, and the default solver needs "
                "neither. Leave them out, or use solver 'published'."
            )
        if plain := self.bipartite or self.constrained or self.solver == "published":
            if self.signed:
                raise InputError(
                    "bipartite, degree, spectrum, bounds and the published solver are defined on a "
                    "Laplacian, which has no negative edges. Leave out signed."
                )
            self._settle(components=self.components or 1)
        self._settle(signed=not plain if self.signed is None else self.signed)

    @property
    def constrained(self) -> bool:
        """Whether there are limits on the degrees or the eigenvalues."""
        return bool(self.degree or self.spectrum or self.bounds)

    def _settle(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


def _numbers(name: str, values: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, values))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a sequence of numbers: {error}.") from error


def _bounds(values: Any) -> tuple[float, ...]:
    bounds = _numbers("bounds", values)
    if len(bounds) != 2 or not (0 <= bounds[0] <= bounds[1] > 0 and bounds[0] < math.inf):
        raise InputError(f"bounds is {values!r}; give (c1, c2) with 0 <= c1 <= c2 and c2 above 0.")
    check_setting("c1 of bounds", bounds[0], zero=True)
    check_setting("c2 of bounds", min(bounds[1], LARGEST))  # A larger one is just no bound.
    return bounds


def _spectrum(values: Any) -> tuple[float, ...]:
    """Rising, with an eigensolver's rounding taken off the zeros."""
    spectrum = _numbers("spectrum", values)
    rounding = 1e-7 * max(spectrum, default=0)
    spectrum = tuple(sorted(0.0 if abs(value) <= rounding else value for value in spectrum))
    if not (0 < sum(spectrum) < math.inf and spectrum[0] == 0):
        raise InputError(
            "spectrum must hold all the eigenvalues of a Laplacian: a zero for each component, "
            "and the others positive."
        )
    check_setting("The largest of spectrum", spectrum[-1])
    return spectrum
