"""Covariates: how their tables are read and joined, and what adjusting for them does."""

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app
from daskgraph.data.covariates import design_of, read_covariates

SAMPLES = pd.Index([f"{1005 + k:05}" for k in range(240)], name="sample")


@pytest.fixture(scope="module")
def about():
    rng = np.random.default_rng(0)
    columns = {"batch": rng.choice(list("abc"), 240), "age": rng.normal(50, 10, 240).round(2)}
    return pd.DataFrame(columns, SAMPLES)


@pytest.fixture(scope="module")
def shifted(about):
    """g0 and g1 share only a batch, g2 and g3 only age, and g4 drives g5."""
    values = np.random.default_rng(1).normal(size=(240, 24))
    values[:, :2] += about[["batch"]].to_numpy().astype("U1").view(np.int32) % 3 * 3.0
    values[:, 2:4] += about[["age"]].to_numpy() / 5
    values[:, 5] += values[:, 4] + 4 * (about["batch"] == "b")
    return pd.DataFrame(values, SAMPLES).add_prefix("g")


def called(net):
    return {tuple(sorted(pair)) for pair in dg.edges(net, fdr=0.05).iloc[:, :2].to_numpy()}


def span(covariates):
    columns = design_of(read_covariates(covariates), xr.Dataset(coords={"sample": SAMPLES})).columns
    return columns @ columns.T


def test_shared_shifts_are_edges_until_they_are_covariates(shifted, about):
    assert {("g0", "g1"), ("g2", "g3")} <= called(dg.learn(shifted))
    assert called(dg.learn(shifted, covariates=about)) == {("g4", "g5")}


@pytest.mark.parametrize("covariance", ["robust", "sample"])
@pytest.mark.parametrize("method", ["linear", "exhaustive", "classical", "glasso"])
def test_every_method_and_covariance_is_adjusted(shifted, about, method, covariance):
    net = dg.learn(shifted.iloc[:, :8], covariates=about, method=method, covariance=covariance)
    for name in ("partial_correlation", "covariance"):
        matrix = net[name].to_numpy()
        assert max(abs(matrix[0, 1]), abs(matrix[2, 3])) < 0.2
        assert matrix[4, 5] > 0.3


def test_classical_equals_the_test_of_a_regression(shifted, about):
    genes = shifted.iloc[:, :6]
    design = np.column_stack([genes.iloc[:, 1:], pd.get_dummies(about, dtype=float)])
    slopes, error, *_ = np.linalg.lstsq(design, genes["g0"])
    freedom = 240 - design.shape[1]
    t = slopes / np.sqrt(error / freedom * np.linalg.inv(design.T @ design).diagonal())
    net = dg.learn(genes, covariates=about, method="classical")
    assert_allclose(net["p_value"][0, 1:], 2 * stats.t.sf(abs(t[:5]), freedom), rtol=1e-4)


def test_outliers_in_the_data_and_the_covariates_do_not_undo_it(shifted, about):
    rng = np.random.default_rng(2)
    spoilt = shifted + (rng.random(shifted.shape) < 0.02) * rng.normal(0, 200, shifted.shape)
    spoilt.iloc[:15] = rng.normal(0, 30, (15, 24))
    about = about.assign(age=about["age"].mask(np.arange(240) == 20, 9999))
    net = dg.learn(spoilt, covariates=about)
    assert called(net) == {("g4", "g5")}
    covariance = net["covariance"].to_numpy()
    assert max(abs(covariance[0, 1]), abs(covariance[2, 3])) < 0.2 < 0.6 < covariance[4, 5]


@pytest.mark.parametrize(("cells", "rarest", "depths"), [(900, -1, 0.5), (20000, -2.5, 1)])
def test_counts_whose_batches_differ_in_depth_and_genes(cells, rarest, depths):
    rng = np.random.default_rng(0)
    batch = rng.integers(3, size=cells)
    rates = 10 ** rng.uniform(rarest, rarest + 2, 400) * rng.lognormal(0, 0.7, (3, 400))[batch]
    rates *= 10 ** rng.uniform(0, depths, (cells, 1)) * 2.0 ** batch[:, None]
    rates[:, :2] = 5 * rng.lognormal(0, 0.7, (cells, 1)) * rates.mean(1, keepdims=True)
    net = dg.learn(rng.poisson(rates), covariates=pd.DataFrame({"batch": batch}))
    assert called(net) == {("0", "1")}


def test_a_gene_equal_to_a_covariate_and_nested_batches(shifted, about, caplog):
    nested = about.assign(site=about["batch"] == "a")
    net = dg.learn(shifted.assign(clock=2 * about["age"]), covariates=nested)
    assert net["status"].sel(node="clock") == "explained by covariates"
    assert "nested or repeated covariates" in caplog.text
    assert called(net) == {("g4", "g5")}


