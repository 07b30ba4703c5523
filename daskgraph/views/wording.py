"""What to call a result's nodes and observations."""

from typing import NamedTuple

import xarray as xr


class Nouns(NamedTuple):
    node: str
    sample: str


def is_between_samples(net: xr.Dataset) -> bool:
    return net.attrs.get("options", {}).get("between") == "samples"


def nouns_of(net: xr.Dataset) -> Nouns:
    return Nouns("sample", "gene") if is_between_samples(net) else Nouns("node", "sample")
