"""Reading from a web server, through the proxy that the environment names."""

import shutil
import weakref
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qs, quote, unquote, urlsplit
from urllib.request import Request, build_opener

SILENT_SECONDS = 300
"""How long a server may say nothing: some pack a file before they send it. A transfer that keeps
moving has no limit."""


def download(url: str, folder: Path) -> Path:
    """Fetch a file into `folder`, under the name that the server or else the URL gives it."""
    request = Request(_escaped(url), headers={"User-Agent": "daskgraph"})
    try:
        response = build_opener().open(request, timeout=SILENT_SECONDS)
    except HTTPError as error:
        error.close()
        raise
    with response:
        parts = urlsplit(url)
        in_url = parse_qs(parts.query).get("file", [unquote(parts.path)])[0]  # GEO's are queries.
        name = PurePosixPath(response.headers.get_filename(in_url)).name
        with (copy := folder / (name or "download")).open("wb") as file:
            shutil.copyfileobj(response, file)
    if (got := copy.stat().st_size) < (size := int(response.headers.get("Content-Length", 0))):
        raise ConnectionError(f"the download ended after {got:,} of {size:,} bytes")
    return copy


@cache
def web_store(url: str) -> Any:
    """A read-only zarr store. The query of a signed URL is sent with every key."""
    from aiohttp import ClientTimeout
    from fsspec.implementations.http import HTTPFileSystem
    from zarr.storage import FsspecStore

    root, mark, query = url.partition("?")

    class Signed(HTTPFileSystem):
        def encode_url(self, url: str) -> Any:
            return super().encode_url(_escaped(url + mark + query))

        async def set_session(self) -> Any:
            if self._session is None:  # fsspec leaves an asynchronous one open at exit.
                weakref.finalize(self, self.close_session, None, await super().set_session())
            return self._session

    timeout = ClientTimeout(sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS)
    session = {"trust_env": True, "timeout": timeout, "requote_redirect_url": False}
    files = Signed(asynchronous=True, encoded=True, client_kwargs=session)
    return FsspecStore(files, read_only=True, path=root.rstrip("/"))


def _escaped(url: str) -> str:
    """Escape spaces and the like, and leave the rest as it is, since a signature covers it."""
    return quote(url, safe="%/:?#[]@!$&'()*+,;=")
