"""The tutorials run on their public data, draw their figures, and find what they say they do.

With REDRAW=1, the figures replace those in docs/images.
"""

import os
import re
import shutil
import subprocess
import sys

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from manual import COMMAND, ROOT, run_command, run_python

import daskgraph as dg


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Gives the variables that a tutorial leaves."""

    def follow_(name):
        text = (ROOT / "docs/tutorials" / name).read_text()
        script, *arguments = re.search(r"\n    python (.*)", text)[1].split()
        subprocess.run([sys.executable, ROOT / script, *arguments], cwd=tmp_path, check=True)
        monkeypatch.chdir(folder := tmp_path / "tutorial")
        names = run_python(text)
        for line in re.findall(COMMAND, text):
            run_command(line)
        drawn = {path.name for path in folder.glob("*.png")}
        assert drawn == set(re.findall(r"images/(.*)\)", text))
        for figure in drawn if os.environ.get("REDRAW") else ():
            shutil.copy(figure, ROOT / "docs/images")
        return names

    yield follow_
    plt.close("all")


def test_bulk(follow):
    names = follow("bulk.md")
    net, tnf, treated = names["net"], names["tnf"], names["sheet"]["treatment"] != "control"
    assert (dg.samples(net)["weight"] == 1).all()
    assert tnf < 3
    assert names["modules"]["q_value"][tnf] < 1e-6
    assert names["profile"][treated].min() > names["profile"][~treated].max()
    [neuroendocrine] = set(net["component"].sel(node=["ASCL1", "GRP", "SCG2"]).to_numpy())
    assert names["effects"].set_index("module")["q_value"][neuroendocrine] > 0.05
    assert dg.edges(net, fdr=0.05).empty


def test_single_cells(follow):
    names = follow("single-cell.md")
    net, interferon, preserved = names["net"], names["interferon"], names["preserved"]
    module = net["component"].to_series()
    assert module["ISG15"] == module["IFIT1"] == interferon
    assert module["NKG7"] == module["GZMB"] == module["GNLY"] != -1
    assert names["modules"]["q_value"][interferon] < 1e-10
    assert names["effects"].query("trait == 'condition'")["module"].iloc[0] == interferon
    assert names["profile"].corr(names["held_out"].obs["condition"] == "stimulated") > 0.8
    assert (preserved.query("shared >= 40")["z"] > 2).all()
    assert net["score"].sel(node="CCL3").to_series().idxmax() == "CCL4"
    assert {"IRF7", "STAT1"} <= set(names["change"].index)
    assert "IRF7" in set(pd.read_csv("adjacencies.tsv", sep="\t")["TF"])

    cells = names["cells"][1::2].to_df()
    genes = module.index[module == interferon]
    cells[genes] = cells[genes].apply(
        lambda counts: counts.sample(frac=1, random_state=genes.get_loc(counts.name)).to_numpy()
    )
    assert dg.preservation(net, cells, permutations=199)["p_value"][interferon] > 0.05
