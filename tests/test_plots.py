"""What each plot draws, read back from its axes."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import daskgraph as dg
from daskgraph.robust.qn import qn_correlation
from daskgraph.views import plots
from daskgraph.views.edges import Choice
from daskgraph.views.explanation import explain
from daskgraph.views.graphs import graph_of
from daskgraph.views.layout import Layouts, edges_within


@pytest.fixture
def ax():
    return Figure(figsize=(12, 9)).subplots()


@pytest.fixture(scope="module")
def refined(net):
    return dg.refine(net, components=4)


def names_on(ax):
    return [text.get_text() for text in ax.texts]


def test_the_matrix_is_in_blocks(refined, ax):
    image = dg.plot.matrix(refined, refined=True, ax=ax).images[0].get_array()
    nodes = dg.nodes(refined).sort_values(["module", "hub_strength"], ascending=[True, False])
    signed = (refined["score"] * np.sign(refined["weight"])).to_pandas()
    np.testing.assert_allclose(image, signed.loc[nodes.index, nodes.index], 1e-5)


def test_a_large_matrix_keeps_its_strongest_pairs(net, ax, monkeypatch):
    monkeypatch.setattr(plots, "PIXELS", 10)
    image = dg.plot.matrix(net, ax=ax).images[0].get_array()
    assert image.shape == (10, 10)
    assert abs(image).max() == pytest.approx(float(net["score"].max()))


def test_the_network(refined, ax):
    lines, dots = dg.plot.network(refined, ax=ax).collections
    assert len(lines.get_segments()) == len(dg.edges(refined, refined=True))
    assert len(dots.get_offsets()) == 120
    ax.clear()
    assert len(dg.plot.network(refined, module=2, most=9, ax=ax).collections[1].get_offsets()) == 9
    assert names_on(ax)[0] == dg.nodes(refined).query("module == 2")["hub_strength"].idxmax()


def test_linked_nodes_are_drawn_near_each_other(refined):
    graph = graph_of(refined, Choice(fdr=0.05))
    points = (drawing := Layouts(graph).of(np.arange(30), 100)).positions
    distance = abs(points[:, None] - points)[np.triu_indices(len(points), 1)]
    linked = abs(np.diff(points[edges_within(graph, drawing)[1]]))
    assert np.median(linked) < np.median(distance) / 2
    assert distance.min() > 0.2


@pytest.mark.parametrize("fixture", ["net", "directed"])
def test_a_neighborhood(request, fixture, regulators, ax):
    net, name = request.getfixturevalue(fixture), regulators[0]
    table = dg.edges(net).query("source == @name or target == @name").head(6)
    others = table["source"].where(table["source"] != name, table["target"])
    assert names_on(dg.plot.neighborhood(net, name, top=6, ax=ax)) == [name, *others]
    dashed = [dashes is not None for _, dashes in ax.collections[0].get_linestyle()]
    assert dashed == list(~(table["q_value"] <= 0.05))


def test_the_spectrum_has_a_zero_for_each_module(refined, ax):
    values = dg.plot.spectrum(refined, ax=ax).collections[0].get_offsets()[:, 1]
    assert (abs(values) < 1e-8).sum() == 4 < len(values)


def test_distrusted_samples_are_named(small, ax):
    data = small.copy()
    data.loc[["S5", "S60"]] = np.random.default_rng(0).normal(0, 6, (2, 12))
    assert set(names_on(dg.plot.sample_weights(dg.learn(data), ax=ax))) == {"S5", "S60"}


@pytest.mark.parametrize("fixture", ["net", "directed"])
def test_an_explanation_repeats_the_fit(request, fixture):
    net = request.getfixturevalue(fixture)
    for edge in dg.edges(net, fdr=0.05).iloc[::20].itertuples():
        found = explain(net, edge.source, edge.target)
        estimate = qn_correlation(*np.ascontiguousarray(found.residuals.T)[:, None])
        assert estimate == pytest.approx(edge.partial_correlation, abs=2e-3)
        assert found.as_learned


def test_an_edge_names_its_mediator_and_its_outlier(ax):
    data = dg.simulate("linear", nodes=40, samples=300, seed=1).data
    noise = np.random.default_rng(0).normal(0, 0.4, (2, 300))
    data = data.assign(a=data["G1"] + noise[0], b=data["G1"] + noise[1])
    data.loc["S9", "a"] = data.loc["S9", "G1"] - 2.5 * np.sign(data.loc["S9", "G1"])
    title = dg.plot.edge(dg.learn(data), "a", "b", ax=ax).get_title("left")
    assert "Given G1, " in title
    assert "S9" in names_on(ax)
    assert abs(np.corrcoef(ax.collections[0].get_offsets().T)[0, 1]) < 0.15


@pytest.mark.parametrize("method", ["screened", "linear", "classical"])
def test_every_plot_is_drawn_with_names_as_text(small, method):
    data = small.rename(columns={"G1": r"$\bad{$"}).assign(flat=1.0)
    net = dg.refine(dg.learn(data, method=method), components=2)
    arguments = {
        "neighborhood": [net, r"$\bad{$"],
        "edge": [net, r"$\bad{$", "G2"],
        "associations": [dg.associate(net, data[[r"$\bad{$"]])],
    }
    figure = Figure()
    for name, ax in zip(dg.plot.__all__, figure.subplots(1, 7), strict=True):
        assert getattr(dg.plot, name)(*arguments.get(name, [net]), ax=ax) is ax
    figure.savefig(io.BytesIO(), dpi=30)
    assert ("Fitted for this plot" in figure.axes[1].get_title("left")) == (method != "screened")


def test_bad_requests_are_refused(net, refined, ax):
    for call, message in [
        (lambda: dg.plot.neighborhood(net, "g77", ax=ax), "no node 'g77'. Try G77"),
        (lambda: dg.plot.edge(net, "G1", "G1", ax=ax), "both are G1"),
        (lambda: dg.plot.spectrum(net, ax=ax), "Run `refine` first"),
        (lambda: dg.plot.network(refined, module=9, ax=ax), "modules are 0 to 3"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            call()
