"""Names as messages and summaries show them."""

from collections.abc import Collection
from itertools import islice


def amount(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def examples(names: Collection[str], most: int = 3) -> str:
    return ", ".join(islice(names, most)) + (", ..." if len(names) > most else "")


def counted(names: Collection[str]) -> str:
    return f"{len(names):,} ({examples(names)})"


def set_aside(nodes: Collection[str], status: Collection[str]) -> list[str]:
    """A line for each reason."""
    groups: dict[str, list[str]] = {}
    for node, reason in zip(nodes, status, strict=True):
        groups.setdefault(reason, []).append(node)
    return [f"set aside as {why}: {counted(groups[why])}" for why in sorted(groups) if why != "ok"]


def headed(title: str, lines: list[str]) -> str:
    return f"{title}: " + "\n  ".join(lines)
