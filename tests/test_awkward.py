"""Layouts that people publish, in which not every column is a sample nor every row a gene."""

import lzma
import os
import re
import shutil
import subprocess
import sys
import zipfile

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from buckets import s3_server
from conftest import FIXTURES
from scipy import io, sparse
from tables import assert_same_table, ingested
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app

FILES = FIXTURES / "awkward"
CASES = pd.read_csv(FILES / "cases.tsv", sep="\t", dtype=str, na_filter=False)
ANSWERS = {"nodes.in": {"nodes_in": "rows"}, "keep.samples": {"keep_samples": "_count$"}}


@pytest.fixture
def genes():
    """Counts of 30 genes in 24 samples, as a file has them."""
    return pd.read_csv(FILES / "counts.tsv.zip", sep="\t", index_col=0)


@pytest.fixture
def saved(tmp_path):
    def save(frame, **options):
        frame.to_csv(tmp_path / "table.csv", **options)
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("case", list(CASES.itertuples()), ids=list(CASES["file"]))
def test_a_file_is_read_right_or_its_question_is_asked(case):
    try:
        found = ingested(FILES / case.file, layer=case.layer or None)
    except dg.InputError as error:
        assert case.may_ask and re.search(case.may_ask, str(error)), error  # noqa: PT017, PT018
        if case.may_ask not in ANSWERS:
            return
        found = ingested(FILES / case.file, **ANSWERS[case.may_ask])
    assert re.fullmatch(f"24 ({case.nodes})", "{} {}".format(*found.shape))
    assert found.columns.str.contains(case.a_node).any()
    assert found.index.str.contains(case.a_sample).any()


def test_columns_are_told_from_samples_by_their_values(saved, genes):
    rng = np.random.default_rng(0)
    about = pd.DataFrame({"bp": rng.integers(1e8, size=30), "gc": rng.random(30)}, genes.index)
    genes["trt_12"] = rng.integers(3, size=30)  # A failed library is still a sample.
    table = about.join(genes)
    table.insert(9, "rank", rng.permutation(30))
    path = saved(table)
    assert_same_table(ingested(path).drop(index="trt_12"), genes.T.drop(index="trt_12"))
    assert list(ingested(path, keep_samples=["gc", "ctrl_1"]).index) == ["gc", "ctrl_1"]


def test_two_measures_under_any_names_are_refused(saved, genes):
    path = saved(genes.join(genes.add_suffix(".1") / 7.3))
    with pytest.raises(dg.InputError, match=r"'ctrl_1' and 'ctrl_1\.1'.*keep_samples"):
        ingested(path)
    assert_same_table(ingested(path, keep_samples=r"_\d+$"), genes.T)


def test_counts_of_which_some_are_shared_between_genes_are_one_measure(saved, genes):
    genes = genes + 0.5 * (np.random.default_rng(0).random(genes.shape) < 0.1)
    assert_same_table(ingested(saved(genes)), genes.T)


def test_samples_without_gene_names_do_not_become_nodes(saved, genes):
    assert list(ingested(saved(genes / 7, index=False)).index) == list(genes)


def test_a_corner_cell_alone_does_not_make_the_rows_samples(saved, genes):
    genes = genes.set_axis([f"liver{k}" for k in range(24)], axis=1)
    yeast = genes.set_axis([f"Y{chr(65 + k % 16)}L{k * k:03}C" for k in range(30)])
    with pytest.raises(dg.InputError, match="nodes_in"):
        ingested(saved(yeast, index_label="sample"))
    assert_same_table(ingested(saved(yeast.T, index_label="sample")), yeast.T)
    with pytest.raises(dg.InputError, match="point both ways"):
        ingested(saved(genes.T, index_label="gene"))


