"""One writer for a folder. A lock ends with its holder, even one that is killed."""

import threading
import time
import warnings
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
LOST_RACE = (409, 412)
"""S3's answers to a conditional write while another is under way, and after it."""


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
    # Where the file system has no locks, filelock warns, and the file itself is the lock.
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as said:
        try:
            lock.acquire()
        except Timeout:
            if not any("flock" in str(warning.message) for warning in said):
                raise _busy(folder) from None
            raise StoreError(
                f"{folder / LOCK} was left by a run that was killed, or is held by one that is "
                "still going: this file system has no locks to tell which. If none is going, "
                "delete that file and repeat the command."
            ) from None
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
        except OSError as error:
            reply = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            if isinstance(error, FileExistsError) or reply.get("HTTPStatusCode") in LOST_RACE:
                raise _busy(folder) from None
            raise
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
