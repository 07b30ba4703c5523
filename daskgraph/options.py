"""What to compute, as frozen and validated options. Each default is written here once."""

import json
import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

from daskgraph.errors import InputError

Method = Literal["screened", "exhaustive", "linear", "classical", "glasso"]
Covariance = Literal["robust", "sample"]
NodesIn = Literal["rows", "columns"]
Between = Literal["nodes", "samples"]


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

    def __post_init__(self) -> None:
        check_choice("method", self.method, get_args(Method))
        check_choice("covariance", self.covariance, get_args(Covariance))
        check_choice("between", self.between, get_args(Between))
        check_whole("seed", self.seed, 0)
        if self.most_variable is not None:
            check_whole("most_variable", self.most_variable, 2)
        if self._given("ridge", "screened", "exhaustive"):
            check_number("ridge", self.ridge, zero=True)
        if self._given("bandwidth", "screened", "exhaustive"):
            check_number("bandwidth", self.bandwidth)
        if self._given("alpha", "glasso"):
            check_number("alpha", self.alpha)
        if self._given("features", "screened", "exhaustive"):
            check_whole("features", self.features, 2)
            if self.features and self.features % 2:
                raise InputError(
                    f"features is {self.features}; they come as sine and cosine pairs, "
                    "so give an even number."
                )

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
    """Options of `refine`. Without `samples` there is no sparsity penalty."""

    components: int = 1
    signed: bool = True
    samples: int | None = None

    def __post_init__(self) -> None:
        check_whole("components", self.components, 1)
        if self.samples is not None:
            check_whole("samples", self.samples, 2)
