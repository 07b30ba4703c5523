"""Every other format, written by its own library where it has one."""

import gzip
import subprocess
import sys
import threading
import tracemalloc
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from scipy import io, sparse
from tables import NAMES, assert_same_table, awkward_table, ingested

import daskgraph as dg
from daskgraph.data import columnar, matrices, spool


@pytest.fixture
def table():
    return awkward_table()


@pytest.fixture
def counts(table):
    return (table.fillna(0) * 2).clip(0).round()


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    """So that these small inputs take the path of large ones."""
    monkeypatch.setattr(matrices, "RUN_VALUES", 20)
    monkeypatch.setattr(columnar, "BATCH_VALUES", 24)
    monkeypatch.setattr(spool, "SPOOL_BYTES", 500)


def as_anndata(frame, storage=np.asarray, **parts):
    obs, var = (pd.DataFrame(index=pd.Index(list(axis), object)) for axis in frame.axes)
    return anndata.AnnData(storage(frame.to_numpy()), obs, var, **parts)


def test_a_spreadsheet(tmp_path, table):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="notes", header=False, index=False)
        table.rename(columns={"=1+1": "x"}).to_excel(book, sheet_name="raw", startrow=2, startcol=1)
        book.sheets["raw"]["B1"] = "Liver"
    assert_same_table(ingested(path), table.rename(columns={"=1+1": "x"}))
    with pd.ExcelWriter(path, mode="a") as book:
        table.iloc[:, :5].to_excel(book, sheet_name="few")
    with pytest.raises(dg.InputError, match=r"raw, few.*--layer"):
        ingested(path)
    assert_same_table(ingested(path, layer="few"), table.iloc[:, :5])


@pytest.mark.parametrize(
    "arrange",
    [
        lambda t: t,
        lambda t: t.reset_index(),
        lambda t: t.T.rename_axis(index="gene", columns=None).assign(kind="coding"),
    ],
)
def test_parquet(tmp_path, table, arrange):
    table = table.assign(NA=np.arange(12))
    arrange(table).to_parquet(path := tmp_path / "table.parquet")
    assert_same_table(ingested(path), table)


@pytest.mark.parametrize("version", [2, 3])
def test_gct(tmp_path, table, version):
    frame = table.T.rename_axis("Name").assign(Description=1).iloc[:, np.r_[-1:12]]
    header, *rows = frame.to_csv(sep="\t").splitlines()
    top = ["#1.2", "10\t12", header]
    if version == 3:
        top = ["#1.3", "10\t12\t1\t1", header, "dose\tna" + "\t5" * 12]
    (path := tmp_path / "table.gct").write_bytes("\r\n".join(top + rows).encode())
    assert_same_table(ingested(path), table)
    path.write_bytes("\n".join(top + rows[:-1]).encode())
    with pytest.raises(dg.InputError, match="9 rows of values, and its second line says 10"):
        ingested(path)


