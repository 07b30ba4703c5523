"""Separate hosts on one machine: network namespaces on a bridge that leads nowhere else."""

import ctypes
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

ROOT = Path(__file__).parents[2]
HUB = "192.0.2.1"
CLONE_NEWNET = 0x40000000


def run(*command, timeout=300, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def eventually(condition, seconds=240):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.5)
    return value


def listens(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


@contextmanager
def private_network():
    """Move this thread, and so all that it starts, to a new namespace with a bridge at HUB."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as original:
        assert libc.unshare(CLONE_NEWNET) == 0, "These tests need root."
        try:
            _ip("link add hub type bridge", *_configure("hub", HUB), "route add default dev hub")
            yield
        finally:
            libc.setns(original.fileno(), CLONE_NEWNET)


def _ip(*lines, options=()):
    run("ip", *options, "-batch", "-", input="\n".join(lines) + "\n")


def _configure(device, address):
    return "link set lo up", f"address add {address}/24 dev {device}", f"link set {device} up"


class Site(ExitStack):
    """Hosts, their names and background processes, all of which end with it."""

    _hosts_made = 0

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.names = folder / "hosts"
        self.names.write_text("127.0.0.1 localhost\n")
        self.names.chmod(0o644)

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
        self.add_name(name, address)
        return address, ["ip", "netns", "exec", space]

    def add_name(self, name, address):
        line = f"{address} {name}\n"
        if line not in self.names.read_text():
            with self.names.open("a") as names:
                names.write(line)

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
        paths = sorted(self.folder.glob("*.log"))
        return "\n".join(f"--- {path.name}\n{path.read_text()[-3000:]}" for path in paths)


def stop(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
