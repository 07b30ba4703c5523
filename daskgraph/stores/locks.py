"""One writer for a folder. A lock ends with its holder, even one that is killed."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from upath import UPath

from daskgraph.errors import StoreError
from daskgraph.stores.paths import Location, names_in, reaching, remove, write_whole

LOCK = "daskgraph.lock"
BEAT_SECONDS = 1.0
SILENT_BEATS = 10
"""A lease that misses so many is taken over."""
FREE = b"free"


def locked(folder: Location) -> AbstractContextManager[Callable[[], bool]]:
    """Hold `folder`, and give a test of whether it is still held. Left empty, it is removed."""
    return _file_lock(folder) if isinstance(folder, Path) else _lease(folder)


def contents(folder: Location) -> list[str]:
    return [name for name in names_in(folder) if not name.startswith(LOCK)]


def _busy(folder: Location) -> StoreError:
    return StoreError(
        f"Another run is writing {str(folder).rpartition('.')[0]}. "
        "Wait for it, stop it, or choose another path."
    )


@contextmanager
def _file_lock(folder: Path) -> Iterator[Callable[[], bool]]:
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise _busy(folder) from None
    try:
        yield lambda: True
    finally:
        with suppress(OSError):
            if not contents(folder):
                (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _lease(folder: UPath) -> Iterator[Callable[[], bool]]:
    """A bucket has no locks. So the holder keeps rewriting an object, and a newcomer watches it.

    No clocks are compared. Each holder's object takes the next number, by a write that fails if
    the object exists, so only one of two newcomers wins.
    """
    with reaching(folder):
        last = _last_holder(folder)
        if last and _is_beating(folder / f"{LOCK}.{last}"):
            raise _busy(folder)
        mine, token = folder / f"{LOCK}.{last + 1}", uuid4().hex.encode()
        try:
            folder.fs.pipe_file(mine.path, token, mode="create")
        except FileExistsError:
            raise _busy(folder) from None
    ended = threading.Event()

    def held() -> bool:
        return _last_holder(folder) == last + 1 and _read(mine).startswith(token)

    def beat() -> None:
        while not ended.wait(BEAT_SECONDS):
            with suppress(StoreError), reaching(folder):
                if not held():
                    return
                write_whole(mine, token + uuid4().hex.encode())

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield held
    finally:
        ended.set()
        heart.join()
        with suppress(StoreError), reaching(folder):
            if held():
                write_whole(mine, FREE) if contents(folder) else remove(folder)


def _last_holder(folder: UPath) -> int:
    leases = [name for name in names_in(folder) if name.startswith(f"{LOCK}.")]
    return max((int(name.rpartition(".")[2]) for name in leases), default=0)


def _read(lease: UPath) -> bytes:
    try:
        return lease.fs.cat_file(lease.path)
    except FileNotFoundError:
        return FREE


def _is_beating(lease: UPath) -> bool:
    first = _read(lease)
    for _ in range(SILENT_BEATS * (first != FREE)):
        time.sleep(BEAT_SECONDS)
        if (now := _read(lease)) != first:
            return now != FREE
    return False
