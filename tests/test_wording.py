"""Summaries and plots say "gene" and "cell" when that is what they are, and only then."""

import itertools

import pytest
from matplotlib.figure import Figure

import daskgraph as dg

BARCODES = ["AAACCTGAGC" + "".join(end) + "-1" for end in itertools.product("ACGT", repeat=4)]


@pytest.mark.parametrize(
    ("nodes", "samples", "node", "sample"),
    [
        ("RPL{}", None, "gene", "sample"),
        ("ENSG{:011}", BARCODES, "gene", "cell"),
        ("stock {}", None, "node", "sample"),
        ("node{}", None, "node", "sample"),
    ],
)
def test_names_decide(small, tmp_path, nodes, samples, node, sample):
    data = small.set_axis([nodes.format(k) for k in range(12)], axis=1)
    data = data.set_axis((samples or data.index)[:120])
    dg.ingest(data, tmp_path / "data.zarr")
    assert f"120 {sample}s x 12 {node}s" in dg.describe(tmp_path / "data.zarr")
    net = dg.learn(data, method="linear", out=tmp_path / "net.zarr")
    assert f"a network of 12 {node}s" in dg.describe(tmp_path / "net.zarr")
    assert f"{sample}s: 120" in dg.describe(tmp_path / "net.zarr")
    assert f"12 {node}s" in dg.plot.matrix(net, ax=Figure().subplots()).get_title("left")
    assert f"120 {sample}s" in dg.plot.sample_weights(net, ax=Figure().subplots()).get_title("left")


def test_counts_are_of_genes(tmp_path):
    counts = dg.simulate("counts", nodes=30, samples=60).data
    dg.learn(counts, method="linear", out=tmp_path / "net.zarr")
    assert "a network of 30 genes" in dg.describe(tmp_path / "net.zarr")
