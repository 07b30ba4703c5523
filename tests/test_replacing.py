"""`export` and `report` replace their own files, and a user's only when told to."""

import subprocess
import sys

import anndata
import fsspec
import networkx as nx
import pandas as pd
import pytest
from buckets import s3_server
from scipy import sparse

import daskgraph as dg

ENDINGS = ["tsv", "csv.gz", "graphml", "graphml.gz", "h5ad", "npz", "html"]
FULL_DISK = """
import resource, sys
import anndata, daskgraph as dg

net = dg.load(sys.argv[1])
dg.export(net, sys.argv[2], top=3)
resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
try:
    dg.export(net, sys.argv[2])
except dg.StoreError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def learned(small):
    return dg.learn(small)


@pytest.fixture(scope="module")
def refined(learned):
    net = dg.refine(learned, components=2)
    return net.assign(symbol=("node", net.indexes["node"].str.lower().to_numpy(object)))


def write(net, path, **keywords):
    (dg.report if path.suffix == ".html" else dg.export)(net, path, **keywords)


def assert_kept(net, path, **keywords):
    before = path.read_bytes()
    with pytest.raises(dg.StoreError, match=f"{path.name} exists.*--overwrite"):
        write(net, path, **keywords)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
    write(net, path, overwrite=True, **keywords)
    assert path.read_bytes() != before


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_earlier_output_is_replaced(learned, refined, tmp_path, ending):
    (path := tmp_path / f"out.{ending}").touch()
    versions = set()
    for net, choice in [(learned, {"top": 3}), (refined, {"refined": True}), (learned, {})]:
        write(net, path, **choice)
        versions.add(path.read_bytes())
    assert len(versions) == 3


def test_each_kind_of_table_is_known_again(directed, refined, tmp_path):
    for format in ("scenic", "nodes", "profiles", "table"):
        dg.export(refined, tmp_path / "out.tsv", format=format)
    for format in ("scenic", "nodes", "table"):
        dg.export(directed, tmp_path / "out.tsv", format=format)
    assert len(pd.read_csv(tmp_path / "out.tsv", sep="\t")) == len(dg.edges(directed))


@pytest.mark.parametrize("ending", ENDINGS)
def test_any_other_file_is_kept(refined, tmp_path, ending):
    (path := tmp_path / f"mine.{ending}").write_bytes(b"\xffmine")
    assert_kept(refined, path)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("data.h5ad", lambda net, data, path: anndata.AnnData(data).write_h5ad(path)),
        (
            "more.h5ad",
            lambda net, data, path: dg.to_anndata(net, anndata.AnnData(data)).write(path),
        ),
        ("data.csv.gz", lambda net, data, path: data.rename_axis("sample").to_csv(path)),
        ("notes.csv", lambda net, data, path: dg.edges(net).assign(ok=1).to_csv(path, index=False)),
        ("mine.graphml", lambda net, data, path: nx.write_graphml(dg.to_networkx(net), path)),
        ("data.npz", lambda net, data, path: sparse.save_npz(path, sparse.csr_array(data))),
        ("page.html", lambda net, data, path: path.write_text("<!doctype html>\n<title>a</title>")),
    ],
)
def test_a_users_file_of_the_same_kind_is_kept(refined, small, tmp_path, name, save):
    save(refined, small, tmp_path / name)
    assert_kept(refined, tmp_path / name)


def test_pyscenics_own_adjacencies_are_kept(refined, small, tmp_path):
    rho = small["G1"].corr(small["G2"])
    row = {"TF": "G1", "target": "G2", "importance": 12.5, "regulation": 1, "rho": rho}
    pd.DataFrame([row]).to_csv(tmp_path / "adjacencies.csv", index=False)
    assert_kept(refined, tmp_path / "adjacencies.csv", format="scenic")


def test_a_folder_is_never_replaced(refined, tmp_path):
    (tmp_path / "site.html").mkdir()
    with pytest.raises(dg.StoreError, match="is a folder"):
        dg.report(refined, tmp_path / "site.html", overwrite=True)


def test_anndata_on_a_full_disk(learned, tmp_path):
    dg.save(learned, store := tmp_path / "net.zarr")
    line = [sys.executable, "-c", FULL_DISK, store, path := tmp_path / "net.h5ad"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "no room left" in done.stdout
    assert len(anndata.read_h5ad(path).uns["daskgraph"]["edges"]) == 3
    assert set(tmp_path.iterdir()) == {store, path}


def test_the_same_holds_in_a_bucket(learned, monkeypatch):
    with s3_server() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        bucket = fsspec.filesystem("s3", skip_instance_cache=True)
        type(bucket).clear_instance_cache()
        for ending in ENDINGS:
            save = dg.report if ending == "html" else dg.export
            save(learned, f"s3://lab/out.{ending}")
            save(learned, f"s3://lab/out.{ending}", top=3)
            bucket.pipe_file(mine := f"s3://lab/mine.{ending}", b"mine")
            with pytest.raises(dg.StoreError, match="--overwrite"):
                save(learned, mine)
            assert bucket.cat_file(mine) == b"mine"
