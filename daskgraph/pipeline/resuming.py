"""The output folder of `learn`: what is returned from it, resumed, repaired or refused."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import xarray as xr
import zarr

from daskgraph.errors import InputError, StoreError
from daskgraph.result.matrices import is_as_made
from daskgraph.result.provenance import identity
from daskgraph.result.schema import LEARNED
from daskgraph.result.store import REFINEMENT, read_network, verify_network
from daskgraph.runtime.learning import LAST_STAGE, stage_names
from daskgraph.runtime.progress import say
from daskgraph.stores import (
    CHECKSUMMED,
    Claim,
    DamageError,
    Location,
    check_target,
    explaining_storage,
    open_array,
    open_store,
    read_attributes,
    verify,
    zarr_store,
)
from daskgraph.stores.claims import CHECKPOINTS, check_only_ours
from daskgraph.stores.marks import differences, mark_unfinished, read_mark
from daskgraph.stores.paths import make_folder, names_in, remove, write_whole
from daskgraph.tasks import RELEASE

SPARE = "spare/checkpoint"
"""A result keeps the last stage's checkpoint, so that it can be repaired without its tiles."""
LEARNS = {*LEARNED, "partial_correlation", "node", "neighbor", "sample"}


def finished_result(out: Location, attributes: dict[str, Any]) -> xr.Dataset | None:
    """The result in `out` if it is this very one, and whole. Raises if it is another."""
    if not check_target(out, identity(attributes), False):
        return None
    try:
        verify_network(out)
        net = read_network(out)
    except DamageError as error:
        if added := set(read_attributes(out).get("arrays") or ()) - LEARNS:
            raise StoreError(
                f"{out} is damaged, and holds {min(added)!r}, which `learn` cannot restore. Copy "
                "it again, or replace it with overwrite=True (--overwrite)."
            ) from error
        check_only_ours(out)
        say(f"{out} is damaged, and is made again.")
        return None
    if not is_as_made(net):
        raise StoreError(
            f"{out} holds a result that was cut, edited or computed whole before it was saved. "
            "`load` opens it. Choose another path, or replace it with overwrite=True (--overwrite)."
        )
    return net


def check_unfinished(folder: Location, attributes: dict[str, Any], overwrite: bool) -> None:
    """Refuse to discard the work of another run."""
    earlier = read_mark(folder).get("run", {}).get("identity", wanted := identity(attributes))
    if (other := differences(earlier, wanted)) and not overwrite:
        raise StoreError(
            f"{folder} holds an unfinished run with other {other}. Repeat "
            "its command, choose another path, or discard it with overwrite=True (--overwrite)."
        )


def checkpoint_folder(folder: Location, attributes: dict[str, Any]) -> Location:
    """Named after the run and the release, so that no stray task of another writes to it."""
    name = json.dumps([identity(attributes), RELEASE], sort_keys=True).encode()
    return folder / CHECKPOINTS / hashlib.sha256(name).hexdigest()[:16]


@contextmanager
def checkpointing(
    work: Claim, attributes: dict[str, Any], shape: tuple[int, int], overwrite: bool
) -> Iterator[Location]:
    """The run's folder of checkpoints, which stays if the block fails after finishing any."""
    folder = checkpoint_folder(work.folder, attributes)
    for other in set(names_in(folder.parent)) - {folder.name}:
        if not other.startswith("read-"):
            remove(folder.parent / other)
    stages = stage_names(attributes["method"])
    run = {"identity": identity(attributes), "method": attributes["method"], "stages": stages}
    mark_unfinished(work.folder, {"run": run | {"nodes": shape[0], "samples": shape[1]}})
    make_folder(folder)
    fresh = not names_in(folder)
    if not overwrite and read_attributes(work.path).get("versions", {}).get("daskgraph") == RELEASE:
        with suppress(DamageError), explaining_storage():
            write_whole(folder / LAST_STAGE, np.asarray(open_array(work.path, SPARE)).tobytes())
    try:
        yield folder
    except BaseException as error:
        with suppress(StoreError):
            refused = fresh and isinstance(error, InputError)  # The remedy will be another run.
            if work.held() and (refused or not set(stages) & set(names_in(folder))):
                remove(folder.parent)
        raise
    remove(folder.parent)


def keep_spare(folder: Location, draft: Location) -> None:
    content = np.frombuffer((folder / LAST_STAGE).read_bytes(), np.uint8)
    zarr.create_array(
        zarr_store(draft, read_only=False),
        name=SPARE,
        data=content,
        chunks=(min(len(content), 2**25),),
        compressors=CHECKSUMMED,
        dimension_names=["byte"],
        config={"write_empty_chunks": True},
    )


def with_old_refinement(net: xr.Dataset, out: Location) -> xr.Dataset:
    """`net` with the refinement of the damaged store that it replaces, if that part is whole."""
    if not (out / REFINEMENT).exists():
        return net
    with suppress(StoreError):
        refinement = open_store(out / REFINEMENT, "refinement")
        verify(out / REFINEMENT)
        if refinement.sizes["node"] == net.sizes["node"]:
            net = net.assign(refinement.variables)
            return net.assign_attrs(refinement=refinement.attrs["refinement"])
    say(f"The refinement in {out} is lost. Run `refine` again.")
    return net
