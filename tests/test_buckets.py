"""Input and output on an S3 server, and the swap of a store there or on a disk."""

import itertools
import os
import signal
from uuid import uuid4

import cloudpickle
import dask.array as da
import fsspec
import pytest
import xarray as xr
from botocore.exceptions import ClientError
from buckets import SECRET, free_port, s3_server
from processes import Lab, ended, eventually, kill
from s3fs import S3FileSystem
from s3fs.errors import translate_boto_error
from upath import UPath

import daskgraph as dg
from daskgraph.pipeline.storing import save_refinement
from daskgraph.result.store import read_network
from daskgraph.runtime.runner import Runner
from daskgraph.stores import as_path, claims, locks

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def environment():
    with s3_server() as environment, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        yield environment


@pytest.fixture
def bucket(environment):
    return f"s3://lab/{uuid4().hex}"


@pytest.fixture
def lab(environment, tmp_path, small):
    small.to_csv(tmp_path / "table.tsv", sep="\t")
    with Lab(tmp_path) as lab:
        lab.environment = environment
        yield lab


def test_every_command_works_through_a_bucket_and_shows_no_secret(lab, bucket, small):
    as_path(f"{bucket}/table.tsv").write_bytes((lab.folder / "table.tsv").read_bytes())
    lab.scheduler()
    lab.worker()
    for line in (
        "ingest {0}/table.tsv --out {0}/data.zarr",
        "learn {0}/data.zarr --out {0}/net.zarr {1} --performance-report {0}/report.html",
        "refine {0}/net.zarr --components 2 {1}",
        "export {0}/net.zarr {0}/edges.tsv",
    ):
        lab.run(line.format(bucket, "--scheduler scheduler.json"))
    expected = dg.refine(dg.learn(small), components=2)
    xr.testing.assert_allclose(dg.load(f"{bucket}/net.zarr").compute(), expected, atol=1e-5)
    made = {"table.tsv", "data.zarr", "net.zarr", "report.html", "edges.tsv"}
    assert {path.name for path in as_path(bucket).iterdir()} == made
    written = as_path(bucket).fs.cat(bucket, recursive=True, on_error="omit").values()
    logs = [log.read_bytes() for log in lab.folder.glob("*.log")]
    assert len(written) > 50
    assert not any(SECRET.encode() in content for content in (*written, *logs))


def test_a_killed_run_keeps_out_another_only_while_it_lives(lab, bucket, small):
    line = f"learn table.tsv --out {bucket}/net.zarr"
    lab.ledger.halt_after(("write", 0))
    first = lab.command(line)
    eventually(lab.ledger.halted.exists)
    with pytest.raises(dg.StoreError, match="Another run is writing"):
        dg.learn(small, out=f"{bucket}/net.zarr")
    kill(first)
    saved = lab.ledger.saved()
    lab.ledger.release()
    lab.scheduler()
    lab.worker()
    lab.run(f"{line} --scheduler scheduler.json")
    assert lab.ledger.saved()["pairs.tests"] == saved["pairs.tests"] > 0
    assert lab.ledger.saved()["clean.values"] == saved["clean.values"] > 0
    score = dg.load(f"{bucket}/net.zarr")["score"].compute()
    xr.testing.assert_allclose(score, dg.learn(small)["score"], atol=1e-5)


def test_a_new_checkpoint_takes_one_request_more_than_its_chunks(bucket, monkeypatch):
    runner, requests, call = Runner(None, as_path(bucket)), [], S3FileSystem._call_s3
    runner.keep("first", ones=da.ones(1))

    def counted(files, method, *args, **kwargs):
        requests.append(method)
        return call(files, method, *args, **kwargs)

    monkeypatch.setattr(S3FileSystem, "_call_s3", counted)
    (kept,) = runner.keep("second", numbers=da.arange(6, chunks=2))
    assert runner.compute(kept.lazy).tolist() == [0, 1, 2, 3, 4, 5]
    assert requests == ["put_object"] * 4 + ["get_object"] * 3


def test_a_worker_without_keys_is_named(lab, bucket):
    lab.scheduler()
    lab.worker(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    said = lab.run(f"learn table.tsv --out {bucket}/net.zarr --scheduler scheduler.json", 1)
    assert "Error: Worker tcp://127.0.0.1:" in said
    assert "AWS_SECRET_ACCESS_KEY" in said


def test_a_server_that_does_not_answer(lab):
    down = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}
    said = lab.run("learn table.tsv --out s3://lab/net.zarr", 1, **down)
    assert said.startswith("Error: Cannot reach s3://lab/net.zarr")
    assert SECRET not in said


