from .hosts import eventually, listens, run
from .image import empty_folder

ANALYSIS = """
import sys, distributed, pandas, daskgraph as dg
data = pandas.read_csv("/expression.tsv", sep="\\t", index_col=0)
with distributed.Client(sys.argv[1]) as client:
    client.wait_for_workers(2)
    with distributed.get_task_stream() as stream:
        net = dg.learn(data, out="s3://lab/net.zarr")
        dg.save(dg.refine(net, components=4), "s3://lab/net.zarr")
print(*{task["worker"].rpartition(":")[0] for task in stream.data})
"""


def test_hosts_that_share_no_folder_match_one_machine(site, image, bucket, study):
    keys = empty_folder(site.folder)
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert"
    run(*request.split(), cwd=keys)
    (keys / "key").chmod(0o644)
    tls = {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": "/tls/cert"} | {
        f"DASK_DISTRIBUTED__COMM__TLS__{role}__{part.upper()}": f"/tls/{part}"
        for role in ("SCHEDULER", "WORKER", "CLIENT")
        for part in ("cert", "key")
    }

    def host(name, *arguments, env, mounts=()):
        address, on_host = site.add_host(name)
        mounts = [(empty_folder(site.folder), "/tmp", True), (keys, "/tls", False), *mounts]
        return address, on_host + image.command(arguments, mounts=mounts, env=env)

    address, command = host("scheduler", "dask", "scheduler", "--protocol=tls", env=tls)
    site.start("scheduler", *command)
    scheduler, env, workers = f"tls://{address}:8786", tls | bucket.env | bucket.keys, set()
    for name in ("first", "second"):
        worker, command = host(name, "dask", "worker", scheduler, "--nthreads=1", env=env)
        site.start(name, *command)
        workers.add(f"tls://{worker}")
    eventually(lambda: listens(address, 8786))

    mounts = [(study.file, "/expression.tsv", False)]
    _, command = host("client", "python", "-c", ANALYSIS, scheduler, env=env, mounts=mounts)
    assert set(run(*command).split()) == workers
    study.check(bucket.download() / "net.zarr")
