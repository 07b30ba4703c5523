"""Names as messages and summaries show them."""

from collections.abc import Collection
from itertools import islice


def examples(names: Collection[str], most: int = 3) -> str:
    return ", ".join(islice(names, most)) + (", ..." if len(names) > most else "")


def counted(names: Collection[str]) -> str:
    return f"{len(names):,} ({examples(names)})"
