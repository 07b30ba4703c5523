"""The attributes that say whose a folder is, and what it holds."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from daskgraph.stores.paths import WEB, Location, reaching, write_whole

FORMAT_VERSION = 1
MARK = "zarr.json"

Kind = Literal["data", "network", "refinement", "unfinished"]


def stamp(kind: Kind) -> dict[str, Any]:
    """The attributes that mark a store as ours."""
    return {"daskgraph_kind": kind, "daskgraph_format": FORMAT_VERSION}


def differences(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """The `wanted` attributes that are not as `found`, in words; empty if there are none."""
    keys = (key for key, value in wanted.items() if found.get(key) != value)
    return " and ".join("data" if key == "fingerprint" else key for key in keys)


def read_mark(path: Location) -> dict[str, Any]:
    """The attributes of the zarr group at `path`, if any. Ours need a server that lists files."""
    if getattr(path, "protocol", None) in WEB:
        return {}
    with reaching(path):
        try:
            return dict(json.loads((path / MARK).read_bytes())["attributes"])
        except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
            return {}


def mark_unfinished(path: Location, attributes: Mapping[str, Any]) -> None:
    group = {"zarr_format": 3, "node_type": "group"}
    content = group | {"attributes": {**attributes, **stamp("unfinished")}}
    write_whole(path / MARK, json.dumps(content).encode())
