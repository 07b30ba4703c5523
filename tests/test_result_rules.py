"""Results built from their stored variables, against the rules of the format in plain NumPy."""

import json
import re
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import get_task_stream
from matplotlib.figure import Figure
from scipy import sparse

import daskgraph as dg
from daskgraph.result import schema
from daskgraph.result.matrices import is_as_made, with_matrices
from daskgraph.result.store import write_network, write_tasks
from daskgraph.runtime.clients import local_cluster
from daskgraph.runtime.runner import Runner
from daskgraph.stores.sparse import pack
from daskgraph.views import edges, entries, modules, ranking

NODES, SAMPLES, ASIDE = 40, 90, 7
KINDS = ["dense", "dense gram", "sparse", "sparse gram", "directed gram", "screen", "bare"]


@pytest.fixture(autouse=True)
def several_tiles(monkeypatch):
    for dim, size in {"node": 16, "neighbor": 32, "other": 32, "sample": 64}.items():
        monkeypatch.setitem(schema.CHUNKS, dim, size)
    for module in (entries, ranking):
        monkeypatch.setattr(module, "TILE", 24)


def build(kind, module=None):
    """A refined result, and its matrices in NumPy. `bare` has no slopes and no loadings."""
    rng = np.random.default_rng(0)
    module = np.arange(NODES) % 4 - 1 if module is None else module
    module[ASIDE], blank = -1, np.where(np.arange(NODES) == ASIDE, np.nan, 0)
    y = np.log1p(rng.poisson(np.exp(rng.normal(-0.5, 1, (SAMPLES, 4))[:, module])))
    weight = np.ones(SAMPLES)
    weight[[3, 50, 70]] = 0, 0.25, 0.6
    root = np.sqrt(weight)[:, None]
    basis = np.linalg.qr(root * np.column_stack([np.ones(SAMPLES), rng.random(SAMPLES)]))[0]
    trend = (root * y).T @ basis
    scale = 1 / np.linalg.norm(x := (root * y).T - trend @ basis.T, axis=1) + blank
    x *= scale[:, None]
    columns = np.arange(0, NODES, 3 if "directed" in kind else 1)
    pairs = np.array([(a, a + 4) for a in range(0, NODES - 4, 3)])
    fitted = pairs[module[pairs[:, 0]] >= 0]
    v = {
        "sample_weight": weight,
        "sample_distance": 2 - weight,
        "sample_reason": np.select([weight == 0, weight < 1], ["<far>", "noisy"], ""),
        "status": np.where(blank == 0, "ok", "constant"),
        "repaired": np.bincount([30, 2, 2], minlength=NODES),
        "repair_places": np.array([[80, 30], [5, 2], [1, 2]]),
        "repair_values": np.array([[9, 1], [np.nan, 2], [7, 3]]),
        "screen_factor": rng.normal(0, 0.2, (NODES, 5)) + blank[:, None],
        "screen_sign": np.array([1, -1, -1, 1, -1]),
        "screen_slope": rng.uniform(0.2, 0.5, NODES) * (kind != "bare") + blank,
        "loadings": rng.normal(0, 0.1, (NODES, 0 if kind == "bare" else 3)),
        "node_gain": rng.uniform(1, 2, NODES) + blank,
        "neighbor_gain": rng.uniform(1, 2, len(columns)),
        "bonus_nodes": np.column_stack([rng.integers(NODES, size=99), rng.choice(columns, 99)]),
        "bonus": rng.random(99),
        "pair_nodes": pairs,
        **{f"pair_{name}": rng.random(len(pairs)) for name in ("estimate", "p_value", "q_value")},
        "component": module,
        "edge_nodes": fitted,
        "edge_weight": np.ones(len(fitted)),
        "spectrum": np.arange(float(NODES)),
        "objective": np.zeros(2),
    }
    if "sparse" in kind:
        runs = da.from_array(y.astype("f4"), (25, -1)).map_blocks(sparse.csr_array)
        v |= {f"sparse_{k}": part for k, part in pack(runs, 25 * NODES)._asdict().items()}
        v |= {"sample_basis": basis, "node_trend": trend, "node_scale": scale}
    else:
        v["standardised"] = x
    r = x @ x.T
    screen = v["screen_factor"] * v["screen_sign"] @ v["screen_factor"].T
    screen += np.outer(v["screen_slope"], v["screen_slope"]) * r
    np.fill_diagonal(screen, 1 + blank)
    if "gram" in kind:
        v["gram"] = da.from_array(np.delete(r, ASIDE, 1), 11)
        v["gram_column"] = np.insert(np.arange(NODES - 1), ASIDE, -1)
    if kind == "screen":
        v["screen"] = screen = screen**3
    signed = (screen + v["loadings"] @ v["loadings"].T)[:, columns]
    score = np.outer(v["node_gain"], v["neighbor_gain"]) * np.maximum(signed, -0.3 * signed)
    np.add.at(
        score, (v["bonus_nodes"][:, 0], columns.searchsorted(v["bonus_nodes"][:, 1])), v["bonus"]
    )
    score = score if "directed" in kind else np.maximum(score, score.T)
    score[columns, np.arange(len(columns))] *= 0
    names = np.array([f"G{k:02}" for k in range(NODES)], object)
    samples = np.array([f"S{k}" for k in range(SAMPLES)], object)
    attributes = {"directed": "directed" in kind, "method": "screened", "estimator": 2}
    attributes |= {"options": {}, "chosen": {"negative_weight": 0.3}, "regulators_listed": 0}
    coords = {"node": names, "neighbor": names[columns], "sample": samples}
    net = xr.Dataset(schema.variables(v), coords, attributes | {"refinement": {"components": 3}})
    matrices = {"covariance": r[:, columns], "screen": screen[:, columns], "score": score}
    return SimpleNamespace(net=with_matrices(net), expected=matrices | {"standardised": x})


