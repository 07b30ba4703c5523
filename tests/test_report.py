"""The report, in a real browser with no network."""

import numpy as np
import pandas as pd
import pytest
from browser import Page, chromium

import daskgraph as dg
from daskgraph.views.report import contents

HOSTILE = ["<script>", "</script><img src=x>", "$$a_1$$", "@{name}", "a&b", "__proto__", "é 'q\""]
BAD_SAMPLES = ["S7", "<b>S41</b>", "S150"]


@pytest.fixture(scope="module")
def session():
    with chromium() as session:
        yield session


@pytest.fixture
def open_report(session, tmp_path):
    pages = []

    def open_(net, **keywords):
        dg.report(net, path := tmp_path / f"{len(pages)}.html", **keywords)
        pages.append(Page(session, path))
        return pages[-1]

    yield open_
    assert pages[-1].complaints() == []
    assert session.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture(scope="module")
def study():
    data = dg.simulate(nodes=90, samples=200, modules=3, seed=3).data
    data = data.rename(columns=dict(zip(data, HOSTILE, strict=False)), index={"S41": "<b>S41</b>"})
    data.loc[BAD_SAMPLES] = np.random.default_rng(0).normal(0, 3, (3, 90))
    return dg.refine(dg.learn(data.assign(**{"<i>flat": 1.0})), components=3)


def pairs_of(table):
    return list(zip(table["source"], table["target"], strict=True))


def test_it_names_the_planted_samples_and_the_hubs(study, open_report):
    page = open_report(study, title="<u>Mine")
    assert page.text("h1") == "<u>Mine"
    assert {text.split()[0] for text in page.texts("#distrusted li")} == set(BAD_SAMPLES)
    assert "1 node set aside as constant\n<i>flat" in page.text("#aside")
    assert f"{len(dg.edges(study, fdr=0.05))} significant edges" in page.text("nav")
    hubs = dg.nodes(study).query("module >= 0").groupby("module")["hub_strength"].idxmax()
    assert page.texts(".cards .node:first-child") == list(hubs)
    assert len(page.drawn("nodes", "name")) == 90
    assert len(page.drawn("edges", "x0")) == len(dg.edges(study, refined=True))


def test_search_finds_names_that_stay_text(study, open_report):
    page, every = open_report(study, fdr=0.05), pairs_of(dg.edges(study, fdr=0.05))
    assert page.pairs() == every[:100]
    for name in HOSTILE:
        page.search(name)
        assert page.pairs() == [pair for pair in every if name in pair]
        assert page.text("#caption").startswith(f"{name}: module")
        assert name in page.drawn("labels", "text")
    page.search("SCRI")
    assert page.pairs() == [pair for pair in every if "script" in "".join(pair)] != []
    page.search("absent")
    assert (page.pairs(), page.text("#count")) == ([], "0 edges")
    page.search("<i>flat")
    assert page.text("#caption") == "<i>flat: set aside as constant"
    assert page.texts("img, u, #aside i, #aside b") == []


def test_symbols_are_shown_and_found(small, open_report):
    symbols = np.array(["<b>TP53", "twin", "twin", *[""] * 9], object)
    net = dg.refine(dg.learn(small), components=2).assign(symbol=("node", symbols))
    page = open_report(net)
    assert {"<b>TP53 (G1)", "twin (G2)", "twin (G3)", "G4"} <= {*sum(page.pairs(), ())}
    for text in ("G1", "<b>tp53"):
        page.search(text)
        assert page.text("#caption").startswith("<b>TP53 (G1): module")
        assert "<b>TP53" in page.drawn("labels", "text")
    page.search("twin")
    assert {"twin (G2)", "twin (G3)"} <= {*sum(page.pairs(), ())}


def test_clicking_sorting_and_paging(directed, open_report):
    net = dg.refine(directed, components=4)
    page, table = open_report(net, top=150), dg.edges(net, top=150)
    page.find("#next").click()
    assert page.pairs() == pairs_of(table)[100:]
    page.find("#by-sign button").click()
    assert page.pairs() == pairs_of(table.sort_values("sign", ascending=False, kind="stable"))[:100]

    page.click_dot(hub := dg.nodes(net, top=150)["degree"].idxmax())
    page.wait(lambda: page.text("#caption").startswith(f"{hub}: "))
    assert set(page.pairs()) == {pair for pair in pairs_of(table) if hub in pair}
    page.find(".module[value='1']").click()
    assert {*net["component"].sel(node=page.drawn("nodes", "name")).to_numpy()} == {1}
    page.find("#whole").click()
    assert page.text("#count").endswith("of 150 edges")


def test_noise_gets_a_plain_statement(open_report):
    page = open_report(dg.learn(np.random.default_rng(0).normal(size=(60, 10))))
    assert page.text(".notice").startswith("No edge passes a false discovery rate of 0.05")
    assert page.pairs() == []


def test_results_without_p_values_or_samples(small, open_report):
    assert len(open_report(dg.learn(small, method="linear")).pairs()) == 24
    bare = dg.refine(small.cov(), components=2, samples=120)
    assert open_report(bare).pairs() == pairs_of(dg.edges(bare, refined=True))


def test_a_page_holds_only_so_many_edges(net, open_report, monkeypatch):
    monkeypatch.setattr(contents, "MOST_EDGES", 20)
    page = open_report(net, top=500)
    assert page.pairs() == pairs_of(dg.edges(net, top=20))
    assert "the best 20 of 500" in page.text("#edges")


def test_it_overwrites_no_other_kind_of_file(net, tmp_path):
    (table := tmp_path / "expression.tsv").write_text("mine")
    with pytest.raises(dg.InputError, match=r"ends in \.html"):
        dg.report(net, table)
    with pytest.raises(dg.InputError, match="result of `learn`"):
        dg.report(pd.DataFrame(), tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
