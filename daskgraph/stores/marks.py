"""The attributes that say whose a folder is, and what it holds."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Literal

from daskgraph.stores.paths import WEB, Location, reaching, write_whole

RELEASE = version("daskgraph")
FORMAT_VERSION = 2
MARK = "zarr.json"

Kind = Literal["data", "network", "refinement", "unfinished"]
REQUIRED: dict[Kind, dict[str, type]] = {
    "data": {"fingerprint": str, "counts": bool, "negative": bool},
    "network": {"directed": bool},
    "refinement": {"refinement": dict},
}
"""The attributes without which a store of each kind cannot be read, and their types."""


def stamp(kind: Kind) -> dict[str, Any]:
    """The attributes that mark a store as ours."""
    return {"daskgraph_kind": kind, "daskgraph_format": FORMAT_VERSION}


def differences(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """The `wanted` attributes that are not as `found`, in words; empty if there are none.

    The format does not count: it says how a store is laid out, not what it holds.
    """
    keys = (key for key in wanted if found.get(key) != wanted[key] and key != "daskgraph_format")
    return " and ".join("data" if key == "fingerprint" else key for key in keys)


def read_metadata(path: Location) -> bytes:
    """The metadata of the zarr group at `path`, if any. Ours need a server that lists files."""
    if getattr(path, "protocol", None) in WEB:
        return b""
    with reaching(path):
        try:
            return (path / MARK).read_bytes()
        except FileNotFoundError, IsADirectoryError, NotADirectoryError:
            return b""


def attributes_in(metadata: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(metadata)["attributes"])
    except KeyError, TypeError, ValueError:
        return {}


def read_mark(path: Location) -> dict[str, Any]:
    """The attributes of the zarr group at `path`; none if it is absent or damaged."""
    return attributes_in(read_metadata(path))


def mark_unfinished(path: Location, attributes: Mapping[str, Any]) -> None:
    group = {"zarr_format": 3, "node_type": "group"}
    content = group | {"attributes": {**attributes, **stamp("unfinished")}}
    write_whole(path / MARK, json.dumps(content).encode())
