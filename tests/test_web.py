"""Input from a web server on loopback, which also plays the proxy."""

import os
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import numpy as np
import pytest
import xarray as xr
from buckets import free_port

import daskgraph as dg

SIGNED = "?sig=a%2Fb%3D/c%7E"


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.fixture
def site(monkeypatch):
    """The server's URL, and its pages: a body and headers for each exact request."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, headers = pages.get(self.path, (b"", {}))
            self.send_response(200 if self.path in pages else 404)
            for header in ({"Content-Length": len(body)} | headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as address:
        yield f"http://{address}", pages


@pytest.fixture
def packed(small, tmp_path):
    small.to_csv(tmp_path / "table.tsv.gz", sep="\t")
    return (tmp_path / "table.tsv.gz").read_bytes()


@pytest.fixture
def keys(small, tmp_path):
    dataset = xr.Dataset({"x": (("sample", "gene"), small.to_numpy())})
    dataset.to_zarr(store := tmp_path / "x.zarr", zarr_format=2)
    files = (file for file in store.rglob("*") if file.is_file())
    return {f"/{file.relative_to(tmp_path)}": (file.read_bytes(), {}) for file in files}


@pytest.fixture
def assert_reads(small, tmp_path):
    def assert_reads(url):
        data = dg.ingest(url, tmp_path / "data.zarr", nodes_in="columns", overwrite=True)
        np.testing.assert_allclose(data["values"], small)

    return assert_reads


@pytest.mark.parametrize(
    ("link", "headers"),
    [
        ("/geo/download/?acc=GSE1&format=file&file=GSE1%5Fcounts%2Etsv%2Egz", {}),
        ("/suppl/GSE1%5Fcounts%2Etsv%2Egz", {}),
        ("/files/123", {"Content-Disposition": 'attachment; filename="../counts.tsv.gz"'}),
        (f"/counts.tsv.gz{SIGNED}", {}),
    ],
)
def test_a_download_takes_its_format_from_its_name(site, packed, assert_reads, link, headers):
    url, pages = site
    pages[link] = packed, headers
    assert_reads(url + link)


def test_a_download_that_ends_early_is_refused(site, small, tmp_path):
    url, pages = site
    pages["/a.csv"] = small[:60].to_csv().encode(), {"Content-Length": len(small.to_csv())}
    with pytest.raises(dg.DaskgraphError, match="ended after"):
        dg.ingest(f"{url}/a.csv", tmp_path / "data.zarr")


def test_a_signed_store(site, keys, assert_reads):
    url, pages = site
    pages |= {key + SIGNED: page for key, page in keys.items()}
    assert_reads(f"{url}/x.zarr{SIGNED}")


def test_a_proxy_is_used(site, packed, keys, assert_reads, monkeypatch):
    proxy, pages = site
    url = f"http://127.0.0.1:{free_port()}"
    pages |= {url + key: page for key, page in (keys | {"/a.tsv.gz": (packed, {})}).items()}
    monkeypatch.setenv("http_proxy", proxy)
    assert_reads(f"{url}/a.tsv.gz")
    assert_reads(f"{url}/x.zarr")


def test_aiohttp_s_limit_on_a_whole_transfer_does_not_hold(
    site, packed, keys, assert_reads, monkeypatch
):
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=1e-6))
    url, pages = site
    pages |= keys | {"/a.tsv.gz": (packed, {})}
    assert_reads(f"{url}/a.tsv.gz")
    assert_reads(f"{url}/x.zarr")


def test_an_ftp_link(site, packed, assert_reads):
    class Sender(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(packed)

    class Control(socketserver.StreamRequestHandler):
        def handle(self):
            port = divmod(int(data.rpartition(":")[2]), 256)
            replies = {
                b"PASV": b"227 (127,0,0,1,%d,%d)" % port,
                b"RETR GSE1_a.tsv.gz": b"150 sending\r\n226 sent",
            }
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                self.wfile.write(replies.get(line.strip(), b"200 done") + b"\r\n")

    with (
        serving(socketserver.TCPServer(("127.0.0.1", 0), Sender)) as data,
        serving(socketserver.TCPServer(("127.0.0.1", 0), Control)) as address,
    ):
        assert_reads(f"ftp://{address}/geo/GSE1%5Fa%2Etsv%2Egz")
