"""Deployments on real servers. These tests need root, and the programs that .ci/run installs."""

import sys
from types import SimpleNamespace

import boto3
import numpy as np
import pytest

import daskgraph as dg

from .hosts import HUB, Site, build_network, eventually, listens
from .image import Image


@pytest.fixture(scope="package", autouse=True)
def network():
    build_network()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [log for site in Site.open for log in site.logs()]
    return report


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="package")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="package")
def study(tmp_path_factory, data):
    """A file of data, and a check that a stored network equals this machine's own from it."""
    file = tmp_path_factory.mktemp("study") / "expression.tsv"
    data.rename_axis("sample").to_csv(file, sep="\t")
    expected = dg.refine(dg.learn(file), components=4)

    def check(path):
        found = dg.load(path)
        for name in ("score", "partial_correlation", "weight"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-3)
        np.testing.assert_array_equal(found["component"], expected["component"])

    best = dg.edges(expected, top=50)[["source", "target"]]
    return SimpleNamespace(file=file, check=check, best=best)


@pytest.fixture
def bucket(site):
    """An S3 server with the bucket `lab`: the environment that reaches it, and its files."""
    site.start("s3", sys.executable, "-m", "moto.server", "-H", HUB, "-p", 9000)
    eventually(lambda: listens(HUB, 9000))
    endpoint, key, secret = f"http://{HUB}:9000", "test-key", "test-secret"
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id=key,
        aws_secret_access_key=secret,
    )
    client.create_bucket(Bucket="lab")

    def download():
        for entry in client.list_objects_v2(Bucket="lab")["Contents"]:
            path = site.folder / "lab" / entry["Key"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(client.get_object(Bucket="lab", Key=entry["Key"])["Body"].read())
        return site.folder / "lab"

    yield SimpleNamespace(
        keys={"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret},
        env={"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"},
        upload=lambda file: client.put_object(Bucket="lab", Key=file.name, Body=file.read_bytes()),
        download=download,
    )
    client.close()
