"""Local paths and URLs. Credentials come from each process's environment, and never travel."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from upath import UPath

from daskgraph.errors import InputError, StoreError
from daskgraph.stores.web import download

Location = Path | UPath
"""A Path if it is local."""
StrPath = str | os.PathLike[str]

WEB = ("http", "https", "ftp")
KEYS = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL"
_FRESH: dict[str, Any] = {"use_listings_cache": False}
"""Other processes write to the same folders."""
DELETES_AT_ONCE = 10
"""As many connections as botocore keeps."""


def as_path(path: StrPath | UPath) -> Location:
    text = _with_host(path) if isinstance(path, UPath) else os.fspath(path)
    if not re.match(r"\w\w+://", text):
        return Path(os.path.expanduser(text))  # noqa: PTH111, as Path's raises on ~$book.xlsx.
    if re.match(r"\w+://([^/]*@|[^/]*:(?!\d*(/|$)).*@)", text) or (
        isinstance(path, UPath) and path.storage_options.keys() - {*_FRESH, "host", "port"}
    ):
        raise InputError(
            "A URL may not carry a login or options, which would end up in logs. "
            f"Give the bare URL and, for S3, set {KEYS}."
        )
    try:
        url = UPath(text)
        if url.protocol in ("file", "local"):
            return Path(url.path)
        if url.protocol not in WEB:
            url = UPath(text, **_FRESH)
            _ = url.fs
    except ImportError as error:
        remedy = "Run: pip install s3fs" if text.startswith("s3") else error
        raise InputError(f"{shown(text)} needs a package that is missing. {remedy}") from None
    except ValueError as error:
        raise InputError(f"{shown(text)} is not a usable URL: {shown(error)}") from None
    return url


def shown(text: object) -> str:
    """A path or a message, less the logins and the signed queries of any URL in it."""
    return re.sub(r"(\w://)(?:[^/\s]*@)?([^\s?]*)(?:\?[^\s'\"]*)?", r"\1\2", str(text))


@contextmanager
def explaining_permissions(path: object) -> Iterator[None]:
    """Turn a disk's refusal of something that is done for `path` into a StoreError."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR):
            raise
        raise StoreError(
            f"Cannot use {shown(path)} ({shown(error)}). A folder must be readable and, for an "
            "output, writable. Change its permissions, or choose another path."
        ) from error


@contextmanager
def reaching(path: Location) -> Iterator[None]:
    """Name the URL and the remedy when its server refuses or does not answer."""
    if isinstance(path, Path):
        with explaining_permissions(path):
            yield
        return
    try:
        yield
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if not isinstance(error, OSError) and library not in ("aiohttp", "botocore", "http"):
            raise
        keys = f", and {KEYS}" if path.protocol == "s3" else ""
        raise StoreError(
            f"Cannot reach {shown(path)} ({type(error).__name__}: {shown(error)}). "
            f"Check the URL{keys}."
        ) from None


@contextmanager
def local_copy(path: Location) -> Iterator[Path]:
    """A file or folder on this machine: itself, or a download that lasts as long as the block."""
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="daskgraph-") as folder:
        copy = Path(folder, path.name)
        with reaching(path):
            if path.protocol in WEB:
                copy = download(_with_host(path), Path(folder))
            elif path.is_dir():
                # Given lists, fsspec takes no name for a glob. A key may hold "..".
                names = [name for name in files_in(path) if ".." not in name.split("/")]
                path.fs.get([f"{path.path}/{n}" for n in names], [str(copy / n) for n in names])
            else:
                path.fs.get_file(path.path, str(copy))
        yield copy


def _with_host(url: UPath) -> str:
    """UPath keeps an FTP server apart from the path."""
    server = (url.storage_options[part] for part in ("host", "port") if part in url.storage_options)
    return str(url).replace("://", "://" + ":".join(map(str, server)), 1)


def names_in(folder: Location) -> list[str]:
    """What a folder holds; nothing if it is absent."""
    try:
        with reaching(folder):
            return [child.name for child in folder.iterdir()] if folder.is_dir() else []
    except FileNotFoundError:
        return []


def files_in(folder: Location) -> list[str]:
    """The files at any depth, relative to `folder`."""
    if isinstance(folder, Path):
        files = (file for file in folder.rglob("*") if file.is_symlink() or file.is_file())
        return [file.relative_to(folder).as_posix() for file in files]
    keys = (key for key in folder.fs.find(folder.path) if not key.endswith("/"))
    return [key.removeprefix(f"{folder.path}/") for key in keys]


def write_whole(path: Location, content: bytes) -> None:
    """Write a file that no reader sees in part. A local file's folder must exist."""
    if not isinstance(path, Path):
        path.fs.pipe_file(path.path, content)
        return
    partial = path.with_name(f"{uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def make_folder(path: Location) -> None:
    """A bucket has no folders, and is never made here."""
    if isinstance(path, Path):
        path.mkdir(parents=True, exist_ok=True)


def move(source: Path, target: Location) -> None:
    """Rename or upload a file or folder."""
    if isinstance(target, Path):
        if target.is_file():
            shutil.copymode(target, source)
        source.replace(target)
    elif source.is_dir():
        names = files_in(source)
        target.fs.put([str(source / name) for name in names], [f"{target.path}/{n}" for n in names])
    else:
        target.fs.put_file(str(source), target.path)


def remove(path: Location) -> None:
    """Delete a file or folder, if it is there."""
    if not isinstance(path, Path):
        with suppress(FileNotFoundError):
            remove_keys(path, path.fs.find(path.path))
    elif path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_keys(bucket: UPath, keys: list[str]) -> None:
    """Delete exactly these objects. fsspec's `rm` would take a key with [, * or ? for a glob."""
    with ThreadPoolExecutor(DELETES_AT_ONCE) as pool:
        list(pool.map(bucket.fs.rm_file, keys))