@pytest.mark.parametrize(
    "name", ["symbol_entrez.tsv", "cellxgene.h5ad", "numbered_rows.gct", "text_named.xls"]
)
def test_regulators_are_found_by_the_symbols_beside_ids(tmp_path, name):
    dg.ingest(FILES / name, store := tmp_path / "data.zarr")
    net = dg.learn(store, regulators=FILES / "tfs.txt", method="linear", out=tmp_path / "net")
    assert net["symbol"].sel(node=net["neighbor"]).to_numpy().tolist() == ["TP53", "MYC"]
    assert not any("not among" in note for note in net.attrs["notes"])


def test_names_picks_the_column(tmp_path):
    path = FILES / "numeric_annotations.csv"
    assert ingested(path, names="gene_symbol").columns[0] == "TP53"
    frame = pd.read_csv(FILES / "repeated_symbols.tsv", sep="\t").drop(columns="gene_name")
    assert list(ingested(frame, names="gene_id")) == list(frame["gene_id"])
    by_number = dg.ingest(path, tmp_path / "a", names="LocusLinkID")
    assert by_number["symbol"].sel(node="57971").compute() == "TP53"
    by_symbol = dg.ingest(FILES / "cellxgene.h5ad", tmp_path / "b", names="feature_name")
    assert "symbol" not in by_symbol
    assert list(dg.learn(by_symbol, regulators=["ENSG00000900007"])["neighbor"]) == ["MYC"]
    with pytest.raises(dg.InputError, match=r"'symbol'.*\(feature_name, index\)"):
        ingested(FILES / "cellxgene.h5ad", names="symbol")


def test_annotations_of_any_type_and_headings_with_spaces(saved, genes):
    var = pd.DataFrame({"mean": 0.5, "symbol": pd.Categorical([None, *genes.index[1:]])})
    var.index = [f"ENSG{k:011}" for k in range(30)]
    net = dg.learn(anndata.AnnData(genes.T.to_numpy(), var=var), method="linear")
    assert list(net["symbol"].to_numpy()) == ["", *genes.index[1:]]
    assert_same_table(ingested(saved(genes.T.assign(**{"n Count RNA": 9}))), genes.T)


def test_rs_dots_match_dashes():
    net = dg.learn(FILES / "r_names.csv", covariates=FILES / "r_names_covariates.csv")
    assert "adjusted for: batch (2 levels)" in net.attrs["notes"]


def test_covariates_are_joined_through_any_column_of_names(genes):
    obs = pd.DataFrame({"title": "mouse " + genes.columns}, genes.columns)
    ages = pd.Series(np.arange(24.0) ** 1.5, obs["title"], name="age")
    found = dg.learn(anndata.AnnData(genes.T, obs), covariates=ages[::-1])
    expected = dg.learn(genes.T, covariates=ages.set_axis(genes.columns))
    assert found.attrs["covariates"] == expected.attrs["covariates"]


def test_a_tables_own_metadata_can_be_adjusted_for():
    net = dg.learn(FILES / "metadata_columns.csv", covariates=["batch", "nCount_RNA"])
    assert re.search(r"batch \(\d levels\), nCount_RNA \(numeric\)", str(net.attrs["notes"]))


def test_metadata_and_kept_samples_in_a_file_a_store_and_the_command(saved, genes, monkeypatch):
    monkeypatch.chdir(saved(genes).parent)
    about = pd.DataFrame({"age": np.arange(24) * 1.5, "sex": ["f", "m"] * 12}, genes.columns)
    about[::-1].to_csv("samples.csv", sep=";", decimal=",")
    expected = dg.learn(genes.T[2:], covariates=about[["age"]]).attrs
    keep = ",".join(genes.columns[2:])
    for line in (
        f"ingest table.csv --keep-samples {keep} --out few",
        "ingest table.csv --metadata samples.csv --out all",
        "learn few --metadata samples.csv --covariates age --out a",
        "learn all --keep-samples ^(?!ctrl_[12]$) --covariates age --out b",
        f"learn table.csv --keep-samples {keep} --metadata samples.csv --covariates age --out c",
    ):
        assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code == 0
    for found in (dg.load(name).attrs for name in "abc"):
        assert all(found[key] == expected[key] for key in ("fingerprint", "covariates"))
    with pytest.raises(dg.InputError, match="keep_samples has liver"):
        dg.learn("all", keep_samples=["ctrl_1", "liver"])


