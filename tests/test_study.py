"""Modules against traits, in other data and in other programs."""

import json
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import false_discovery_control, pearsonr
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app

SIZES = [30, 20, 12]
TRUTH = np.repeat([0, 1, 2, -1], [*SIZES, 138])
GENES = pd.Index([f"Gene{k}" for k in range(len(TRUTH))])
LOADINGS = np.where(np.arange(len(TRUTH)) % 7 == 0, -1, 1) * np.linspace(1.5, 1, len(TRUTH))
DECOUPLER = """
import os

os.environ["NUMBA_DISABLE_JIT"] = "1"  # Or its import compiles for half a minute.
import decoupler
import pandas as pd

values = pd.read_csv("values.csv", index_col=0)
networks = {name: pd.read_csv(f"{name}.csv") for name in ("directed", "undirected")}
for name, network in (networks | {"modules": decoupler.pp.read_gmt("modules.gmt")}).items():
    decoupler.mt.ulm(values, network)[0].to_csv(f"{name}-scores.csv")
"""


def study(seed, samples=120, strengths=(1, 1, 1)):
    """Programme 0 follows the treatment, and programme 1 the age. Also the programmes."""
    rng, names = np.random.default_rng(seed), [f"s{seed}_{k}" for k in range(samples)]
    traits = pd.DataFrame(
        {
            "treatment": rng.choice(["control", "drug"], samples),
            "age": rng.normal(50, 10, samples),
            "site": rng.choice(["east", "north", "west"], samples),
        },
        names,
    )
    activity = rng.normal(size=(samples, 4))
    activity[:, 0] += 1.5 * (traits["treatment"] == "drug")
    activity[:, 1] -= (traits["age"] - 50) / 10
    values = (activity * [*strengths, 0])[:, TRUTH] * LOADINGS + rng.normal(size=(samples, 200))
    return pd.DataFrame(values, names, GENES), traits, activity[:, :3]


def as_cells(values):
    rng = np.random.default_rng(0)
    rates = np.exp(0.5 * values.to_numpy() - 1.5) * rng.lognormal(0, 0.4, (len(values), 1))
    counts = sparse.csr_matrix(rng.poisson(rates).astype(np.float32))
    return anndata.AnnData(counts, values[[]], pd.DataFrame(index=GENES))


VALUES, TRAITS, _ = study(0)


@pytest.fixture(scope="module")
def refined():
    """With the true modules, so that some members run against theirs, as with `components=k`."""
    net = dg.refine(dg.learn(VALUES, method="linear"), components=3)
    return net.assign(component=net["component"].copy(data=TRUTH))


def test_profiles_are_wgcnas_eigengenes():
    """Frozen by fixtures/freeze_wgcna.R."""
    r = json.loads((Path(__file__).parent / "fixtures/wgcna.json").read_text())
    data = np.array(r["x"])
    net = dg.refine(dg.learn(data, method="linear", clean=False, covariance="sample"), components=3)
    assert list(net["component"]) == r["module"]
    assert_allclose(dg.profiles(net) / np.sqrt(len(data) - 1), r["eigengenes"], atol=1e-5)
    assert_allclose(dg.nodes(net)["membership"], r["membership"], atol=1e-5)
    assert_allclose(dg.modules(net)["coherence"], r["variance_explained"], atol=1e-5)


def test_associations_are_those_of_a_linear_model(refined):
    traits = TRAITS.assign(age=TRAITS["age"].mask(np.arange(120) < 9), dose=np.arange(120) % 4)
    table = dg.associate(refined, traits[::-1], covariates=["site"])
    assert set(table[:2].set_index(["module", "trait", "level"]).index) == {
        (0, "treatment", "drug"),
        (1, "age", ""),
    }
    assert len(table) == 9
    for row in table.itertuples():
        both = traits.assign(y=dg.profiles(refined)[row.module])
        fit = smf.ols(f"y ~ site + {row.trait}", both).fit()
        t = fit.tvalues.iloc[-1]
        assert row.p_value == pytest.approx(fit.pvalues.iloc[-1], rel=1e-6, abs=0)
        assert row.effect == pytest.approx(t / np.sqrt(t**2 + fit.df_resid))
    assert_allclose(table["q_value"], false_discovery_control(table["p_value"]))


