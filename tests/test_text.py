"""Delimited text as people and programs save it, and which way it lies."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tables import assert_same_table, awkward_table, ingested

import daskgraph as dg
from daskgraph.data import columnar

R = {"quoting": csv.QUOTE_NONNUMERIC, "na_rep": "NA"}


@pytest.fixture
def table():
    return awkward_table()


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def by_gene(table):
    return table.T.rename_axis(index="gene", columns=None)


FORMS = {
    "commas": lambda t: t.to_csv(),
    "tabs": lambda t: t.to_csv(sep="\t", na_rep="NA"),
    "spaces": lambda t: t.to_csv(sep=" ", na_rep="NA"),
    "semicolons": lambda t: t.to_csv(sep=";"),
    "decimal commas": lambda t: t.to_csv(sep=";", decimal=","),
    "decimal commas and tabs": lambda t: t.to_csv(sep="\t", decimal=","),
    "quoted decimal commas": lambda t: t.to_csv(decimal=","),
    "all quoted": lambda t: t.to_csv(quoting=csv.QUOTE_ALL),
    "excel": lambda t: "\ufeff" + t.to_csv(lineterminator="\r\n") + "," * 10 + "\r\n  \r\n",
    "unicode text": lambda t: t.to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "windows code page": lambda t: t.to_csv().encode("cp1252"),
    "units below the header": lambda t: t.to_csv().replace("\n", "\nunit" + ",mg" * 10 + "\n", 1),
    "old mac": lambda t: t.to_csv(lineterminator="\r"),
    "no last line end": lambda t: t.to_csv().rstrip(),
    "trailing separator": lambda t: t.to_csv().replace("\n", ",\n"),
    "trailing separator below the header": lambda t: (
        t.to_csv().replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "trailing space": lambda t: t.to_csv(sep=" ", na_rep="NA").replace("\n", " \n"),
    "empty rows": lambda t: "\n" + t.to_csv().replace("\n", "\n\n"),
    "title": lambda t: "Liver, day 3; raw\n\n" + t.to_csv(),
    "padded title": lambda t: "Liver" + ";" * 10 + "\n" + t.to_csv(sep=";", decimal=","),
    "title over spaces": lambda t: "Liver on day 3\n" + t.to_csv(sep=" ", na_rep="NA"),
    "comments": lambda t: "# by\tme\n" * 50 + "#v2\n" + t.to_csv(sep="\t") + "#end\n",
    "separator line": lambda t: "sep=;\n" + t.to_csv(sep=";"),
    "genes in rows": lambda t: t.T.to_csv(index_label="Gene ID"),
    "annotation first": lambda t: by_gene(t).assign(about="a, b; c").iloc[:, np.r_[-1:12]].to_csv(),
    "annotation last": lambda t: t.assign(tissue="liver").to_csv(sep="\t"),
    "numeric annotation": lambda t: by_gene(t).assign(Length=1200, entrez_id=7).to_csv(),
    "row numbers": lambda t: t.reset_index().to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_the_same(saved, table, form):
    assert_same_table(ingested(saved(FORMS[form](table))), table)


@pytest.mark.parametrize(
    "options",
    [
        {"index_label": ""},
        {"index_label": "", "sep": ";", "decimal": ",", "quoting": csv.QUOTE_MINIMAL},
        {"index_label": False, "sep": "\t"},
        {"index_label": False, "sep": " "},
    ],
    ids=["write.csv", "write.csv2", "write.table with tabs", "write.table"],
)
def test_as_r_writes_it(saved, table, options):
    text = table.T.to_csv(**R | options)
    assert_same_table(ingested(saved(text), nodes_in="rows"), table)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    names=st.lists(
        st.text("aZ é,;\t\"'#.-01", min_size=1, max_size=6).map(lambda name: f"x{name}x"),
        min_size=3,
        max_size=8,
        unique=True,
    ),
    marks=st.sampled_from([",.", "\t.", " .", ";.", ";,", "\t,"]),
    scale=st.sampled_from([1e-9, 1, 1e20]),
    turned=st.booleans(),
)
def test_any_names_and_numbers_come_back_exactly(saved, names, marks, scale, turned):
    values = scale * np.random.default_rng(0).normal(size=(5, len(names)))
    table = pd.DataFrame(values, pd.Index([f"a{k}" for k in range(5)], name="sample"), names)
    frame = by_gene(table) if turned else table
    text = frame.to_csv(sep=marks[0], decimal=marks[1], quoting=csv.QUOTE_ALL)
    assert_same_table(ingested(saved(text)), table)


def test_gzip_in_many_batches(saved, table, monkeypatch):
    monkeypatch.setattr(columnar, "BATCH_BYTES", 200)
    text = gzip.compress(table.to_csv().encode())
    assert_same_table(ingested(saved(text, "table.csv.gz")), table)


def test_columns_that_were_lined_up(saved, table):
    table = table.iloc[:, :7]
    text = table.rename_axis(None).T.to_string(float_format=str)
    assert_same_table(ingested(saved(text), nodes_in="rows"), table)


def test_counts_with_their_names_in_the_last_column(saved):
    found = ingested(saved("b,a,gene\n9,1,MYC\n3,4,JUN\n7,1,FOS\n"))
    assert found.T.to_dict("list") == {"b": [9, 3, 7], "a": [1, 4, 1]}
    assert list(found) == ["MYC", "JUN", "FOS"]


def test_a_table_without_row_names_loses_no_column(saved, table):
    table = table.iloc[:, 2:].reset_index(drop=True).rename(str)
    assert_same_table(ingested(saved(table.to_csv(index=False))), table)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace("007", "NA", 1), r"1 of 10 node names .*first: NA"),
        (lambda text: text.replace("00002,", "00002,x"), r"row 4, column 'nan': 'x.*not a number"),
        (lambda text: text.replace("00000,", "00000,x"), r"row 2, column 'nan': 'x.*not a number"),
        (lambda text: text[:-60], r"row 13, has \d fields and the header has 11"),
        (lambda text: text.partition("\n")[2], "no header"),
        (lambda _: "MYC,90,12,77\nJUN,1,5,2\nFOS,3,3,8\n", "row 1, holds values.*no header"),
        (lambda text: text + "Total" + ",1" * 10, "a total"),
        (lambda text: text.replace(",", "|"), "one field"),
        (lambda _: "", "no rows"),
        (lambda _: "gene\ta\tb\nx\t1.204\t17\ny\t33\t2.500\n", "1.204 beside 33.*thousands"),
        (lambda _: 'gene,a,b\nx,"1,204",17\ny,33,5\n', "1,204 beside 33.*thousands"),
        (lambda _: "gene,a,b\nx,1 kg,17\ny,3 kg,5\n", "'1 kg' is not a number"),
        (lambda _: "b,a,c\n9,1,2\n3,4,5\n7,1,1\n", "may hold names or counts"),
        (lambda text: text.replace("00002,", "00001,"), "1 of 12 sample names .*first: 00001"),
    ],
)
def test_a_bad_file_is_named_and_leaves_nothing(tmp_path, saved, table, spoil, message):
    with pytest.raises(dg.InputError, match=message):
        dg.ingest(saved(spoil(table.to_csv())), tmp_path / "data.zarr")
    assert [path.name for path in tmp_path.iterdir()] == ["table.txt"]


def test_a_download_that_was_cut_short(saved, table):
    path = saved(gzip.compress(table.to_csv().encode())[:-200], "table.csv.gz")
    with pytest.raises(dg.InputError, match=r"table\.csv\.gz cannot be read.*whole"):
        ingested(path)


@pytest.mark.parametrize("turned", [False, True])
def test_orientation_comes_from_evidence_or_not_at_all(saved, table, turned):
    table = table.fillna(0).rename_axis(None)
    path = saved((table.T if turned else table).to_csv())
    with pytest.raises(dg.InputError, match=r"10 (rows|columns) \(nan, NA, 007.*--nodes-in"):
        dg.learn(path)
    ages = pd.Series(np.arange(12.0), table.index, name="age")
    for clue in ({"regulators": ["MT:COI", "absent"]}, {"covariates": ages}):
        assert list(dg.learn(path, method="linear", **clue)["node"]) == list(table)


def test_evidence_that_conflicts_decides_nothing(saved, table):
    xena = saved(table.T.add_prefix("TCGA-").to_csv(sep="\t", index_label="sample"))
    with pytest.raises(dg.InputError, match="point both ways"):
        ingested(xena)
    assert list(dg.learn(xena, regulators=["a&b"], method="linear")["node"]) == list(table)


@pytest.mark.parametrize(("corner", "columns"), [("ID", list("abcd")), ("", range(4))])
def test_numbers_do_not_make_rows_samples(saved, corner, columns):
    frame = pd.DataFrame(np.eye(20, 4) + 0.5, range(1, 21), columns)
    with pytest.raises(dg.InputError, match="do not tell"):
        ingested(saved(frame.to_csv(index_label=corner)))