@pytest.mark.parametrize("kind", KINDS)
def test_matrices_follow_their_rules_and_are_not_stored(kind, tmp_path):
    made = build(kind)
    dg.save(made.net, tmp_path / "net.zarr")
    for net in (made.net, dg.load(tmp_path / "net.zarr")):
        assert is_as_made(net)
        for name, values in made.expected.items():
            np.testing.assert_allclose(net[name], values, atol=1e-5)
    stored = {path.name for path in (tmp_path / "net.zarr").iterdir()} & made.expected.keys()
    assert stored == {"screen"} & {kind} | (set() if "sparse" in kind else {"standardised"})


@pytest.mark.parametrize("kind", KINDS)
def test_edges_are_those_of_the_whole_matrices(kind, monkeypatch):
    monkeypatch.setattr(edges, "PER_NODE", 3)
    net = build(kind).net
    score = net["score"].to_pandas()
    best = (score.rank(axis=0, ascending=False) <= 3) | (score.rank(axis=1, ascending=False) <= 3)
    assert set(map(frozenset, dg.edges(net)[["source", "target"]].to_numpy())) == {
        frozenset(pair) for pair, is_best in best.stack().items() if is_best
    }
    for choice in ({}, {"top": 12}, {"top": 10**6}, {"fdr": 0.6}, {"refined": True, "fdr": 0.6}):
        table = dg.edges(net, **choice)
        assert len(table)
        pd.testing.assert_frame_equal(table, dg.edges(net.compute(), **choice), atol=1e-5)
        found = [score[a][b] for a, b in table[["source", "target"]].to_numpy()]
        np.testing.assert_allclose(table["score"], found, atol=1e-5)
    assert dg.edges(net, top=1)["score"].item() == pytest.approx(score.max(axis=None))


@pytest.mark.parametrize("held", [True, False], ids=["held", "streamed"])
@pytest.mark.parametrize("kind", KINDS[:4])
def test_profiles_are_eigengenes_of_any_selection(kind, held, monkeypatch):
    monkeypatch.setattr(modules, "BLOCK_BYTES", 2**20 if held else 0)
    made = build(kind)
    chosen = np.random.default_rng(0).permutation(NODES)[: 30 if held else 12]
    net = made.net.isel(node=chosen, sample=slice(None, None, -1))
    x = made.expected["standardised"][chosen, ::-1]
    profiles, nodes, weight = dg.profiles(net), dg.nodes(net), net["sample_weight"].to_numpy()
    assert list(profiles) == [0, 1, 2]
    assert list(profiles.index[profiles.isna().any(axis=1)]) == ["S3"]
    for module, profile in profiles[weight > 0].items():
        rows = x[nodes["module"] == module]
        leading = np.linalg.svd(rows)[2][0]
        leading *= np.sign((rows @ leading).sum())
        expected = leading[weight > 0] / np.sqrt(weight[weight > 0])
        np.testing.assert_allclose(
            profile, (expected - expected.mean()) / expected.std(ddof=1), atol=1e-3
        )
        members, kme = nodes[nodes["module"] == module], rows @ leading
        np.testing.assert_allclose(members["membership"], kme, atol=1e-4)
        np.testing.assert_allclose(members["hub_strength"], abs(kme) / abs(kme).max(), atol=1e-4)
    assert nodes.query("module < 0")["hub_strength"].eq(0).all()


def test_a_selection_of_sparse_data_is_saved_sparse_and_an_edit_is_kept(tmp_path):
    cut = build("sparse gram").net.isel(node=[9, 2, 30], sample=[85, 1, 2, 60])
    for name, net in {"cut": cut, "edited": cut.assign(standardised=-cut["standardised"])}.items():
        dg.save(net, tmp_path / name)
        xr.testing.assert_allclose(dg.load(tmp_path / name), net, atol=1e-6)
        assert (tmp_path / name / "standardised").exists() == (name == "edited")