def test_fractions_are_counts_only_where_depth_is_left_in(tmp_path):
    assert dg.ingest(FILES / "fractional_counts.tsv", tmp_path / "a").attrs["counts"]
    table = ingested(FILES / "fractional_counts.tsv")
    others = np.log1p(table), table.div(table.sum(axis=1), axis=0) * 1e6, table.to_numpy()
    for other in others:
        assert not dg.ingest(other, tmp_path / "a", overwrite=True).attrs["counts"]


def write_10x(folder, genes):
    folder.mkdir()
    io.mmwrite(folder / "matrix.mtx", sparse.coo_array(genes))
    (folder / "features.tsv").write_text("\n".join(genes.index))
    (folder / "barcodes.tsv").write_text("\n".join(genes.columns))
    return folder


def test_xz_and_zip(tmp_path, genes):
    (path := tmp_path / "table.csv.xz").write_bytes(lzma.compress(genes.to_csv().encode()))
    assert_same_table(ingested(path), genes.T)
    shutil.make_archive(write_10x(tmp_path / "run", genes), "zip", tmp_path, "run")
    assert_same_table(ingested(tmp_path / "run.zip"), genes.T)
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, genes.to_csv())
    with pytest.raises(dg.InputError, match=r"two\.zip.*Give a table"):
        ingested(tmp_path / "two.zip")


def test_a_10x_triplet_in_a_bucket(tmp_path, genes):
    write_10x(tmp_path / "run", genes)
    script = (
        "import daskgraph as dg, fsspec; fsspec.filesystem('s3').put('run', 'lab/run', True)\n"
        "for k, end in enumerate(['', '/matrix.mtx']): dg.ingest(f's3://lab/run{end}', str(k))"
    )
    with s3_server() as variables:
        command = [sys.executable, "-c", script]
        subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)
    for name in "01":
        assert_same_table(ingested(tmp_path / name), genes.T)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("seurat.RDS.gz", "an R object.*write.csv"),
        ("GSE1_family.soft.gz", "SOFT.*series matrix"),
        ("GSE1_RAW.tar", "Unpack"),
        ("cells_x_genes.mtx", "matrix-market.*mmread"),
    ],
)
def test_an_unread_format_is_named_with_the_way_out(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\x00\x01")
    with pytest.raises(dg.InputError, match=message):
        ingested(tmp_path / name)


def test_a_tiny_file_that_declares_a_huge_shape_is_refused(tmp_path, genes):
    banner = "%%MatrixMarket matrix "
    for name, text in {
        "dense": "array real general\n900000 900000\n1\n",
        "entries": "coordinate real general\n30 24 90000000000\n1 1 1\n",
    }.items():
        (write_10x(tmp_path / name, genes) / "matrix.mtx").write_text(banner + text)
    for name in ("dense", "names", "ends"):
        matrix = sparse.csr_matrix(genes.to_numpy())
        anndata.AnnData(matrix).write_h5ad(path := tmp_path / f"{name}.h5ad")
        with h5py.File(path, "r+") as file:
            del file[key := {"dense": "X", "names": "obs/_index", "ends": "X/indptr"}[name]]
            if name == "ends":
                file[key] = [0] * 30 + [10**18]
            else:
                file.create_dataset(key, (10**9, 24) if key == "X" else 10**10, "f4", chunks=True)
    for name, shape in {"long": (10**10, 5), "square": (10**6, 10**6)}.items():
        zarr.create_array(tmp_path / name, shape=shape, chunks=(1000, 5), dtype="f4")
    script = """
import os, resource, daskgraph as dg
resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name in os.listdir():
    try:
        dg.describe(name, "rows")
    except dg.InputError as error:
        print(error)
"""
    command = [sys.executable, "-c", script]
    told = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert len(re.findall(r"shape \(\d{6}", told)) == 7
