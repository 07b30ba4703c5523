"""Pinned downloads: a file of a package by its hash, or of a repository by its commit."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

CACHE = Path(os.environ.get("DASKGRAPH_DATA", "~/.cache/daskgraph")).expanduser().resolve()


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder that becomes `folder` if the block ends well."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as work:
        (draft := Path(work, "draft")).mkdir()
        yield draft
        draft.rename(folder)


def from_pip(requirement: str, sha256: str, *, source: bool = False) -> Path:
    """A wheel or source archive, unpacked. pip checks the hash before it opens the file."""
    if not (folder := CACHE / "downloads" / requirement).exists():
        with drafting(folder) as draft, TemporaryDirectory() as work:
            (pinned := Path(work, "pinned.txt")).write_text(f"{requirement} --hash=sha256:{sha256}")
            kind = ["--no-binary", requirement.partition("=")[0]] * source
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *kind]
            subprocess.run([*pip, "--requirement", pinned, "--dest", f"{work}/file"], check=True)
            [file] = Path(work, "file").iterdir()
            form = {"format": "gztar", "filter": "data"} if source else {"format": "zip"}
            shutil.unpack_archive(file, draft, **form)
    return folder


def from_github(repository: str, commit: str, path: str) -> Path:
    """One file or folder. git fetches no other, and checks each against the commit."""
    folder = CACHE / "downloads" / commit
    if not folder.exists():
        with drafting(folder) as draft:
            _git(draft, "init", "--quiet")
            _git(draft, "remote", "add", "origin", f"https://github.com/{repository}")
            _git(draft, "fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", commit)
    _git(folder, "--literal-pathspecs", "checkout", "--quiet", commit, "--", path)
    return folder / path


def _git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", "-c", "maintenance.auto=false", "-C", folder, *arguments], check=True)