FORMS = {
    "commas": lambda t: t.to_csv(),
    "spaces": lambda t: t.to_csv(sep=" "),
    "decimal commas": lambda t: t.to_csv(sep=";", decimal=","),
    "excel": lambda t: "\ufeffSamples,,\r\n" + t.to_csv(lineterminator="\r\n") + ",,\r\n",
    "write.table": lambda t: t.to_csv(sep="\t", index_label=False, quoting=2),
    "comments": lambda t: "# From the clinic\n" + t.to_csv() + "#end\n",
    "title": lambda t: "Our samples\n\n" + t.to_csv(sep="\t"),
    "trailing separator": lambda t: t.to_csv().replace("\n", ",\n"),
    "names last": lambda t: t.reset_index().iloc[::-1, ::-1].to_csv(),
    "zeros lost": lambda t: t.rename(int).to_csv(),
    "an extra row": lambda t: t.sample(frac=1, random_state=0).to_csv() + "09999,d,unknown\n",
    "remarks": lambda t: t.assign(file=t.index + ".bam", organism="mouse").to_csv(),
    "numbered batches": lambda t: t.assign(batch=t["batch"].map(ord)).to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_design(tmp_path, about, form):
    (path := tmp_path / "samples.txt").write_bytes(FORMS[form](about).encode())
    design = pd.get_dummies(about, dtype=float).to_numpy()
    design = design - design.mean(0)
    assert_allclose(span(path), design @ np.linalg.pinv(design, 1e-9), atol=1e-9)


def test_spreadsheets_and_parquet(tmp_path, about):
    about.to_excel(tmp_path / "samples.xlsx")
    about.to_parquet(tmp_path / "samples.parquet")
    for path in tmp_path.iterdir():
        assert_allclose(span(path), span(about), atol=1e-9)


def test_a_column_of_ids_outranks_row_numbers():
    table = pd.DataFrame({"id": np.arange(20)[::-1], "dose": np.arange(20.0) ** 1.1})
    data = xr.Dataset(coords={"sample": list(map(str, range(20)))})
    designs = [design_of(read_covariates(t), data) for t in (table, table.set_index("id"))]
    assert designs[0].fingerprint == designs[1].fingerprint


def test_gaps_and_doubtful_spellings_are_told(shifted, about, caplog):
    about = about.copy()
    about.iloc[0] = ["A", np.nan]
    assert called(dg.learn(shifted, covariates=about)) == {("g4", "g5")}
    assert "age (numeric, 1 missing), batch (4 levels)" in caplog.text
    assert "look alike, and are kept apart: A, a" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[2:], "2 of 240 samples have no row among the covariates: 01005, 01006"),
        (lambda t: t.reset_index(drop=True), "240 of 240 samples have no row"),
        (lambda t: pd.concat([t, t[:1]]), "several rows for sample 01005"),
        (lambda t: t.assign(age=t["age"].astype(str) + " y"), r"'age' holds '[\d.]+ y'"),
        (lambda t: t.assign(age=[">90", *t["age"][1:]]), "'age' holds '>90'"),
        (lambda t: t.assign(age=1, batch="a"), "No covariate can be adjusted for"),
        (lambda t: t.assign(donor=np.arange(240) // 2, lane=np.arange(1, 241) // 2), "allow 234"),
        (lambda _: ["batch"], "batch is not a file, nor one of the data's 0 sample annotations"),
        (lambda _: 3, "covariates is a int"),
    ],
)
def test_bad_covariates_are_refused(shifted, about, spoil, message):
    with pytest.raises(dg.InputError, match=message):
        dg.learn(shifted, covariates=spoil(about))


def test_obs_a_store_and_the_command_agree(tmp_path, shifted, about, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = anndata.AnnData(0 * shifted, about.assign(other=1.5), layers={"log": shifted})
    cells.write_h5ad("cells.h5ad")
    about.to_csv("samples.csv")
    dg.ingest(cells, "data.zarr", layer="log")
    expected = dg.learn(shifted, covariates=about, method="linear")["score"].to_numpy()
    found = dg.learn("data.zarr", covariates=["batch", "age"], method="linear")
    assert_allclose(found["score"], expected, rtol=1e-5, atol=1e-6)
    for covariates in ("batch,age", "samples.csv"):
        line = f"learn cells.h5ad --layer log --covariates {covariates} --method linear --out net"
        told = CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout
        assert "adjusted for: age (numeric), batch (3 levels)" in told
        assert_allclose(dg.load("net")["score"], expected, rtol=1e-5, atol=1e-6)
    with pytest.raises(dg.StoreError, match="other covariates"):
        dg.learn("data.zarr", covariates="batch", method="linear", out="net")


def small_study(seed, planted):
    """Counts of 12 mice. Sex and day move every gene, and 40 genes may share a programme."""
    rng = np.random.default_rng(seed)
    sheet = pd.DataFrame({"sex": list("FM") * 6, "day": np.repeat(["d0", "d4", "d8"], 4)})
    sheet["infected"] = sheet["day"] != "d0"
    logs = pd.get_dummies(sheet[["sex", "day"]]).to_numpy() @ rng.normal(0, 0.5, (5, 400))
    logs += rng.normal(5, 1, 400) + rng.normal(0, 0.3, (12, 1)) + rng.normal(0, 0.2, logs.shape)
    logs[:, :40] += planted * rng.normal(size=(12, 1))
    return pd.DataFrame(rng.poisson(np.exp(logs))), sheet


def test_twelve_samples_take_a_sex_and_three_levels():
    counts, sheet = small_study(0, planted=1)
    net = dg.refine(dg.learn(counts, metadata=sheet, covariates=["sex", "day"]))
    assert (net["sample_weight"] > 0).all()
    assert ((net["component"] == 0) != (np.arange(400) < 40)).sum() <= 4
    assert {
        "day takes out every difference between d0, d4, d8",
        "sex takes out every difference between F, M",
        "with the covariates goes 100% of infected",
    } <= set(net.attrs["notes"])


def test_a_small_study_of_noise_has_no_edge_or_module():
    found = 0
    for seed in range(4):
        counts, sheet = small_study(seed, planted=0)
        net = dg.refine(dg.learn(counts, covariates=sheet.assign(batch=list("abcdbcdacdab"))))
        found += len(dg.edges(net, fdr=0.05)) + len(dg.modules(net)) > 0
    assert found <= 1