def test_each_level_is_set_against_the_others(refined, caplog):
    sites = TRAITS["site"].mask(np.arange(120) == 50, "NA")[20:]
    table = dg.associate(refined, sites).query("module == 2").set_index("level")
    assert "samples that have none, and are left out: 20" in caplog.text
    assert sorted(table.index) == ["east", "north", "west"]
    both = pd.concat([sites[sites != "NA"], dg.profiles(refined)[2]], axis=1).dropna()
    for level, row in table.iterrows():
        assert_allclose([row["effect"], row["p_value"]], pearsonr(both["site"] == level, both[2]))
    ordered = TRAITS["treatment"].astype(pd.CategoricalDtype(["drug", "control"]))
    best = dg.associate(refined, ordered).iloc[0]
    assert (best["level"], np.sign(best["effect"])) == ("control", -1)


def test_the_covariates_of_learn_stay_adjusted_for(tmp_path, caplog):
    net = dg.refine(dg.learn(VALUES, method="linear", covariates=TRAITS["site"]))
    dg.save(net, tmp_path / "net.zarr")
    table = dg.associate(dg.load(tmp_path / "net.zarr"), TRAITS)
    assert "the covariates leave nothing of them: site" in caplog.text
    expected = dg.associate(dg.profiles(net), TRAITS, covariates="site")
    pd.testing.assert_frame_equal(table, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("traits", "options", "message"),
    [
        (TRAITS.reset_index(drop=True), {}, "120 of 120 samples have no row among the traits"),
        ("absent.csv", {}, "absent.csv is no file or table"),
        (["age"], {}, "a list is no file or table"),
        (TRAITS, {"columns": ["sex"]}, "columns has 'sex'"),
        (TRAITS, {"covariates": ["sex"]}, "sex is not a file"),
        (TRAITS, {"columns": "site", "covariates": "site"}, "None of the traits"),
        (TRAITS[[]].assign(same=1), {}, "None of the traits"),
    ],
)
def test_bad_traits_are_refused(refined, traits, options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.associate(refined, traits, **options)


def test_the_heat_map(refined):
    table = dg.associate(refined, TRAITS)
    ax = dg.plot.associations(table, labels={0: "$x^"}, most=2, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["module  1", "$x^  0"]
    assert ax.get_xticklabels()[-1].get_text() == "treatment: drug"
    effect = table.query("module == 0 and trait == 'treatment'")["effect"].item()
    assert ax.images[0].get_array()[1, -1] == effect
    assert {text.get_position(): text.get_text() for text in ax.texts}[4, 1] == f"{effect:.2f}"


def test_the_same_data_gives_the_same_profiles(refined):
    again = dg.profiles(refined, VALUES.iloc[::-1, ::-1].rename(columns=str.upper))
    assert_allclose(again[::-1], dg.profiles(refined), atol=2e-3)


def test_other_samples_with_a_bad_one_and_without_some_genes(refined, caplog):
    values, traits, activity = study(1)
    values.iloc[0] = np.random.default_rng(0).normal(0, 20, 200)
    values = values.drop(columns=[*GENES[:5], *GENES[TRUTH == 2]])
    found = dg.profiles(refined, values)
    assert "absent or unusable here: 17" in caplog.text
    assert found.iloc[0].isna().all()
    assert found[2].isna().all()
    assert (found.corrwith(pd.DataFrame(activity, found.index))[:2] > 0.97).all()
    assert set(dg.associate(found, traits)[:2]["trait"]) == {"treatment", "age"}
    table = dg.preservation(refined, values, permutations=99)
    assert list(table["shared"]) == [25, 20, 0]
    assert_allclose(table["p_value"], [0.01, 0.01, np.nan])


def test_held_out_cells():
    values, traits, activity = study(2, 4400)
    cells = as_cells(values)
    net = dg.refine(dg.learn(cells[:2200].copy(), method="linear"))
    assert_allclose(dg.profiles(net, cells[:2200].copy()), dg.profiles(net), atol=1e-3)
    found = dg.profiles(net, held_out := cells[2200:].copy())
    truth = pd.DataFrame(activity, values.index)
    assert (found.corrwith(truth)[:3] > 0.95 * dg.profiles(net).corrwith(truth)[:3]).all()
    assert dg.associate(found, traits["treatment"])["module"][0] == 0
    assert (dg.preservation(net, held_out, permutations=99)["z"][:3] > 5).all()


def test_only_modules_that_hold_are_preserved(refined):
    values = study(3, strengths=(1, 0, 1))[0]
    table = dg.preservation(refined, values, permutations=199)
    assert list(table["z"][:3] > 2) == [True, False, True]
    genes = GENES[refined["component"].to_numpy() == 0]
    pairs = (np.sign(VALUES[genes].corr()) * values[genes].corr()).to_numpy()
    assert table["correlation"][0] == pytest.approx(pairs[np.tril_indices(30, -1)].mean(), abs=0.02)
    turned = dg.preservation(refined.isel(node=slice(None, None, -1)), values, permutations=199)
    assert_allclose(turned, table, atol=1e-3)


def test_modules_of_shuffled_genes_are_not_preserved(refined):
    """Their genes do correlate, and alike in both, but no more than any others."""
    labels = np.random.default_rng(0).permutation(200) // 5
    shuffled = refined.assign(component=("node", labels))
    table = dg.preservation(shuffled, study(4)[0], permutations=499)
    assert table["correlation"].mean() > 0.02
    assert abs(table["z"].mean()) < 0.4
    assert (table["p_value"] < 0.05).mean() <= 0.125


def test_other_data_must_share_genes(refined):
    with pytest.raises(dg.InputError, match="include 0 usable of the result's"):
        dg.profiles(refined, VALUES.add_prefix("other"))
    with pytest.raises(dg.InputError, match="These options describe other data"):
        dg.profiles(refined, layer="counts")


def test_gseapy_reads_the_modules(refined, tmp_path):
    import gseapy

    path = tmp_path / "modules.gmt"
    assert dg.export(refined, path) == len(dg.modules(refined))
    assert gseapy.read_gmt(str(path))["module_1"] == list(
        GENES[refined["component"].to_numpy() == 1]
    )
    found = gseapy.enrich(list(GENES[32:45]), str(path), background=list(GENES), outdir=None)
    assert list(found.results["Term"]) == ["module_1"]


def test_decoupler_reads_the_network_and_the_modules(refined, tmp_path):
    directed = dg.learn(VALUES, method="linear", regulators=GENES[[1, 31, 51]])
    dg.export(directed, tmp_path / "directed.csv", format="decoupler", top=60)
    dg.export(refined, tmp_path / "undirected.csv", format="decoupler", top=2000)
    dg.export(refined, tmp_path / "modules.gmt")
    values, _, activity = study(5)
    values.to_csv(tmp_path / "values.csv")
    subprocess.run([sys.executable, "-c", DECOUPLER], cwd=tmp_path, check=True)
    for name, source in (("directed", "Gene1"), ("undirected", "Gene1"), ("modules", "module_0")):
        scores = pd.read_csv(tmp_path / f"{name}-scores.csv")
        assert pearsonr(scores[source], activity[:, 0])[0] > 0.8
    network = pd.read_csv(tmp_path / "undirected.csv", index_col=["source", "target"])
    assert network["weight"]["Gene1", "Gene7"] == network["weight"]["Gene7", "Gene1"] < 0


def test_the_commands(refined, tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    dg.save(refined, "net.zarr")
    values, traits, _ = study(6)
    anndata.AnnData(values, traits).write_h5ad("new.h5ad")
    TRAITS.to_csv("samples.csv")
    Path("sets.gmt").write_text("\t".join(["=cmd()", "", *GENES[:9]]))
    assert "=cmd()" in run("modules net.zarr --gene-sets sets.gmt").stdout
    tables = {
        "export net.zarr --format modules --gene-sets sets.gmt": dg.modules(
            refined, gene_sets="sets.gmt"
        ),
        "modules net.zarr --out": dg.modules(refined),
        "associate net.zarr samples.csv --columns age,treatment --covariates site --out": (
            dg.associate(refined, TRAITS, covariates=["site"])
        ),
        "associate net.zarr new.h5ad --data new.h5ad --plot traits.png --out": dg.associate(
            dg.profiles(refined, values), traits
        ),
        "preservation net.zarr new.h5ad --permutations 50 --out": dg.preservation(
            refined, values, permutations=50
        ),
        "profiles net.zarr new.h5ad --out": dg.profiles(refined, values),
    }
    for line, expected in tables.items():  # Each replaces the one before.
        run(f"{line} table.tsv")
        found, numbers = pd.read_table("table.tsv"), expected.select_dtypes(float)
        assert_allclose(found.select_dtypes(float), numbers, 1e-3, 1e-5)
        assert "\t=" not in Path("table.tsv").read_text()
    assert Path("traits.png").read_bytes().startswith(b"\x89PNG")
    assert "modules to modules.gmt" in run("export net.zarr modules.gmt").stderr
    run("export net.zarr modules.gmt")
    for line in ("export net.zarr sets.gmt", "modules net.zarr --out samples.csv"):
        with pytest.raises(dg.StoreError, match="is no export"):
            run(line)
    for line in ("modules.gmt --fdr 0.1", "edges.tsv --gene-sets sets.gmt"):
        with pytest.raises(dg.InputError, match=r"(?i)leave (it )?out"):
            run(f"export net.zarr {line}")
