"""How a result was made, and when two results are the same one."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

from daskgraph.options import LearnOptions
from daskgraph.stores import stamp

LIBRARIES = ("daskgraph", "dask", "numba", "numpy", "scipy", "xarray", "zarr")
IMPLIED = {name: getattr(LearnOptions, name) for name in ("between", "most_variable", "resamples")}
"""Options that a store may lack. They are left out at these values, so a result has one record."""
ESTIMATOR = 2
"""Rises when the same data and options give another result. Release 0.2 recorded none."""
_version = cache(version)


def provenance(
    options: LearnOptions,
    fingerprint: str,
    listed: list[str] | None,
    neighbors: Iterable[str],
    covariates: str | None,
    notes: list[str],
) -> dict[str, Any]:
    """The attributes that say how a result was made.

    `listed` are the regulators as given, and `covariates` is the fingerprint of their design.
    """
    found = json.dumps(sorted(neighbors)).encode()
    chosen = options.as_json().items()
    return stamp("network") | {
        "method": options.method,
        "estimator": ESTIMATOR,
        "options": {name: value for name, value in chosen if (name, value) not in IMPLIED.items()},
        "directed": listed is not None,
        "regulators": listed and hashlib.sha256(found).hexdigest(),
        "regulators_listed": len(set(listed or [])),
        "covariates": covariates,
        "fingerprint": fingerprint,
        "notes": notes,
        "versions": {name: _version(name) for name in LIBRARIES},
    }


def identity(attributes: dict[str, Any]) -> dict[str, Any]:
    """What two results must share for one to replace the other unasked."""
    keys = ("fingerprint", "options", "regulators", "covariates", "estimator", "groups", "group")
    return stamp("network") | {key: attributes.get(key) for key in keys}