def test_samples_and_repairs_follow_a_selection(tmp_path):
    net = build("dense").net
    assert dg.samples(net).loc["S50"].tolist() == [0.25, 1.75, "noisy"]
    rows = [["S1", "G02", 7, 3], ["S5", "G02", -1, 2], ["S80", "G30", 9, 1]]
    assert dg.repairs(net).fillna(-1).to_numpy().tolist() == rows
    cut = net.sel(node=["G30", "G02"], sample=["S80", "S1"])
    assert dg.repairs(cut).to_numpy().tolist() == rows[::-2]
    for _ in range(2):  # The second time replaces the first.
        assert dg.export(net, tmp_path / "r.csv", format="repairs") == 3
        assert dg.export(net, tmp_path / "s.csv", format="samples") == SAMPLES
    assert list(pd.read_csv(tmp_path / "r.csv")) == ["sample", "node", "observed", "repaired"]
    assert list(pd.read_csv(tmp_path / "s.csv")) == ["sample", "weight", "distance", "reason"]


def show_everything(net, folder):
    """Gives the summary and the report."""
    for name in ("e.tsv", "g.graphml", "m.npz", "a.h5ad"):
        dg.export(net, folder / name, refined=True)
    for format in ("scenic", "nodes", "profiles", "samples", "repairs"):
        dg.export(net, folder / f"{format}.csv", format=format)
    for plot in (dg.plot.matrix, dg.plot.network, dg.plot.spectrum, dg.plot.sample_weights):
        plot(net, ax=Figure().subplots())
    dg.plot.neighborhood(net, "G01", ax=Figure().subplots())
    dg.report(net, folder / "report.html")
    dg.save(net, folder / "net.zarr")
    return dg.describe(folder / "net.zarr"), (folder / "report.html").read_text()


def test_grey_nodes_and_down_weighted_samples_are_named(tmp_path):
    summary, page = show_everything(build("sparse gram").net, tmp_path)
    assert "1 dropped, 2 down-weighted\n    noisy: 2 (S50, S70)\n    <far>: 1 (S3)" in summary
    assert "10 nodes in no module" in summary
    assert "1 down-weighted: &lt;far&gt;" in page
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert dict(zip(data["samples"]["name"], data["samples"]["weight"], strict=True))["S50"] == 0.25
    nodes = zip(data["nodes"]["module"], data["nodes"]["status"], strict=True)
    assert list(nodes).count((None, "")) == 10


def test_there_may_be_no_module(tmp_path):
    net = build("sparse gram", np.full(NODES, -1)).net
    summary, page = show_everything(net, tmp_path)
    assert "no module was found" in summary
    assert "found no module" in page
    assert dg.profiles(net).shape == (SAMPLES, 0)
    assert dg.nodes(net)["degree"].sum() == 2 * len(dg.edges(net, fdr=0.05))


@pytest.mark.parametrize("drop", [True, False])
@pytest.mark.parametrize("kind", ["dense", "sparse gram"])
def test_where_selects_a_module(kind, drop, tmp_path):
    net = build(kind).net
    module = net.where(net["component"] == 0, drop=drop)
    pd.testing.assert_frame_equal(dg.profiles(module), dg.profiles(net)[[0]], atol=1e-4)
    assert dg.samples(module).equals(dg.samples(net))
    assert "1 component of 10 nodes" in show_everything(module, tmp_path)[0]


def test_where_on_pairs_gives_edges_and_on_samples_a_remedy():
    net = build("dense").net
    strong = net.where(net["score"] > 0.5)
    assert len(dg.edges(strong)) == (dg.edges(net)["score"] > 0.5).sum()
    for masked in (strong, net.where(net["sample_weight"] > 0)):
        with pytest.raises(dg.InputError, match="`where`"):
            dg.profiles(masked)


def test_the_write_tasks_can_be_followed(tmp_path):
    written = write_network(build("sparse gram").net, tmp_path / "net.zarr")
    with dg.show_progress():
        Runner().compute(written, stage="write", steps=(steps := write_tasks(written)))
    chunks = {path for path in (tmp_path / "net.zarr/gram/c").rglob("*") if path.is_file()}
    assert len(steps) > len(chunks) == 6
    assert dg.load(tmp_path / "net.zarr").sizes["other"] == NODES - 1


def test_workers_form_the_scores_of_a_large_result(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "CLUSTER_PAIRS", 1)
    dg.save(build("sparse gram").net, tmp_path / "net.zarr")
    expected = dg.edges(net := dg.load(tmp_path / "net.zarr"))
    with local_cluster(1) as client, get_task_stream(client) as stream:
        found = dg.edges(net, client=client.scheduler.address)
    pd.testing.assert_frame_equal(found, expected)
    assert any("best_in_tile" in str(task["key"]) for task in stream.data)
