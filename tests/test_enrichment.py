"""The table of modules, and the gene sets that name them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, fisher_exact

import daskgraph as dg

SIZES = [30, 20, 10]
TRUTH = np.repeat([0, 1, 2, -1], [*SIZES, 90])
GENES = np.array([f"Gene{k}" for k in range(len(TRUTH))])
SETS = {
    "first": [*GENES[:20], *GENES[100:105], "absent"],
    "first, in part": [*GENES[:4], *GENES[110:130], "flat"],
    "second": [gene.upper() for gene in GENES[35:45]],
    "background": list(GENES[60:90]),
    "other species": ["lacZ"],
}


@pytest.fixture(scope="module")
def refined():
    rng = np.random.default_rng(0)
    activity = rng.normal(size=(120, 4)) * [1, 1, 1, 0]
    values = activity[:, TRUTH] * rng.uniform(0.8, 2, len(TRUTH)) + rng.normal(size=(120, 150))
    net = dg.refine(dg.learn(pd.DataFrame(values, columns=GENES).assign(flat=1), method="linear"))
    assert list(net["component"][:60]) == list(TRUTH[:60])
    return net


def test_size_coherence_and_hubs(refined):
    table, nodes = dg.modules(refined), dg.nodes(refined)
    assert list(table) == ["size", "coherence", "hubs"]
    for module, row in table.iterrows():
        members = nodes[nodes["module"] == module]
        block = refined["covariance"].sel(node=members.index.array, neighbor=members.index.array)
        assert row["size"] == len(members)
        assert row["coherence"] == pytest.approx(np.linalg.eigvalsh(block)[-1] / len(block), 1e-4)
        assert row["hubs"].split(", ") == list(members["hub_strength"].nlargest(5).index)


def test_enrichment_is_fishers_test_among_the_analysed_genes(refined):
    table, module = dg.modules(refined, gene_sets=SETS), refined["component"].to_numpy()[:-1]
    listed = [np.isin(np.char.upper(GENES), np.char.upper(genes)) for genes in SETS.values()][:-1]
    p = np.array(
        [
            [fisher_exact(pd.crosstab(module == k, one), "greater").pvalue for one in listed]
            for k in table.index
        ]
    )
    assert list(table["gene_set"][:3]) == ["first", "second", ""]
    assert list(table.loc[0, ["overlap", "set_size"]]) == [20, 25]
    np.testing.assert_allclose(table["p_value"], p.min(1))
    q = false_discovery_control(p.ravel()).reshape(p.shape)
    np.testing.assert_allclose(table["q_value"], q.min(1))


def test_a_gmt_file_of_symbols_names_modules_of_ids(refined, tmp_path):
    lines = "".join("\t".join([name, "", *genes]) + "\t\r\n" for name, genes in SETS.items())
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(lines.encode()))
    ids = [f"ENSG{k:011}" for k in range(refined.sizes["node"])]
    net = refined.assign(symbol=refined["node"]).assign_coords(node=ids, neighbor=ids)
    pd.testing.assert_frame_equal(
        dg.modules(net, gene_sets=tmp_path / "sets.gmt.gz"), dg.modules(refined, gene_sets=SETS)
    )


def test_no_modules_give_no_rows(refined):
    net = refined.assign(component=0 * refined["component"] - 1)
    assert dg.modules(net, gene_sets=SETS).empty


def test_bad_gene_sets_are_refused(refined, tmp_path):
    (tmp_path / "list.gmt").write_text("Gene1\nGene2\n")
    for sets, message in [
        (tmp_path / "list.gmt", "row 1, has no tab"),
        ({"a": ["lacZ"]}, r"None of the genes .*\(lacZ\) is among"),
        ({}, "None of the genes"),
        ({"a": "Gene1"}, "a list of genes for each name"),
        (["Gene1"], "must be a GMT file"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            dg.modules(refined, gene_sets=sets)
