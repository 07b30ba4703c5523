"""Whether a disk has room."""

import shutil
from pathlib import Path

from dask.utils import format_bytes

from daskgraph.errors import StoreError
from daskgraph.stores.paths import Location


def check_disk(folder: Location, need: int, what: str) -> None:
    """Refuse `what` if it would not fit in `folder`, which need not exist yet. A bucket does."""
    if not isinstance(folder, Path):
        return
    folder = next(place for place in (folder, *folder.resolve().parents) if place.exists())
    if need > (free := shutil.disk_usage(folder).free):
        raise StoreError(
            f"{what} needs about {format_bytes(need)} of disk, and {folder} has "
            f"{format_bytes(free)} free. Make room, or put the output (out, --out) elsewhere."
        )
