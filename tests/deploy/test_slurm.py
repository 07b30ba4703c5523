import re
import subprocess
import sys

import pytest

from .hosts import HUB, PATIENCE, ROOT, eventually, listens, run

OPTIONS = "--partition=short --jobs=1 --cores=1 --gigabytes=2 --interface=hub"
RECIPE = [sys.executable, ROOT / "deploy/slurm.py", *OPTIONS.split()]
CONFIGURATION = """
ClusterName=test
SlurmctldHost=hub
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
NodeName=hub CPUs=2 RealMemory=8000
PartitionName=short Nodes=ALL State=UP
"""


@pytest.fixture
def slurm(site, monkeypatch):
    """One node. Gives a function that lists its jobs in some states."""
    (site.folder / "slurm.conf").write_text(CONFIGURATION.format(folder=site.folder))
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
    assert not slurm("all")

    learning = site.start("learn", *RECIPE, "learn", study.file, "--out=net.zarr", cwd=folder)
    (first,) = eventually(lambda: slurm("running"))
    log = folder / f"daskgraph-logs/daskgraph-{first}.err"
    eventually(lambda: log.exists() and "Registered to" in log.read_text())
    dashboard = int(re.search(r"Dashboard: http://127.0.0.1:(\d+)", site.log("learn"))[1])
    assert listens("127.0.0.1", dashboard)
    assert not listens(HUB, dashboard)
    run("scancel", first)
    assert learning.wait(PATIENCE) == 0
    assert len(list(log.parent.glob("*.err"))) > 1
    run(*RECIPE, "refine", "net.zarr", "--components=4", cwd=folder)

    study.check(folder / "net.zarr")
    assert re.search(r"Registered to: +tls://", log.read_text())
    assert "Traceback" not in site.log("learn")
    eventually(lambda: not slurm())
    assert not list(log.parent.glob("*key*"))


def test_a_job_that_slurm_refuses_is_an_error(slurm, site, study):
    command = [*RECIPE, "--partition=shrot", "learn", study.file, "--out=net.zarr"]
    assert site.start("learn", *command, cwd=site.folder).wait(PATIENCE) == 1
    assert site.log("learn").startswith("Error: Slurm refuses")
    assert "shrot" in site.log("learn")


@pytest.mark.parametrize("flag", ["--partition", "--account", "--interface"])
@pytest.mark.parametrize("text", ["short\necho more", "short --exclusive"])
def test_only_names_are_written_into_the_script(flag, text, tmp_path):
    command = [*RECIPE, flag, text, "learn", "data.tsv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert f"{flag}: {text!r} is not a name" in done.stderr


def test_a_run_that_is_ended_takes_its_jobs_out_of_the_queue(slurm, site, study):
    run("scontrol", "update", "PartitionName=short", "State=DOWN")
    learning = site.start("learn", *RECIPE, "learn", study.file, "--out=net.zarr", cwd=site.folder)
    eventually(lambda: slurm("pending") and "Waiting for workers" in site.log("learn"))
    learning.terminate()
    assert learning.wait(PATIENCE) != 0
    assert not slurm("pending")
    assert not list(site.folder.glob("daskgraph-logs/*key*"))
