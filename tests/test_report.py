"""The report, in a real browser with no network."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from browser import Page, chromium
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from selenium.webdriver import ActionChains, Keys
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app
from daskgraph.listing import amount
from daskgraph.views.layout import NEGATIVE
from daskgraph.views.report import contents
from daskgraph.views.report.columns import columns_of

HOSTILE = ["<script>", "</script><img src=x>", "$$a_1$$", "@{name}", "a&b", "__proto__", "é 'q\""]
FORMULAS = ["=1+1", "+A1", "-A1", "a;=A1", 'b,"=A1']
BAD_SAMPLES = ["S7", "<b>S41</b>", "S150"]


@pytest.fixture(scope="module")
def session():
    with chromium() as session:
        yield session


@pytest.fixture
def open_report(session, tmp_path):
    pages = []

    def open_(net, address="", **keywords):
        dg.report(net, path := tmp_path / f"{len(pages)}.html", **keywords)
        pages.append(Page(session, path, address))
        return pages[-1]

    yield open_
    assert pages[-1].complaints() == []
    assert session.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture(scope="module")
def study():
    data = dg.simulate(nodes=90, samples=200, modules=3, seed=3).data
    names = dict(zip(data, HOSTILE + FORMULAS, strict=False))
    data = data.rename(columns=names, index={"S41": "<b>S41</b>"})
    data.loc[BAD_SAMPLES] = np.random.default_rng(0).normal(0, 3, (3, 90))
    return dg.refine(dg.learn(data.assign(**{"<i>flat": 1.0})), components=3)


@pytest.fixture(scope="module")
def programmes():
    """Modules of 200, 60 and 30 genes that each follow a factor, with links between two."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(150, 3)).repeat([200, 60, 30], 1) + rng.normal(size=(150, 290))
    values[:, [0, 1]] += 2 * (shared := rng.normal(size=(150, 2)))
    values[:, [200, 201]] += 2 * shared
    data = pd.DataFrame(values).add_prefix("G").add_prefix("S", axis=0)
    return dg.refine(dg.learn(data), components=3)


def pairs_of(table):
    return list(zip(table["source"], table["target"], strict=True))


def members_of(net, module):
    return set(dg.nodes(net).query("module == @module").index)


def numbers_in(text):
    return [int(number.replace(",", "")) for number in re.findall(r"\b\d[\d,]*", text)]


def test_a_module_gives_all_its_genes_and_what_it_is_enriched_for(programmes, open_report):
    members = members_of(programmes, 0)
    assert len(members) > contents.MOST_IN_MODULE
    page = open_report(programmes, gene_sets={"<b>MINE": sorted(members)[:90], "other": ["G289"]})
    assert page.column("gene_set") == ["<b>MINE", "", ""]
    page.click("#table a[href='#module=0']")
    assert "Enriched for <b>MINE (90 of its 90 " in page.text("#summary")
    assert set(page.copied("Copy names").split()) == members
    assert set(pd.read_csv(page.download()).iloc[:, 0]) == members
    assert f"{contents.MOST_IN_MODULE} of {len(members)}" in page.text("#caption")


def test_filters_combine_and_their_rows_are_downloaded_and_copied(net, open_report):
    page, table = open_report(net, top=400), dg.edges(net, top=400)
    wanted = table[(table["sign"] < 0) & (table["q_value"] <= 0.05)]
    assert 2 < len(wanted) < min((table["sign"] < 0).sum(), (table["q_value"] <= 0.05).sum())
    page.choose("q", "0.05")
    page.choose("sign", "-1")
    page.wait(lambda: page.pairs() == pairs_of(wanted))
    saved = pd.read_csv(page.download())
    assert pairs_of(saved) == pairs_of(wanted)
    assert np.allclose(saved["partial_correlation"], wanted["partial_correlation"], atol=1e-3)
    assert set(page.drawn("colour", "edge")) == {NEGATIVE}
    lines = page.copied("Copy rows").splitlines()
    assert [tuple(line.split("\t")[:2]) for line in lines[1:]] == pairs_of(wanted)
    assert "".join(lines + page.column("partial_correlation")).isascii()

    select = """const rows = document.querySelectorAll("#table .tabulator-row");
        getSelection().setBaseAndExtent(rows[0].firstChild, 0, rows[1].lastChild, 1)"""
    page.run(select)
    ActionChains(page.session).key_down(Keys.CONTROL).send_keys("c").key_up(Keys.CONTROL).perform()
    assert page.clipboard().splitlines() == lines[:3]


