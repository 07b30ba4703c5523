"""The output folder of `learn`: what is returned from it, resumed, made again or refused."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import xarray as xr

from daskgraph.errors import InputError, StoreError
from daskgraph.result.groups import results_of
from daskgraph.result.matrices import is_as_made
from daskgraph.result.provenance import identity
from daskgraph.result.schema import LEARNED
from daskgraph.result.store import REFINEMENT, group_paths, read_network, verify_network
from daskgraph.runtime.progress import say
from daskgraph.steps.method import STAGES
from daskgraph.stores import (
    Claim,
    DamageError,
    Location,
    check_target,
    open_store,
    verify,
)
from daskgraph.stores.claims import CHECKPOINTS, check_only_ours
from daskgraph.stores.marks import RELEASE, differences, mark_unfinished, read_mark
from daskgraph.stores.paths import make_folder, names_in, remove

LEARNS = {*LEARNED, "partial_correlation", "node", "neighbor", "sample"}


def finished_result(work: Claim, attributes: dict[str, Any]) -> xr.Dataset | None:
    """The result that is there, if it is this very one and whole. Raises if it is another."""
    if not check_target(out := work.path, identity(attributes), False):
        return None
    try:
        verify_network(out)
        net = read_network(out)
    except DamageError as error:
        marks = map(read_mark, [out, *group_paths(out).values()])
        arrays = {name for mark in marks for name in mark.get("arrays") or ()} - LEARNS
        if added := {name for name in arrays if not name.startswith("annotation_")}:
            raise StoreError(
                f"{out} is damaged, and holds {min(added)!r}, which `learn` cannot restore. Copy "
                "it again, or replace it with overwrite=True (--overwrite)."
            ) from error
        check_only_ours(out)
        say(f"{out} is damaged, and is made again.")
        return None
    if not all(map(is_as_made, results_of(net).values() if "group" in net.dims else [net])):
        raise StoreError(
            f"{out} holds a result that was cut, edited or computed whole before it was saved. "
            "`load` opens it. Choose another path, or replace it with overwrite=True (--overwrite)."
        )
    remove(work.folder / CHECKPOINTS)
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
    work: Claim, attributes: dict[str, Any], shape: tuple[int, int]
) -> Iterator[Location]:
    """The run's folder of checkpoints, which stays if the block fails after beginning any."""
    folder = checkpoint_folder(work.folder, attributes)
    for other in set(names_in(folder.parent)) - {folder.name}:
        if not other.startswith("read-"):  # The input may still be read from there.
            remove(folder.parent / other)
    run = {"identity": identity(attributes), "method": attributes["method"], "stages": STAGES}
    mark_unfinished(work.folder, {"run": run | {"nodes": shape[0], "samples": shape[1]}})
    make_folder(folder)
    if not (fresh := not names_in(folder)):
        say(f"Resuming the run in {work.folder}.")
    try:
        yield folder
    except BaseException as error:
        with suppress(StoreError):
            refused = fresh and isinstance(error, InputError)  # The remedy will be another run.
            if work.held() and (refused or not names_in(folder)):
                remove(folder.parent)
        raise
    remove(folder.parent)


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
