"""Lists of regulators as users keep them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import daskgraph as dg
from daskgraph.data.regulators import find_regulators, read_regulators

NODES = ["TP53", "NA", "007", "two words", "TF", "MYC", "Sox2", "SOX2", "ENSG001.4", "1"]
WANTED = ["TP53", "NA", "007", "two words"]
LINES = "\n".join(WANTED) + "\n"


def found(regulators):
    data = xr.Dataset(coords={"node": NODES, "sample": ["liver", "lung"]})
    _, mask = find_regulators(read_regulators(regulators), not isinstance(regulators, list), data)
    return list(np.array(NODES)[mask])


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", " \r\n\r\n"),
        "# From a database\nMy own list\nTF\n" + LINES,
        LINES.replace("\n", ",\n"),
        ", ".join(WANTED),
        "\t".join(WANTED),
        '"","x"\n"1","TP53"\n"2","NA"\n"3","007"\n"4","two words"\n',
        '"x"\n"1" "TP53"\n"2" "NA"\n"3" "007"\n"4" "two words"\n',
        '"x"\n"TP53"\n"NA"\n"007"\n"two words"\n',
        pd.Series(WANTED).to_csv(),
        pd.DataFrame({"family": "bZIP", "Symbol": WANTED, "p": 0.5}).to_csv(sep=";", decimal=","),
    ],
)
def test_every_form_of_a_list_reads_the_same(tmp_path, text):
    (path := tmp_path / "tfs.txt").write_bytes(text.encode())
    assert found(path) == WANTED


def test_a_list_in_a_spreadsheet(tmp_path):
    pd.DataFrame({"TF": WANTED}).to_excel(path := tmp_path / "tfs.xlsx", index=False)
    assert found(path) == WANTED


def test_case_and_version_are_matched_only_where_unambiguous():
    assert found(["Tp53", "sox2", "ENSG001"]) == ["TP53", "ENSG001.4"]
    assert found(["Sox2"]) == ["Sox2"]


def test_an_edge_list_is_not_a_list_of_regulators(tmp_path):
    (path := tmp_path / "edges.tsv").write_text("TP53\tMYC\nTP53\tSOX2\n007\tNA\n")
    with pytest.raises(dg.InputError, match="Two columns"):
        found(path)


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["ENSG00000141510"], r"\(ENSG00000141510\).*\(G1, G2.*Ensembl"), (["S1"], "sample names")],
)
def test_no_match_gives_both_sides_and_the_likely_cause(small, names, cause):
    with pytest.raises(dg.InputError, match=cause):
        dg.learn(small, regulators=names)


def test_a_partial_match_gives_counts(small, caplog):
    net = dg.learn(small, regulators=["g1", "G2", "TP53"], method="linear")
    assert (list(net["neighbor"]), net.attrs["regulators_listed"]) == (["G1", "G2"], 3)
    assert "regulators not among the nodes: 1 (TP53)" in caplog.text
