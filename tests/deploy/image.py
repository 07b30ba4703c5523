"""A stand-in for the image, with no container engine: this Python under the Dockerfile's rules."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import daskgraph as dg

from .hosts import ROOT, run

INSTALL = "/opt/daskgraph"
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")


def last(instruction):
    return re.findall(rf"^{instruction} (.*)", DOCKERFILE, re.MULTILINE)[-1]


class Image:
    def __init__(self, folder):
        """Lay out the install, and run the Dockerfile's own step that compiles the kernels."""
        self.folder = folder
        folder.chmod(0o755)
        shutil.copytree(ROOT / "deploy", folder / "bin")
        shutil.copytree(
            Path(dg.__file__).parent,
            folder / "lib/daskgraph",
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        self.env = dict(setting.split("=") for setting in last("ENV").split())
        self.env["PATH"] = self.env["PATH"].replace("$PATH", f"{sys.prefix}/bin:/usr/bin:/bin")
        self.env |= {"PYTHONPATH": f"{INSTALL}/lib", "HOME": "/", "OMP_NUM_THREADS": "1"}
        writable = ["--bind", folder, INSTALL]
        run(*self._sandbox(writable, {}), "sh", "-c", last("RUN"), timeout=900)

    def command(self, arguments, *, mounts=(), env=None, user=None):
        """What runs `arguments` as a container would. `mounts` are (source, target, writable)."""
        options = ["--ro-bind", self.folder, INSTALL]
        for source, target, writable in mounts:
            options += ["--bind" if writable else "--ro-bind", source, target]
        uid, gid = (user or last("USER")).split(":")
        return [
            *self._sandbox(options, env or {}),
            *("setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "--no-new-privs"),
            *json.loads(last("ENTRYPOINT")),
            *arguments,
        ]

    def _sandbox(self, options, env):
        """A read-only root that shows the system's programs, this Python, and `options` alone."""
        command = [
            "bwrap",
            "--unshare-pid",
            "--die-with-parent",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]
        command += ["--perms", "1777", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"]
        command += ["--dir", "/etc", "--dir", "/opt", *options]
        for path in ("/usr", "/bin", "/lib", "/lib64", "/sys", sys.base_prefix, sys.prefix):
            for parent in reversed(Path(path).parents[:-1]):
                command += ["--dir", parent]
            command += ["--ro-bind-try", path, path]
        command += ["--remount-ro", "/", "--chdir", last("WORKDIR"), "--clearenv"]
        for name, value in (self.env | env).items():
            command += ["--setenv", name, value]
        return command


def empty_folder(parent):
    folder = Path(tempfile.mkdtemp(dir=parent))
    folder.chmod(0o777)
    return folder
