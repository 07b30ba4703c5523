"""The installed command, in a process of its own."""

import os
import pty
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import daskgraph as dg

COMMAND = Path(sys.executable).with_name("daskgraph")


@pytest.fixture
def daskgraph(tmp_path, small):
    small.to_csv(tmp_path / "table.tsv", sep="\t")
    (tmp_path / "tfs.txt").write_text("G1\nG2\nG7\nG8\nabsent\n")

    def run(line, status=0):
        done = subprocess.run(
            [COMMAND, *line.split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def test_from_a_table_to_edges(daskgraph, tmp_path):
    assert "120 samples x 12 nodes" in daskgraph("ingest table.tsv --out data.zarr").stdout
    learned = daskgraph("learn data.zarr --regulators tfs.txt --out net.zarr --workers 2")
    assert re.fullmatch(
        r"Dashboard: http://127\.0\.0\.1:\d+/status\nInput.*\n(\[[\d:]+\] \w+.*\n)+",
        learned.stderr,
    )
    assert "4 of 5 regulators" in learned.stdout
    passing = len(dg.edges(dg.load(tmp_path / "net.zarr"), fdr=0.05))
    assert f" {passing} pass a false discovery rate of 0.05" in learned.stdout
    assert "1 component of 12 genes" in daskgraph("refine net.zarr --components 1").stdout
    daskgraph("refine net.zarr --components 2")
    assert "up to 4" in daskgraph("refine net.zarr --components 5", status=1).stderr
    assert "2 components" in daskgraph("info net.zarr").stdout
    daskgraph("export net.zarr edges.csv --refined")
    expected = dg.edges(dg.load(tmp_path / "net.zarr"), refined=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "edges.csv"), expected, check_dtype=False)
    assert "No edge passes" in daskgraph("export net.zarr none.tsv --fdr 1e-200").stderr
    assert "--overwrite" in daskgraph("export net.zarr table.tsv", status=1).stderr
    daskgraph("export net.zarr table.tsv --overwrite")
    (tmp_path / "report.html").write_text("mine")
    daskgraph("report net.zarr --overwrite")
    assert "<h1>net</h1>" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learn absent.tsv --out net.zarr", "absent.tsv is not a file"),
        ("learn table.tsv --out net.zarr --workers 0", "workers is 0"),
        ("learn table.tsv --out net.zarr --workers 1 --scheduler x", "one of them"),
        ("learn table.tsv --out tfs.txt/net.zarr", "tfs.txt"),
        ("export table.tsv edges.tsv", "not a network store"),
    ],
)
def test_bad_input_gets_one_line(daskgraph, line, message):
    (error,) = daskgraph(line, status=1).stderr.splitlines()
    assert error.startswith("Error: ")
    assert message in error


def test_a_scheduler_that_does_not_answer(daskgraph, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        line = f"learn table.tsv --out net.zarr --scheduler tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "No scheduler answers" in daskgraph(line, status=1).stderr


def test_a_terminal_gets_a_bar(daskgraph, tmp_path):
    reader, terminal = pty.openpty()
    line, environment = (
        [COMMAND, "learn", "table.tsv", "--out", "n"],
        os.environ | {"TERM": "xterm"},
    )
    shown = ""
    with subprocess.Popen(line, cwd=tmp_path, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with suppress(OSError):  # As Linux ends a terminal's output.
            while chunk := os.read(reader, 2**16):
                shown += chunk.decode(errors="replace")
    os.close(reader)
    assert process.returncode == 0
    assert "━" in shown
    assert "steps" not in shown


def test_demo(daskgraph, tmp_path):
    printed = daskgraph("demo").stdout
    ours, ordinary = map(float, re.findall(r"(\d\.\d+) +\d\.\d+\n", printed))
    assert ours > 0.9 > 0.6 > ordinary
    assert "6 components" in printed
    assert "daskgraph report" in (tmp_path / "daskgraph-demo.html").read_text()
