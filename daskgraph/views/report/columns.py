"""Tables and drawings as the JSON that the page's scripts read."""

from decimal import ROUND_CEILING, Context
from typing import Any

import pandas as pd

from daskgraph.views.layout import Drawing

DIGITS = 3
_UPWARDS = Context(2, ROUND_CEILING)


def columns_of(table: pd.DataFrame) -> dict[str, list[Any]]:
    """A list for each column, with None where a value is missing.

    Q-values are rounded up, so that a rounded one passes 0.05 just when the true one does.
    """
    return {str(name): _listed(column, name == "q_value") for name, column in table.items()}


def _listed(column: pd.Series, upwards: bool) -> list[Any]:
    if column.dtype.kind != "f":
        return column.astype(object).where(column.notna(), None).tolist()
    rounded = _rounded_up if upwards else f"{{:.{DIGITS}g}}".format
    return [float(rounded(x)) if abs(x) < float("inf") else None for x in column.tolist()]


def _rounded_up(value: float) -> str:
    return str(_UPWARDS.create_decimal(repr(value)))


def points_of(drawing: Drawing) -> list[tuple[int, float, float]]:
    places = drawing.positions.conj().round(2)  # On a screen, y runs downwards.
    return list(
        zip(drawing.nodes.tolist(), places.real.tolist(), places.imag.tolist(), strict=True)
    )
