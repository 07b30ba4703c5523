"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import anndata
import numpy as np
import pytest
from manual import COMMAND, PYTHON, ROOT, run_command, run_python

import daskgraph as dg

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The tutorials run on public data, in tests of their own.
GUIDES = [page for page in PAGES if page.name not in ("bulk.md", "single-cell.md")]


def pages(pattern, among=GUIDES):
    found = [page for page in among if re.search(pattern, page.read_text(), re.DOTALL)]
    return pytest.mark.parametrize("page", found, ids=[page.name for page in found])


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts, truth = dg.simulate("counts", nodes=60, samples=200, modules=3, zeros=0.2)
    counts.to_csv("expression.tsv", sep="\t")
    Path("tfs.txt").write_text("\n".join(truth["source"].unique()))
    Path("hallmark.gmt").write_text("\t".join(["A_SET", "", *counts.columns[:20]]))
    cells = anndata.AnnData(np.log1p(counts), layers={"counts": counts})
    cells.obs["donor"], cells.obs["age"] = list("abcd") * 50, np.linspace(20, 80, 200)
    cells.write_h5ad("counts.h5ad")
    Path("donors").mkdir()
    for donor in "ab":
        anndata.AnnData(counts[cells.obs["donor"] == donor]).write_h5ad(f"donors/{donor}.h5ad")


@pages(PYTHON)
def test_python(page, users_files):
    assert "dg" in run_python(page.read_text())


@pages(COMMAND)
def test_commands(page, users_files):
    lines = re.findall(COMMAND, page.read_text())
    if not any(line.startswith("learn") for line in lines):
        dg.learn("expression.tsv", out="net.zarr")
    for line in lines:
        if "://" not in line and line != "demo":  # Those have tests of their own.
            run_command(line)


@pages(r"\]\(", among=PAGES)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
