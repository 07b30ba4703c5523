"""An S3 server on loopback, and an environment that reaches nothing else."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

SECRET = "not-a-real-secret-0123456789"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(port):
    return {
        "AWS_ACCESS_KEY_ID": "not-a-real-key",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def s3_server():
    """Serve the empty bucket `lab`, and give the environment for it."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | environment(port), **quiet) as server:
        try:
            create = Request(f"http://127.0.0.1:{port}/lab", method="PUT")
            while server.poll() is None:
                try:
                    build_opener(ProxyHandler({})).open(create).close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield environment(port)
        finally:
            server.kill()
