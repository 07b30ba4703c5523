"""The example script runs."""

import subprocess
import sys
from pathlib import Path

import daskgraph as dg

SCRIPT = Path(__file__).parents[1] / "examples" / "reproduce_paper.py"


def test_the_papers_figure_and_table(tmp_path):
    dg.simulate("linear", nodes=8).data.to_csv(tmp_path / "prices.tsv", sep="\t")
    line = [sys.executable, SCRIPT, "--draws", "1", "--prices", "prices.tsv"]
    printed = subprocess.run(line, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert "nonlinear screened" in printed
    assert "rows deleted" in printed
    assert (tmp_path / "auc.png").read_bytes().startswith(b"\x89PNG")
