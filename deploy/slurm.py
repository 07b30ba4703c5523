"""Run a daskgraph command on workers that Slurm starts as they are needed.

    python deploy/slurm.py --partition short --jobs 20 learn expression.tsv --out net.zarr

Other settings of dask-jobqueue are read from its own configuration, under `jobqueue.slurm`.
"""

import argparse
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

from daskgraph import cli

# Relative, since dask-jobqueue does not quote paths, and jobs start in this folder too.
LOGS = Path("daskgraph-logs")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def name(text: str) -> str:
    """dask-jobqueue writes it into the job's script as it stands."""
    if not re.fullmatch(r"\w[\w.,:@+/-]*", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a name; use letters, digits and _ . , : @ + / -"
        )
    return text


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--jobs", type=positive, default=10, help="most jobs at once (default: %(default)s)")
    add("--cores", type=positive, default=8, help="of each job (default: %(default)s)")
    add("--gigabytes", type=positive, default=16, help="of each job (default: %(default)s)")
    add("--minutes", type=positive, default=60, help="of each job (default: %(default)s)")
    add("--partition", type=name)
    add("--account", type=name)
    add("--interface", type=name, help="the network that this host and the nodes share, as in ib0")
    add("command", nargs=argparse.REMAINDER, help="what would follow `daskgraph`")
    options = parser.parse_args()
    if not options.command:
        parser.error("give a command, such as: learn expression.tsv --out net.zarr")
    return options


def start_cluster(options: argparse.Namespace, keys: Path) -> SLURMCluster:
    seconds = 60 * options.minutes
    return SLURMCluster(
        job_name="daskgraph",
        queue=options.partition,
        account=options.account,
        interface=options.interface,
        cores=options.cores,
        processes=1,  # The kernels release the GIL.
        memory=f"{options.gigabytes}GiB",
        walltime=str(options.minutes),
        python=shlex.quote(sys.executable),
        log_directory=str(LOGS),
        # Without TLS, any user of the machine could run code as you. The keys last for this run.
        security=True,
        shared_temp_directory=str(keys),
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=[
            "--dashboard-address=127.0.0.1:0",
            # Workers hand over and leave before their time limit, and not all at once.
            f"--lifetime={0.85 * seconds:.0f}s",
            f"--lifetime-stagger={0.05 * seconds:.0f}s",
        ],
    )


def check_job(cluster: SLURMCluster) -> None:
    """Ask Slurm first, since a cluster whose jobs are refused would wait for ever."""
    trial = subprocess.run(
        ["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True
    )
    if trial.returncode:
        sys.exit(
            "Error: Slurm refuses the workers' job. Check --partition, --account, --cores, "
            f"--gigabytes and --minutes.\n{trial.stderr.strip()}"
        )


def main() -> None:
    options = parse()
    if not shutil.which("sbatch"):
        sys.exit("Error: there is no sbatch here. Run this on a host that can submit Slurm jobs.")
    # When this job is cancelled or out of time, cancel the workers' jobs too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    LOGS.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="keys-", dir=LOGS) as keys,
        tempfile.TemporaryDirectory(prefix="scratch-", dir=LOGS) as scratch,
        start_cluster(options, LOGS / Path(keys).name) as cluster,
        Client(cluster),
    ):
        check_job(cluster)
        # A lull between stages must not cost a job its place in the queue.
        cluster.adapt(maximum_jobs=options.jobs, interval="1s", wait_count=120)
        port = cluster.scheduler_info["services"]["dashboard"]
        print(f"Dashboard: http://127.0.0.1:{port}/status", file=sys.stderr, flush=True)
        tempfile.tempdir = str(Path(scratch).resolve())  # For `refine`. Each node has its own /tmp.
        sys.argv = ["daskgraph", *options.command]
        cli.main()


if __name__ == "__main__":
    main()
