"""An input in a few lines of text."""

import xarray as xr

from daskgraph.data.annotations import annotations_of
from daskgraph.data.limits import LEAST_SAMPLES
from daskgraph.data.selection import unusable
from daskgraph.data.wording import nouns_of
from daskgraph.listing import examples, set_aside


def data_lines(data: xr.Dataset) -> list[str]:
    """`data` holds what a Survey finds."""
    samples, nodes = data.indexes["sample"], data.indexes["node"]
    nouns = nouns_of(data)
    lines = [
        f"{len(samples):,} {nouns.sample}s x {len(nodes):,} {nouns.node}s",
        f"{nouns.sample}s: {examples(samples)}",
        f"{nouns.node}s: {examples(nodes)}",
        f"read as: {'counts' if data.attrs['counts'] else 'continuous values'}",
        f"missing values: {int(data['gaps'].sum()):,}",
        *data.attrs.get("notes", ()),
    ]
    if annotations := list(annotations_of(data)):
        lines.append(f"annotations that covariates may name: {', '.join(annotations)}")
    if len(samples) < LEAST_SAMPLES:
        return [*lines, f"too few {nouns.sample}s for `learn`, which needs {LEAST_SAMPLES}"]
    return lines + set_aside(nodes, unusable(data))