def test_a_geo_series_matrix(tmp_path, table):
    text = (
        '!Series_title\t"Liver, again"\n\n!Sample_title' + '\t"a mouse"' * 12 + "\n"
        "!series_matrix_table_begin\n"
        + table.T.to_csv(sep="\t", index_label="ID_REF", na_rep="null")
        + "!series_matrix_table_end\n"
    )
    (path := tmp_path / "GSE1_series_matrix.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert_same_table(ingested(path), table)


def test_featurecounts_and_htseq(tmp_path, counts, caplog):
    about = {"Chr": "1;1", "Start": ["5;90", *"123456789"], "End": 99, "Strand": "+", "Length": 70}
    frame = pd.concat([pd.DataFrame(about, NAMES), counts.T.astype(int)], axis=1)
    frame.loc["__no_feature"] = frame.iloc[-1]
    text = '# Program:featureCounts v2; Command:"featureCounts" "-a"\n'
    text += frame.to_csv(sep="\t", index_label="Geneid")
    (path := tmp_path / "counts.txt").write_text(text, "utf-8")
    assert_same_table(ingested(path), counts)
    assert "annotation columns left out: 5 (Chr, Start, End, ...)" in caplog.text


@pytest.fixture
def features(counts):
    """The last is an antibody, and one symbol occurs twice."""
    names, kinds = [*NAMES[:8], "nan", "CD3"], ["Gene Expression"] * 9 + ["Antibody Capture"]
    ids = [f"E{k}" for k in range(10)]
    expected = counts.iloc[:, :9].set_axis(["nan_E0", *NAMES[1:8], "nan_E8"], axis=1)
    return pd.DataFrame({"id": ids, "name": names, "feature_type": kinds}), expected


@pytest.mark.parametrize(("prefix", "end"), [("", ".gz"), ("GSM1_", "")])
def test_a_10x_folder(tmp_path, counts, features, prefix, end, caplog):
    plain = {"sep": "\t", "header": False, "index": False}
    features[0].to_csv(tmp_path / f"{prefix}features.tsv{end}", **plain)
    counts.index.to_series().to_csv(tmp_path / f"{prefix}barcodes.tsv{end}", **plain)
    with (gzip.open if end else open)(tmp_path / f"{prefix}matrix.mtx{end}", "wb") as file:
        io.mmwrite(file, sparse.coo_array(counts.T.astype(int)))
    assert_same_table(ingested(tmp_path), features[1])
    assert "told apart by their IDs: 2 (nan_E0, nan_E8)" in caplog.text
    assert list(ingested(tmp_path, layer="Antibody Capture")) == ["CD3"]
    (tmp_path / f"{prefix}barcodes.tsv{end}").unlink()
    with pytest.raises(dg.InputError, match=f"Put {prefix}barcodes"):
        ingested(tmp_path)


def encoded(names):
    return np.array([name.encode() for name in names])


@pytest.mark.parametrize("version", [2, 3])
def test_a_10x_h5(tmp_path, counts, features, version):
    frame, expected = features
    with h5py.File(path := tmp_path / "matrix.h5", "w") as file:
        group = file.create_group("matrix" if version == 3 else "mm10")
        matrix = sparse.csr_array(counts if version == 3 else expected, dtype=np.int32)
        for name in ("data", "indices", "indptr"):
            group[name] = getattr(matrix, name)
        group["barcodes"] = encoded(counts.index)
        if version == 3:
            group.update({f"features/{name}": encoded(cells) for name, cells in frame.items()})
        else:
            group.update(genes=encoded(frame["id"][:9]), gene_names=encoded(frame["name"][:9]))
    assert_same_table(ingested(path), expected)


def test_loom(tmp_path, table, counts):
    with h5py.File(path := tmp_path / "cells.loom", "w") as file:
        file.create_dataset("matrix", data=table.T, chunks=(2, 3))
        file["layers/spliced"] = counts.T
        file["row_attrs/Gene"], file["col_attrs/CellID"] = encoded(NAMES), encoded(table.index)
    assert_same_table(ingested(path), table)
    assert_same_table(ingested(path, layer="spliced"), counts)


@pytest.mark.filterwarnings("ignore:.*zarr.*")
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("form", ["memory", "h5ad", "backed", "zarr", "lazy"])
def test_anndata(tmp_path, table, counts, storage, form):
    source = data = as_anndata(table, storage, layers={"counts": storage(counts.to_numpy())})
    data.raw = as_anndata(counts.assign(more=1.0), storage)
    if form == "zarr":
        data.write_zarr(source := tmp_path / "cells.zarr")
    elif form != "memory":
        data.write_h5ad(source := tmp_path / "cells.h5ad")
        source = anndata.read_h5ad(source, backed="r") if form == "backed" else source
        source = anndata.experimental.read_lazy(source) if form == "lazy" else source
    assert_same_table(ingested(source), table)
    assert_same_table(ingested(source, layer="counts"), counts)
    assert "one of: counts, raw" in dg.ingest(source, tmp_path / "x.zarr").attrs["notes"][0]
    assert_same_table(ingested(source, layer="raw"), counts.assign(more=1.0))
    with pytest.raises(dg.InputError, match="'count'; choose one of X, counts, raw"):
        ingested(source, layer="count")


def test_a_sparse_file_is_never_dense_all_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "RUN_VALUES", 2**16)
    matrix = sparse.random(2000, 2000, 0.05, "csr", rng=0)
    anndata.AnnData(matrix).write_h5ad(path := tmp_path / "cells.h5ad")
    dg.ingest(sparse.eye_array(3), tmp_path / "warm.zarr")
    tracemalloc.start()
    store = dg.ingest(path, tmp_path / "data.zarr")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < store["values"].nbytes / 3
    assert (store["values"] == matrix.toarray()).all()


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("chunks", [(12, 1), (1, 10), (5, 3)])
def test_any_zarr_or_xarray_store(tmp_path, counts, zarr_format, chunks):
    options = {"zarr_format": zarr_format}
    zarr.create_array(path := tmp_path / "a", data=counts.to_numpy(), chunks=chunks, **options)
    with pytest.raises(dg.InputError, match="--nodes-in"):
        ingested(path)
    assert (ingested(path, nodes_in="rows").to_numpy() == counts.T.to_numpy()).all()
    names = {"cell": counts.index.to_numpy(object), "gene": np.array(NAMES, object)}
    array = xr.DataArray(da.from_array(counts.to_numpy(), chunks), names).T
    dataset = xr.Dataset({"raw": array, "half": array / 2})
    dataset.to_zarr(path := tmp_path / "b", consolidated=False, **options)
    with pytest.raises(dg.InputError, match="half, raw"):
        ingested(path)
    assert_same_table(ingested(path, layer="raw"), counts)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda t: t.astype("Float64"),
        lambda t: t.astype(pd.SparseDtype(float, 0)),
        lambda t: xr.DataArray(t).chunk(5),
        lambda t: xr.DataArray(t.T, dims=("node", "other")),
    ],
)
def test_labelled_objects_in_memory(table, wrap):
    assert_same_table(ingested(wrap(table)), table)


def test_files_and_stores_by_url(tmp_path, table, monkeypatch):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    table.to_csv(tmp_path / "table.csv.gz")
    as_anndata(table).write_h5ad(tmp_path / "cells.h5ad")
    array = xr.DataArray(table.to_numpy(), {"sample": table.index, "gene": pd.Index(NAMES, object)})
    array.to_dataset(name="x").to_zarr(tmp_path / "x.zarr", zarr_format=2)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            for name in ("table.csv.gz", "cells.h5ad?token=1", "x.zarr"):
                assert_same_table(ingested(f"{url}/{name}"), table)
            with pytest.raises(dg.DaskgraphError, match=r"absent\.csv") as refusal:
                ingested(f"{url}/absent.csv?token=secret")
            assert "secret" not in str(refusal.value)
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("module", "name", "package"),
    [("h5py", "a.loom", "h5py"), ("python_calamine", "a.xlsx", "python-calamine")],
)
def test_a_missing_library_gives_its_install_command(tmp_path, monkeypatch, module, name, package):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(dg.DaskgraphError, match=f"Run: pip install {package}$"):
        ingested(tmp_path / name)


def test_text_needs_no_optional_library(tmp_path, table):
    table.to_csv(tmp_path / "table.csv")
    script = (
        "import sys, daskgraph; daskgraph.ingest('table.csv', 'data.zarr');"
        "assert not {'anndata', 'h5py', 'python_calamine', 'pyarrow.parquet'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
