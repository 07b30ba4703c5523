import shutil
from uuid import uuid4

import pandas as pd
import pytest
import requests

import daskgraph as dg

from .hosts import PATIENCE, Site, eventually, listens
from .kubernetes import DASK, ControlPlane, Namespace

PAIR = ["source", "target"]
SMALL = {"replicas": 2, "cores": 1, "memory": "2Gi"}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("plane")) as site:
        yield ControlPlane(site)


@pytest.fixture
def namespace(plane, site, image):
    namespace = Namespace(f"lab-{uuid4().hex[:6]}", plane, site, image)
    yield namespace
    namespace.kubectl("delete", "daskautoscalers,daskjobs,daskclusters", "--all", "--wait=false")


def page(pod, name):
    return requests.get(f"http://{pod.address}:8787/{name}", timeout=PATIENCE).text


def finished_job(namespace):
    (job,) = namespace.get("daskjobs", DASK)
    status = job.get("status", {}).get("jobStatus")
    return status if status in ("Successful", "Failed") else None


def test_a_job_learns_refines_and_exports_through_s3(namespace, bucket, study):
    bucket.upload(study.file)
    keys = (f"--from-literal={name}={value}" for name, value in bucket.keys.items())
    namespace.kubectl("create", "secret", "generic", "keys", *keys)
    edges = "a b; `id` $(AWS_SECRET_ACCESS_KEY) $$.tsv"
    job = {
        "data": "s3://lab/expression.tsv",
        "out": "s3://lab/net.zarr",
        "edges": f"s3://lab/{edges}",
        "refine": {"components": 4},
        "export": {"top": 50},
    }
    namespace.install(job=job, worker=SMALL, storage={"secret": "keys"}, env=bucket.env)

    namespace.until(lambda: len(namespace.pods) == 4)
    assert len(namespace.running("worker")) == 2
    (policy,) = namespace.get("networkpolicies", "apis/networking.k8s.io/v1")
    guarded = policy["spec"]["podSelector"]["matchLabels"].items()
    assert [guarded <= pod.labels.items() for pod in namespace.pods.values()] == [True] * 4
    (scheduler,) = namespace.running("scheduler")
    namespace.until(lambda: scheduler.phase == "Running" and listens(scheduler.address, 8786))
    assert not any(listens(pod.address, 8787) for pod in namespace.pods.values())

    assert namespace.until(lambda: finished_job(namespace)) == "Successful"
    namespace.until(lambda: not namespace.running("scheduler") and not namespace.running("worker"))
    files = bucket.download()
    study.check(files / "net.zarr")
    written = pd.read_csv(files / edges, sep="\t")
    assert written[PAIR].equals(study.best)
    assert "Register worker addr: tls://" in namespace.site.log(f"{scheduler.name}.scheduler")


def test_a_standing_cluster_scales_from_zero_and_back(namespace, study):
    shutil.copy(study.file, namespace.claim)
    switches = {"autoscaler": {"enabled": True, "maximum": 1}, "metrics": {"enabled": True}}
    namespace.install(**switches, worker=SMALL, storage={"claim": "shared"})
    (scheduler,) = namespace.until(lambda: namespace.running("scheduler"))
    namespace.until(lambda: scheduler.phase == "Running")
    assert not namespace.running("worker")

    address = f"--scheduler=tls://genes-scheduler.{namespace.name}:8786"
    command = ["daskgraph", "learn", "/data/expression.tsv", "--out=/data/net.zarr", address]
    client = namespace.site.start("client", *scheduler.command(command))
    namespace.until(lambda: namespace.running("worker") or client.poll() is not None)
    (worker,) = namespace.running("worker")
    namespace.until(lambda: listens(worker.address, 8787))
    assert "dask_worker_tasks" in page(worker, "metrics")
    assert "dask_scheduler_tasks" in page(scheduler, "metrics")
    assert "Dask Diagnostic UI" in page(scheduler, "status")
    namespace.until(lambda: client.poll() is not None)
    assert client.returncode == 0
    assert dg.edges(dg.load(namespace.claim / "net.zarr"), top=50)[PAIR].equals(study.best)
    namespace.until(lambda: not namespace.running("worker"))


def test_an_upgrade_replaces_the_cluster_and_keeps_the_certificate(namespace):
    def threads():
        return [
            argument
            for pod in namespace.get("pods")
            for argument in pod["spec"]["containers"][0]["args"]
            if argument.startswith("--nthreads")
        ]

    namespace.install()
    eventually(lambda: threads() == ["--nthreads=4"] * 2)
    certificate = namespace.secret("genes-tls")
    namespace.install(worker={"replicas": 1, "cores": 2})
    eventually(lambda: threads() == ["--nthreads=2"])
    assert namespace.secret("genes-tls") == certificate