def test_a_bucket_is_never_made_and_its_files_never_replaced(bucket, small):
    (thesis := as_path(f"{bucket}/thesis.txt")).write_text("years of work")
    for out in (bucket, thesis):
        with pytest.raises(dg.StoreError, match="never replaced"):
            dg.learn(small, out=out, overwrite=True)
    with pytest.raises(dg.StoreError, match="Cannot reach s3://mistyped"):
        dg.learn(small, out="s3://mistyped/net.zarr")
    assert thesis.fs.ls("") == ["lab"]
    assert [path.read_text() for path in as_path(bucket).iterdir()] == ["years of work"]


def test_keys_in_a_url_are_refused_and_not_repeated(environment, small):
    for out in (f"s3://key:{SECRET}@lab/net.zarr", UPath("s3://lab/net.zarr", secret=SECRET)):
        with pytest.raises(dg.InputError, match="may not carry a login") as refusal:
            dg.learn(small, out=out)
        assert SECRET not in str(refusal.value)


def test_keys_from_fsspec_s_configuration_stay_out_of_the_graph(bucket, small, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", {"key": "not-a-real-key", "secret": SECRET})
    graph = cloudpickle.dumps(dg.ingest(small, f"{bucket}/data.zarr"))
    assert bucket.removeprefix("s3://").encode() in graph
    assert SECRET.encode() not in graph


def save_until_killed(net, path, steps):
    """Die just before the given step that changes which store is there."""
    locks.SILENT_BEATS, left = 0, itertools.count(steps, -1)

    def mortal(function):
        def step(*args):
            if next(left) == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args)

        return step

    for name in ("write_whole", "move", "_chunks_then_metadata"):
        setattr(claims, name, mortal(getattr(claims, name)))
    save_refinement(cloudpickle.loads(net), path)


@pytest.mark.parametrize("place", ["disk", "bucket"])
def test_refine_on_a_store_is_all_or_nothing(lab, bucket, small, place, monkeypatch):
    monkeypatch.setattr(locks, "SILENT_BEATS", 0)
    path = f"{bucket if place == 'bucket' else lab.folder}/net.zarr"
    dg.save(learned := dg.learn(small), path)
    old, new = (dg.refine(learned, components=count) for count in (2, 3))
    found = []
    for steps in itertools.count():
        save_refinement(old, path)
        writer = lab.start(save_until_killed, cloudpickle.dumps(new), path, steps)
        writer.join()
        weight = read_network(as_path(path))["weight"].compute()
        found.append([weight.equals(net["weight"]) for net in (old, new)].index(True))
        if writer.exitcode != -signal.SIGKILL:
            break
    ended(writer)
    assert found == sorted(found)
    assert set(found[:-1]) == {0, 1}


@pytest.mark.parametrize("name", ["set[1]", "set*", "set?"])
def test_a_key_is_never_a_glob(bucket, small, name):
    files = as_path(bucket).fs
    dg.ingest(small, f"{bucket}/set1.zarr")
    before = files.find(bucket)
    dg.save(dg.learn(small * 2), path := f"{bucket}/{name}.zarr")
    old = dg.load(path)
    net = dg.learn(small, out=path, overwrite=True)
    assert files.find(f"{bucket}/set1.zarr") == before
    assert {path.name for path in as_path(bucket).iterdir()} == {"set1.zarr", f"{name}.zarr"}
    xr.testing.assert_allclose(net["score"].compute(), dg.learn(small)["score"], atol=1e-5)
    with pytest.raises(dg.StoreError, match="was replaced"):
        old["score"].compute()


@pytest.mark.parametrize(
    ("status", "code"), [(409, "ConditionalRequestConflict"), (412, "PreconditionFailed")]
)
def test_a_lost_race_for_the_lease_names_the_other_run(bucket, net, monkeypatch, status, code):
    def lose(*_, **__):
        reply = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
        raise translate_boto_error(ClientError(reply, "PutObject"))

    monkeypatch.setattr(as_path(bucket).fs, "pipe_file", lose)
    with pytest.raises(dg.StoreError, match="Another run is writing"):
        dg.save(net, f"{bucket}/net.zarr")
