"""Putting a new store in the place of an old one, so that a reader always finds one of them whole.

A draft is written in the folder `NAME.unfinished`, under a lock, and is marked ready once it is
whole. Then it is swapped in. If the writer dies in the swap, readers use the draft, and the next
writer completes the swap.
"""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from upath import UPath

from daskgraph.errors import StoreError
from daskgraph.stores.chunks import explaining_storage
from daskgraph.stores.locks import contents, locked
from daskgraph.stores.marks import MARK, mark_unfinished, read_mark
from daskgraph.stores.paths import (
    WEB,
    Location,
    explaining_permissions,
    files_in,
    move,
    names_in,
    reaching,
    remove,
    remove_keys,
    shown,
    write_whole,
)

CHECKPOINTS = "checkpoints"
"""The one thing in an unfinished folder that outlives its writer."""
READY = ".ready"
LITTER = r"(.*/)?(\.DS_Store|[^/]*[0-9a-f]{32}\.partial)"
"""What macOS leaves in a folder that is looked at, and a writer that is killed."""
OURS = re.compile(rf"{CHECKPOINTS}|{MARK}|draft-[0-9a-f]{{12}}({READY})?|{LITTER}")
"""What an unfinished folder may hold."""


def unfinished(path: Location) -> Location:
    """The folder in which `path` is made."""
    path = path.resolve() if isinstance(path, Path) else path
    return path.parent / f"{path.name}.unfinished"


def current(path: Location) -> Location:
    """Where the store that `path` stands for is: there, unless it is being swapped in."""
    if getattr(path, "protocol", None) in WEB:
        return path
    if _is_unfinished(path) or not path.exists():
        for name in names_in(folder := unfinished(path)):
            if name.endswith(READY):
                return folder / name.removesuffix(READY)
    return path


def check_only_ours(path: Location) -> None:
    """Refuse to replace a store in which someone has put other files, since they would go too."""
    arrays = (mark := read_mark(path)).get("arrays")
    groups = [f"group-{k}" for k, _ in enumerate(mark.get("group_names") or ())]
    for group in groups:
        check_only_ours(path / group)
    array = (
        "|".join(re.escape(str(name)) for name in arrays) if isinstance(arrays, list) else "[^/]+"
    )
    ours = re.compile(
        rf"((refined|spare)/)?{MARK}|({array}|(refined|spare)/[^/]+)/({MARK}|c(/\d+)*)"
        rf"|refined\.unfinished/.*|{LITTER}" + "".join(f"|{group}/.*" for group in groups)
    )
    with reaching(path):
        others = [name for name in files_in(path) if not ours.fullmatch(name)]
    if others:
        raise StoreError(
            f"{path} holds {min(others)}, which is no part of that store and would be lost with "
            "it. Move it out, or choose another path."
        )


@dataclass(frozen=True)
class Claim:
    """The sole right to write `path`."""

    path: Location
    folder: Location
    held: Callable[[], bool]

    def draft(self) -> Location:
        """A new place in the folder, which is cleared when the claim ends."""
        return self.folder / f"draft-{uuid4().hex[:12]}"

    def publish(self, draft: Location) -> None:
        if not self.held():
            raise StoreError(f"Another run took over {self.path} while this one was stalled.")
        check_only_ours(self.path)
        with reaching(self.path):
            write_whole(draft.parent / (draft.name + READY), b"")
            self._swap(draft)

    def _swap(self, draft: Location) -> None:
        if isinstance(self.path, Path):
            if self.path.exists():
                move(self.path, old := self.draft())
                shutil.copymode(str(old), str(draft))
            move(Path(str(draft)), self.path)
        else:
            _copy_over(draft, self.path)
        remove(draft.parent / (draft.name + READY))

    def _tidy(self) -> None:
        """Complete a swap that was cut short, and delete all but checkpoints."""
        if (draft := current(self.path)) != self.path and draft.exists():
            self._swap(draft)
        keep = (CHECKPOINTS, MARK) if names_in(self.folder / CHECKPOINTS) else ()
        for name in sorted(contents(self.folder), key=lambda name: not name.endswith(READY)):
            if name not in keep and OURS.fullmatch(name):
                remove(self.folder / name)


def _copy_over(draft: Location, path: UPath) -> None:
    """A bucket cannot rename. Metadata goes first and comes last, for readers other than ours."""
    mark_unfinished(path, {})
    for names in reversed(_chunks_then_metadata(path)):
        remove_keys(path, [f"{path.path}/{name}" for name in names])
    for names in (*_chunks_then_metadata(draft), [MARK]):
        path.fs.copy([f"{draft}/{name}" for name in names], [f"{path}/{name}" for name in names])


def _chunks_then_metadata(store: Location) -> list[list[str]]:
    names = set(files_in(store)) - {MARK}
    metadata = {name for name in names if name.endswith(MARK)}
    return [sorted(part) for part in (names - metadata, metadata) if part]


@contextmanager
def claim(path: Location) -> Iterator[Claim]:
    """Become the one writer of `path`, or raise StoreError."""
    if isinstance(path, Path):
        path = path.resolve()
    elif path.protocol in WEB or path.parent == path:
        raise StoreError(
            f"Cannot write a store at {shown(path)}. Name a folder, as in s3://bucket/net.zarr."
        )
    folder = unfinished(path)
    if not all(map(OURS.fullmatch, contents(folder))):
        raise StoreError(
            f"{folder} is where {path.name} would be made, but holds other files. "
            "Move it, or choose another path."
        )
    with explaining_storage(), explaining_permissions(path), locked(folder) as held:
        ours = Claim(path, folder, held)
        with reaching(path):
            ours._tidy()
            if not _is_unfinished(folder):
                mark_unfinished(folder, {})
        try:
            yield ours
        finally:
            with reaching(path):
                if held():
                    ours._tidy()


def _is_unfinished(folder: Location) -> bool:
    return read_mark(folder).get("daskgraph_kind") == "unfinished"


@contextmanager
def scratch_beside(path: Location | None) -> Iterator[Path]:
    """A hidden working folder on the same file system as a local `path`, or a temporary one."""
    parent, prefix = None, "daskgraph-"
    if isinstance(path, Path):
        parent, prefix = path.resolve().parent, f".{path.resolve().name}.unfinished-"
        parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def publishing(path: Location) -> Iterator[Path]:
    """Give a local place to write a file or folder, which replaces `path` if all goes well."""
    path = path.resolve() if isinstance(path, Path) else path
    if getattr(path, "protocol", None) in WEB:
        raise StoreError(f"Cannot write to {shown(path)}. Give a local path or an s3:// URL.")
    with explaining_storage(), explaining_permissions(path), scratch_beside(path) as folder:
        yield (new := folder / path.name)
        with reaching(path):
            if not new.is_dir():
                move(new, path)
                return
            with claim(path) as ours:
                move(new, draft := ours.draft())
                ours.publish(draft)