def test_the_counts_agree(study, open_report):
    page, significant = open_report(study), dg.edges(study, fdr=0.05)
    assert f"{len(significant)} significant edges" in page.text("nav")
    listed = page.column("edge_count")[0], page.column("significant")[0]
    page.choose("q", "0.05")
    assert page.text("#tabs [name=edges]").startswith(f"{len(significant)} of")

    page.click("#table a[href='#module=0']")
    within = significant[["source", "target"]].isin(members_of(study, 0)).all(axis=1).sum()
    assert [*map(int, listed)] == numbers_in(page.text("#summary"))[1:3]
    assert int(listed[1]) == within == numbers_in(page.text("#tabs [name=edges]"))[0]

    page.choose("q", "")
    hub, degree = page.column("name")[0], int(page.column("edge_count")[0])
    page.go_to(hub)
    assert len(page.pairs()) == degree == numbers_in(page.text("#summary"))[0]


def test_a_rounded_q_value_passes_just_when_the_true_one_does():
    q = np.array([0.05, 0.050001, 0.04999, 0.01, 0.0100004, 0.001, 0.0010002, 1e-300, 0])
    rounded = np.array(columns_of(pd.DataFrame({"q_value": q}))["q_value"])
    for rate in (0.05, 0.01, 0.001):
        assert list(rounded <= rate) == list(q <= rate)


def test_a_mistyped_name_gets_near_matches(small, open_report):
    genes = ["ACTB", "GAPDH", "TP53", "MYC", "CD74", "B2M"]
    page = open_report(dg.learn(small.rename(columns=dict(zip(small, genes, strict=False)))))
    page.go_to("GADPH")
    assert page.texts("#matches > *") == ["No gene of that name. Near matches:", "GAPDH"]
    assert page.text("#heading") == "Whole network"
    page.click("#matches a")
    assert page.text("#heading") == "GAPDH"
    page.search("nothing like it")
    assert page.texts("#matches > *") == ["No gene of that name."]


def test_zoom_back_and_links(study, open_report):
    page = open_report(study)
    start = page.run("return picture.cy.extent()")
    page.click("#in")
    assert page.run("return picture.cy.extent()")["w"] < start["w"]
    page.click("#fit")
    assert page.run("return picture.cy.extent()") == start

    page.click_dot(page.drawn("label")[0])
    module = page.text("#heading")
    assert set(page.drawn("label")) == members_of(study, int(module.removeprefix("Module ")))
    page.go_to("a&b")
    link, pairs = "#" + page.session.current_url.partition("#")[2], page.pairs()
    for heading in (module, "Whole network"):
        page.session.back()
        page.settle()
        assert page.text("#heading") == heading
    page = open_report(study, link)
    assert (page.text("#heading"), page.pairs()) == ("a&b", pairs)


def test_the_saved_picture_fits_a_slide_and_has_a_key(study, open_report):
    page = open_report(study, "#module=0")
    assert "━Negative" in page.texts("#key li")
    image = imread(page.download("#save"))
    assert image.shape == (1440, 2560, 4)
    is_red = abs(image[..., :3] - to_rgb(NEGATIVE)).max(2) < 0.02
    assert is_red[:, :1880].any()
    assert is_red[:, 1880:].any()
    assert (image[[0, -1]] == 1).all()
    assert (image[:, [0, -1]] == 1).all()


@pytest.mark.parametrize("width", [1024, 1280])
def test_long_names_in_a_narrow_window_clip_nothing(width, open_report, session, request):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 20)))
    data[1] += data[0]
    data.columns = [f"ENSMUSG{k:011}.12" for k in range(20)]
    request.addfinalizer(lambda: session.set_window_size(1440, 950))
    session.set_window_size(width, 768)
    page = open_report(dg.refine(dg.learn(data), components=2))
    clipped = """return [...document.querySelectorAll(arguments[0])]
        .filter(part => part.scrollWidth > part.clientWidth).map(part => part.textContent)"""
    for tab in ("modules", "nodes", "edges"):
        page.click(f"#tabs [name={tab}]")
        parts = "html, .tabulator-tableholder, .tabulator-cell, .tabulator-col-title"
        assert page.run(clipped, parts) == []
    assert any(re.fullmatch(r"\d\.\de-\d\d\d", q) for q in page.column("q_value"))


