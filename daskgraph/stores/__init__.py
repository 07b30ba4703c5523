"""Folders of zarr arrays, local or in a bucket, that appear whole and never replace a stranger."""

from daskgraph.stores.chunks import CHECKSUMMED, DamageError, explaining_storage, zarr_store
from daskgraph.stores.claims import Claim, claim, current, publishing, scratch_beside, unfinished
from daskgraph.stores.groups import (
    check_attributes,
    check_target,
    describe_unfinished,
    open_array,
    open_store,
    read_attributes,
    read_through,
    verify,
    write_store,
)
from daskgraph.stores.marks import stamp
from daskgraph.stores.paths import Location, StrPath, as_path, local_copy, shown
from daskgraph.stores.room import check_disk

__all__ = [
    "CHECKSUMMED",
    "Claim",
    "DamageError",
    "Location",
    "StrPath",
    "as_path",
    "check_attributes",
    "check_disk",
    "check_target",
    "claim",
    "current",
    "describe_unfinished",
    "explaining_storage",
    "local_copy",
    "open_array",
    "open_store",
    "publishing",
    "read_attributes",
    "read_through",
    "scratch_beside",
    "shown",
    "stamp",
    "unfinished",
    "verify",
    "write_store",
    "zarr_store",
]
