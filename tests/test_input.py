"""Files and arrays as users bring them."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import FIXTURES
from numpy.testing import assert_array_equal

import daskgraph as dg

NAMES = ["nan", "NA", "007", "mt:CoI", "a&b", "<b>", "=1+1", "two words", "é", 'a,"b"']


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(12, len(NAMES)))
    values[3, 4] = np.nan
    return pd.DataFrame(values, pd.Index([f"{k:05}" for k in range(12)], name="sample"), NAMES)


def ingest_text(tmp_path, text, name="table.txt", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return dg.ingest(tmp_path / name, tmp_path / "data.zarr", **options)["values"].to_pandas()


def assert_same_table(found, table):
    assert (list(found.index), list(found.columns)) == (list(table.index), list(table.columns))
    assert_array_equal(found, table)


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t.to_csv(),
        lambda t: t.to_csv(sep="\t", na_rep="NA"),
        lambda t: t.to_csv(sep=";"),
        lambda t: t.to_csv(sep=";", decimal=","),
        lambda t: "\ufeff" + t.to_csv(lineterminator="\r\n") + "," * 10 + "\r\n  \r\n",
        lambda t: t.to_csv().replace("\n", ",\n"),
        lambda t: t.T.to_csv(index_label="Gene ID"),
    ],
)
def test_every_form_of_a_table_reads_the_same(tmp_path, table, save):
    assert_same_table(ingest_text(tmp_path, save(table)), table)


def test_gzip(tmp_path, table):
    text = gzip.compress(table.to_csv().encode())
    assert_same_table(ingest_text(tmp_path, text, "table.csv.gz"), table)


def test_a_header_without_its_corner(tmp_path, table):
    text = table.T.to_csv(sep="\t", index_label=False)
    assert_same_table(ingest_text(tmp_path, text, nodes_in="rows"), table)


def test_a_table_without_row_names_loses_no_column(tmp_path, table):
    table = table.iloc[:, 2:]
    found = ingest_text(tmp_path, table.to_csv(index=False))
    assert list(found.columns) == list(table.columns)
    assert_array_equal(found, table)


def test_orientation_comes_from_evidence_or_not_at_all(tmp_path, table):
    path = tmp_path / "table.csv"
    table.fillna(0).rename_axis(None).T.to_csv(path)
    with pytest.raises(dg.InputError, match=r"the 10 rows \(nan, NA, 007.*nodes_in"):
        dg.learn(path)
    assert list(dg.learn(path, regulators=["MT:COI", "absent"])["neighbor"]) == ["mt:CoI"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace("007", "NA", 1), r"1 of 10 node names .*first: NA"),
        (lambda text: text.replace("00002,", "00002,x"), r"row 4, column 'nan': 'x.*not a number"),
        (lambda text: text[:-60], r"row 13, has \d fields and the header has 11"),
        (lambda text: text + "Total" + ",1" * 10, "a total"),
        (lambda text: "", "no rows"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named_and_leaves_nothing(tmp_path, table, spoil, message):
    with pytest.raises(dg.InputError, match=message):
        ingest_text(tmp_path, spoil(table.to_csv()))
    assert [path.name for path in tmp_path.iterdir()] == ["table.txt"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2]], "is a list"),
        (np.zeros(30), "two dimensions"),
        (np.zeros((30, 3)), "Only 0 of 3 nodes"),
        (pd.DataFrame({"a": ["x"] * 30, "b": 1.0}), "Column 'a'"),
        ("absent.tsv", "not a file"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(dg.InputError, match=message):
        dg.learn(data)


def test_a_file_a_store_and_a_frame_give_one_result(tmp_path, small):
    small.to_csv(tmp_path / "table.csv")
    opened = dg.ingest(small.T, tmp_path / "data.zarr", nodes_in="rows")
    expected = dg.learn(small)
    for source in (tmp_path / "table.csv", tmp_path / "data.zarr", opened):
        assert dg.learn(source).identical(expected)


def test_repeating_a_learn_of_format_1_returns_its_result(tmp_path):
    with zipfile.ZipFile(FIXTURES / "format_1.zip") as archive:
        archive.extractall(tmp_path)
    data, out = tmp_path / "data.zarr", tmp_path / "net.zarr"
    stored = dg.load(out).compute()
    regulators = list(stored["neighbor"].to_numpy())
    assert dg.learn(data, regulators=regulators, out=out).identical(stored)
    with pytest.raises(dg.StoreError, match="another options"):
        dg.learn(data, regulators=regulators, out=out, most_variable=5)
