"""The example scripts run."""

import re
import subprocess
import sys
from pathlib import Path

import anndata
import pytest

import daskgraph as dg

pytestmark = pytest.mark.long

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(script, folder, *arguments):
    line = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(line, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def is_png(path):
    return path.read_bytes().startswith(b"\x89PNG")


def test_the_papers_figure_and_table(tmp_path):
    dg.simulate("linear", nodes=8).data.to_csv(tmp_path / "prices.tsv", sep="\t")
    printed = run("reproduce_paper.py", tmp_path, "--draws", "1", "--prices", "prices.tsv")
    assert "nonlinear screened" in printed
    assert "rows deleted" in printed
    assert is_png(tmp_path / "auc.png")


def test_the_bulk_study(tmp_path):
    printed = run("bulk_study.py", tmp_path, "--out", ".")
    assert "Distrusted samples: S17 S88 S203\n" in printed
    counts = re.findall(r"(\d+) true edges and (\d+) false", printed)
    (true, false), (_, unadjusted_false) = (map(int, pair) for pair in counts)
    assert true > 90
    assert false <= 0.1 * true < unadjusted_false
    assert is_png(tmp_path / "figures.png")
    assert "adjusted for: batch" in (tmp_path / "report.html").read_text("utf-8")


def test_the_single_cell_study(tmp_path):
    printed = run("single_cell_study.py", tmp_path, "--out", ".")
    assert re.search(r"(NKG7|GNLY).* is highest in CD56\+ NK", printed)
    modules = anndata.read_h5ad(tmp_path / "annotated.h5ad").var["daskgraph_module"]
    assert modules["CD79A"] == modules["CD79B"] != modules["CD3D"]
    assert is_png(tmp_path / "modules.png")
    assert is_png(tmp_path / "network.png")