def test_the_overview_shows_sizes_and_links(programmes, open_report):
    page, sizes = open_report(programmes), dg.modules(programmes)["size"]
    areas = pd.Series(page.drawn("size"), page.drawn("id")).sort_index() ** 2
    assert np.allclose(areas / areas.max(), sizes / sizes.max())
    assert f"area for its {sizes.min()} to {sizes.max()} " in page.text("#key")
    module = programmes["component"].to_series()
    pairs = [(a, b) for a, b in pairs_of(dg.edges(programmes, fdr=0.05)) if module[a] != module[b]]
    assert page.drawn("about", "edge") == [f"{amount(len(pairs), 'edge')} between modules 0 and 1"]
    page = open_report(programmes, page.drawn("href", "edge")[0])
    assert page.pairs() == pairs


def test_a_module_with_no_significant_edge_shows_its_genes(programmes, open_report):
    members = members_of(programmes, 2)
    assert not dg.edges(programmes, fdr=0.05)["source"].isin(members).any()
    page = open_report(programmes, "#module=2", fdr=0.05)
    assert "no pair is shown to be directly related" in page.text("#summary")
    assert set(page.drawn("label")) == set(page.column("name")) == members


def test_no_downloaded_cell_would_run(study, open_report):
    page = open_report(study)
    for tab in ("nodes", "edges"):
        page.click(f"#tabs [name={tab}]")
        text = page.download().read_text("utf-8-sig")
        assert "'=1+1" in text
        for delimiter in ",;\t":
            cells = {c for row in csv.reader(text.splitlines(), delimiter=delimiter) for c in row}
            risky = [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]
            assert all(re.fullmatch(r"-[\d.e-]+", cell) for cell in risky)


def test_the_command_adds_gene_sets_and_traits(programmes, session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    treated = (dg.profiles(programmes)[1] > 0).map({False: "no", True: "yes"}).rename("<u>drug")
    treated.to_csv("traits.csv")
    (tmp_path / "sets.gmt").write_text("\t".join(["SECOND", "", *members_of(programmes, 1)]))
    dg.save(programmes, "net.zarr")
    line = "report net.zarr --gene-sets sets.gmt --traits traits.csv"
    assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    page, table = (
        Page(session, tmp_path / "report.html", "#module=1"),
        dg.associate(programmes, treated),
    )
    assert "Enriched for SECOND" in page.text("#summary")
    assert f"Follows <u>drug: yes (r = {table['effect'][0]:.2f}" in page.text("#summary")
    saved = pd.read_csv(page.download("#traits [name='Download CSV']"))
    assert list(saved["module"]) == list(table["module"])
    assert np.allclose(saved["effect"], table["effect"], atol=1e-3)
    assert page.complaints() == []


def test_a_comparison_shows_the_edges_that_differ(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 12))).add_prefix("G")
    data.loc[:199, "G1"] += data["G0"]
    data.loc[200:, "G3"] += data["G2"]
    net = dg.learn(data, by=pd.Series(["<u>on"] * 200 + ["off"] * 200), out="net.zarr")
    line = "report net.zarr --compare <u>on off"
    assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    page, table = Page(session, tmp_path / "report.html"), dg.compare(net, "<u>on", "off", fdr=0.05)
    assert page.text("#heading") == "<u>on against off"
    assert "2 differing edges" in page.text("nav")
    assert {"━Higher in <u>on", "━Higher in off"} <= {*page.texts("#key li")}
    saved = pd.read_csv(page.download())
    assert pairs_of(saved) == pairs_of(table)
    assert np.allclose(saved["partial_correlation_off"], table["estimate_b"], atol=1e-3)
    page.choose("sign", "-1")
    page.wait(lambda: page.pairs() == [("G2", "G3")])
    assert (page.texts("u"), page.complaints()) == ([], [])

    dg.report(net, path := tmp_path / "none.html", compare=("<u>on", "off"), fdr=1e-200)
    assert Page(session, path).pairs() == []
    for wrong in ({"compare": "on"}, {"donor": "d"}, {"compare": ("a", "b"), "refined": True}):
        with pytest.raises(dg.InputError, match="compar"):
            dg.report(net, path, **wrong)


