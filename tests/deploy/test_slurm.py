import re
import socket
import subprocess
import sys

import pytest

from .hosts import HUB, ROOT, eventually, listens, run

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=short Nodes=ALL State=UP
"""


@pytest.fixture
def slurm(site, monkeypatch):
    """One node. Gives a function that lists its jobs in some states."""
    host = socket.gethostname().partition(".")[0]
    (site.folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=site.folder))
    (site.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    monkeypatch.setenv("SLURM_CONF", str(site.folder / "slurm.conf"))
    for daemon in ("slurmctld", "slurmd"):
        site.start(daemon, daemon, "-D")
    state = ["sinfo", "--noheader", "--format=%t"]
    eventually(lambda: subprocess.run(state, capture_output=True).stdout.strip() == b"idle")

    def jobs(states="pending,running,completing"):
        return run("squeue", "--noheader", "--format=%i", f"--states={states}").split()

    yield jobs
    run("scancel", "--partition=short")
    eventually(lambda: not jobs())


def test_the_recipe_scales_from_zero_and_replaces_a_lost_job(slurm, site, study):
    folder = site.folder / "my study"
    folder.mkdir()
    options = "--partition=short --jobs=2 --cores=1 --gigabytes=2 --interface=hub"
    recipe = [sys.executable, ROOT / "deploy/slurm.py", *options.split()]
    assert not slurm("all")

    learning = site.start("learn", *recipe, "learn", study.file, "--out=net.zarr", cwd=folder)
    first, *_ = eventually(lambda: slurm("running"), 120)
    log = folder / f"daskgraph-logs/daskgraph-{first}.err"
    eventually(lambda: log.exists() and "Registered to" in log.read_text())
    dashboard = int(re.search(r"Dashboard: http://127.0.0.1:(\d+)", site.log("learn"))[1])
    assert listens("127.0.0.1", dashboard)
    assert not listens(HUB, dashboard)
    run("scancel", first)
    assert learning.wait(240) == 0
    run(*recipe, "refine", "net.zarr", "--components=4", cwd=folder)

    study.check(folder / "net.zarr")
    assert re.search(r"Registered to: +tls://", log.read_text())
    assert "Traceback" not in site.log("learn")
    assert len(slurm("all")) >= 3
    eventually(lambda: not slurm(), 30)
    assert not list(log.parent.glob("*key*"))
