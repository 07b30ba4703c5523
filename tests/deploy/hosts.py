"""Separate hosts inside `isolated`: network namespaces on a bridge that leads nowhere else."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import ClassVar
from uuid import uuid4

ROOT = Path(__file__).parents[2]
HUB = "192.0.2.1"
NAMES = Path("/run/hosts")
PATIENCE = 300
"""Seconds. A limit only ends a test that has failed, so it allows for a very busy machine."""


def run(*command, timeout=PATIENCE, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def eventually(condition, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.5)
    return value


def listens(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def build_network():
    """A bridge at HUB, and names that are looked up in NAMES alone."""
    alone = socket.gethostname() == "hub" and not any(Path("/sys/fs/cgroup").iterdir())
    assert alone, "Run these tests with `make test-deploy`, which keeps them from this machine."
    _ip("link add hub type bridge", *_configure("hub", HUB), "route add default dev hub")
    resolvers = NAMES.with_name("resolv.conf")
    resolvers.write_text("nameserver 127.0.0.1\n")
    NAMES.write_text(f"127.0.0.1 localhost\n{HUB} hub\n")
    for file in (NAMES, resolvers):
        file.chmod(0o644)
        if (original := Path("/etc", file.name)).exists():
            run("mount", "--bind", file, original)


def add_name(name, address):
    line = f"{address} {name}\n"
    if line not in NAMES.read_text():
        with NAMES.open("a") as names:
            names.write(line)


def _ip(*lines, options=()):
    run("ip", *options, "-batch", "-", input="\n".join(lines) + "\n")


def _configure(device, address):
    return "link set lo up", f"address add {address}/24 dev {device}", f"link set {device} up"


class Site(ExitStack):
    """Hosts and background processes, all of which end with it."""

    open: ClassVar = []
    _hosts_made = 0

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        Site.open.append(self)
        self.callback(Site.open.remove, self)

    def add_host(self, name):
        """A new host's address, and the prefix that runs a command on it."""
        Site._hosts_made += 1
        address, space = f"192.0.2.{Site._hosts_made + 1}", f"dg{uuid4().hex[:10]}"
        _ip(f"netns add {space}")
        self.callback(_ip, f"netns delete {space}")
        _ip(
            f"link add {space} type veth peer eth0 netns {space}", f"link set {space} master hub up"
        )
        _ip(*_configure("eth0", address), f"route add default via {HUB}", options=("-n", space))
        add_name(name, address)
        return address, ["ip", "netns", "exec", space]

    def start(self, name, *command, **options):
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, start_new_session=True, **options
            )
        self.callback(stop, process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def logs(self):
        """The end of every log, to explain a failure."""
        paths = sorted(self.folder.glob("*.log")) + sorted(self.folder.glob("*/*/*.err"))
        return [(path.name, path.read_text()[-3000:]) for path in paths]


def stop(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