def test_stability_is_shown_and_filters(data, open_report):
    net = dg.refine(dg.learn(data, resamples=6), components=4)
    page, table = open_report(net, refined=True), dg.edges(net, refined=True)
    assert page.column("stability") == [f"{x:.2f}" for x in dg.modules(net)["stability"]]
    page.click("#tabs [name=edges]")
    page.choose("stable", "0.9")
    stable = pairs_of(table[table["stability"] >= 0.9])
    assert 0 < len(stable) < len(table)
    assert pairs_of(pd.read_csv(page.download())) == stable


def test_it_names_the_planted_samples_and_the_hubs(study, open_report):
    page = open_report(study, title="<u>Mine")
    assert page.text("h1") == "<u>Mine"
    assert set(page.column("name", "#samples")[:3]) == set(BAD_SAMPLES)
    assert sum(numbers_in(" ".join(page.texts("#samples rect")))) == 200
    assert page.column("name", "#aside") == ["<i>flat"]
    hubs = dg.nodes(study).query("module >= 0").groupby("module")["hub_strength"].idxmax()
    assert page.texts("#table [tabulator-field=hubs] a:first-child") == list(hubs)
    page.click("#summary a")
    assert len(page.drawn("id")) == 90


def test_search_finds_names_that_stay_text(study, open_report):
    page, every = open_report(study, fdr=0.05), pairs_of(dg.edges(study, fdr=0.05))
    for name in HOSTILE:
        page.go_to(name)
        assert page.pairs() == [pair for pair in every if name in pair]
        assert page.text("#heading") == name
        assert name in page.drawn("label")
    page.search("SCRI")
    assert set(page.texts("#matches a")) == set(HOSTILE[:2])
    page.go_to("<i>flat")
    assert page.text("#summary").startswith("Set aside as constant")
    assert page.texts("img, u, .tabulator i, .tabulator b") == []


def test_symbols_are_shown_and_found(small, open_report):
    symbols = np.array(["<b>TP53", "twin", "twin", *[""] * 9], object)
    page = open_report(dg.refine(dg.learn(small), components=2).assign(symbol=("node", symbols)))
    page.click("#tabs [name=nodes]")
    assert {"<b>TP53", "twin (G2)", "twin (G3)", "G4"} <= {*page.column("name")}
    for text in ("G1", "<b>tp53"):
        page.go_to(text)
        assert page.text("#heading") == "<b>TP53 (G1)"
    page.search("twin")
    assert set(page.texts("#matches a")) == {"twin (G2)", "twin (G3)"}


def test_sorting_and_paging(directed, open_report):
    page, table = open_report(directed, top=150), dg.edges(directed, top=150)
    page.click("#table [data-page=next]")
    assert page.pairs() == pairs_of(table)[100:]
    page.click("#table .tabulator-col[tabulator-field=sign]")
    assert list(pd.read_csv(page.download())["sign"]) == sorted(table["sign"], reverse=True)


def test_noise_gets_a_plain_statement(open_report):
    page = open_report(dg.learn(np.random.default_rng(0).normal(size=(60, 10))))
    assert page.text(".notice").startswith("No edge passes a false discovery rate of 0.05")
    assert page.pairs() == []


def test_results_without_p_values_or_samples(small, open_report):
    assert len(open_report(dg.learn(small, method="linear")).pairs()) == 24
    page = open_report(bare := dg.refine(small.cov(), components=2, samples=120))
    page.click("#tabs [name=edges]")
    assert page.pairs() == pairs_of(dg.edges(bare, refined=True))


def test_a_page_holds_only_so_many_edges(net, open_report, monkeypatch):
    monkeypatch.setattr(contents, "MOST_EDGES", 20)
    page = open_report(net, top=500)
    assert page.pairs() == pairs_of(dg.edges(net, top=20))
    assert "the best 20 of 500" in page.text("#scope")


def test_it_overwrites_no_other_kind_of_file(net, tmp_path):
    (table := tmp_path / "expression.tsv").write_text("mine")
    with pytest.raises(dg.InputError, match=r"ends in \.html"):
        dg.report(net, table)
    with pytest.raises(dg.InputError, match="result of `learn`"):
        dg.report(pd.DataFrame(), tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
