"""A real control plane and Dask operator, with a kubelet that needs no container engine."""

import base64
import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import requests

from .hosts import NAMES, PATIENCE, ROOT, add_name, eventually, listens, run, stop
from .image import empty_folder

CHART = ROOT / "deploy/chart"
DASK = "apis/kubernetes.dask.org/v1"
KINDS = {"daskautoscalers", "daskclusters", "daskjobs", "daskworkergroups"}
SERVER = "https://127.0.0.1:6443"


class ControlPlane:
    """On loopback, with a kubeconfig of its own."""

    def __init__(self, site):
        self.site, self.token = site, secrets.token_hex()
        self.certificate, self.config = site.folder / "apiserver.crt", site.folder / "kubeconfig"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(site.folder),
            "KUBECONFIG": str(self.config),
        }
        cluster = {"server": SERVER, "certificate-authority": str(self.certificate)}
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config.write_text(json.dumps(settings))
        self.config.chmod(0o600)
        self._start_api_server()
        self._start_controllers()

    def request(self, method, path, body=None):
        """Cheaper than kubectl, for what is asked again and again."""
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/merge-patch+json",
        }
        options = {"headers": headers, "verify": str(self.certificate), "timeout": PATIENCE}
        return requests.request(method, SERVER + path, json=body, **options)

    def _start(self, program, flags):
        self.site.start(program, program, *flags.split(), env=self.env)

    def _start_api_server(self):
        folder = self.site.folder
        key, tokens = folder / "accounts.key", folder / "tokens.csv"
        run("openssl", "genrsa", "-out", key, 2048)
        tokens.write_text(f"{self.token},admin,1,system:masters\n")
        self._start("etcd", f"--data-dir={folder}/etcd")
        eventually(lambda: listens("127.0.0.1", 2379))
        flags = f"""--etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir={folder}
            --token-auth-file={tokens} --service-account-issuer=test
            --service-account-key-file={key} --service-account-signing-key-file={key}
            --service-cluster-ip-range=198.51.100.0/24 --watch-cache=false"""
        self._start("kube-apiserver", flags)
        eventually(lambda: listens("127.0.0.1", 6443) and self.request("GET", "/readyz").ok)

    def _start_controllers(self):
        install = Path(shutil.which("kopf")).parents[1]
        (definitions,) = install.glob("lib/*/site-packages/dask_kubernetes/**/crds")
        run("kubectl", "create", "-f", definitions, env=self.env)

        def served():
            found = self.request("GET", f"/{DASK}")
            return found.ok and {entry["name"] for entry in found.json()["resources"]} >= KINDS

        eventually(served)
        flags = f"""--kubeconfig={self.config} --secure-port=0 --leader-elect=false
            --controllers=deployment,replicaset,garbagecollector,serviceaccount"""
        self._start("kube-controller-manager", flags)
        flags = "run -m dask_kubernetes.operator.controller --standalone --all-namespaces"
        self._start("kopf", flags)


def expand(text, env):
    """What Kubernetes does to a container's arguments and variables."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else env.get(m[1], m[0]), text
    )


class Namespace:
    """One namespace, which admits only pods of the `restricted` standard, and runs them."""

    def __init__(self, name, plane, site, image):
        self.name, self.plane, self.site, self.image = name, plane, site, image
        self.claim, self.pods = empty_folder(site.folder), {}
        self.kubectl("create", "namespace", name)
        self.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        eventually(lambda: self.get("serviceaccounts"))

    def kubectl(self, *arguments):
        return run("kubectl", "-n", self.name, *arguments, env=self.plane.env)

    def get(self, kind, group="api/v1"):
        return self.plane.request("GET", f"/{group}/namespaces/{self.name}/{kind}").json()["items"]

    def secret(self, name):
        (data,) = (item["data"] for item in self.get("secrets") if item["metadata"]["name"] == name)
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def install(self, **values):
        values = json.dumps({"image": {"repository": "daskgraph"}, **values})
        command = ["helm", "-n", self.name, "upgrade", "--install", "genes", CHART, "-f", "-"]
        return run(*command, input=values, env=self.plane.env)

    def running(self, component):
        return [pod for pod in self.pods.values() if pod.labels["dask.org/component"] == component]

    def until(self, condition):
        """Do a kubelet's work until `condition()` is true."""
        return eventually(lambda: self._synchronise() or condition())

    def _synchronise(self):
        wanted = {item["metadata"]["name"]: item for item in self.get("pods")}
        for name in self.pods.keys() - wanted.keys():
            stop(self.pods.pop(name).process)
        for name in wanted.keys() - self.pods.keys():
            self.pods[name] = Pod(wanted[name], self)
        for service in self.get("services"):
            for pod in self.pods.values():
                if service["spec"]["selector"].items() <= pod.labels.items():
                    name = f"{service['metadata']['name']}.{self.name}"
                    add_name(name, pod.address)
        for pod in self.pods.values():
            pod.advance()


class Pod:
    """Runs its containers in turn on a host of its own, and reports its phase."""

    def __init__(self, manifest, namespace):
        self.namespace, self.site, self.spec = namespace, namespace.site, manifest["spec"]
        self.name, self.labels = manifest["metadata"]["name"], manifest["metadata"]["labels"]
        self.address, self.on_host = self.site.add_host(self.name)
        self.volumes = {volume["name"]: self._fill(volume) for volume in self.spec["volumes"]}
        self.waiting = [*self.spec.get("initContainers", []), *self.spec["containers"]]
        self.container = self.process = self.phase = None
        self.restarts = 0

    def _fill(self, volume):
        if "persistentVolumeClaim" in volume:
            return self.namespace.claim
        folder = empty_folder(self.site.folder)
        if secret := volume.get("secret"):
            for name, text in self.namespace.secret(secret["secretName"]).items():
                (folder / name).write_text(text)
                (folder / name).chmod(secret["defaultMode"])
                os.chown(folder / name, 0, self.spec["securityContext"]["fsGroup"])
        return folder

    def command(self, arguments):
        """What runs `arguments` in the current container."""
        container, security, env = self.container, self.spec["securityContext"], {}
        assert "command" not in container, "That would skip the image's entry point."
        for source in container.get("envFrom", []):
            env |= self.namespace.secret(source["secretRef"]["name"])
        for variable in container["env"]:
            env[variable["name"]] = expand(variable["value"], env)
        mounts = [
            (self.volumes[mount["name"]], mount["mountPath"], not mount.get("readOnly"))
            for mount in container["volumeMounts"]
        ]
        return self.on_host + self.namespace.image.command(
            [expand(argument, env) for argument in arguments],
            mounts=[*mounts, (NAMES, "/etc/hosts", False)],
            env=env,
            user=f"{security['runAsUser']}:{security['runAsGroup']}",
        )

    def advance(self):
        code = self.process.poll() if self.process else 0
        if code == 0 and self.waiting:
            self.container = self.waiting.pop(0)
            self._start()
        elif code is not None and self.spec["restartPolicy"] == "Always":
            self.restarts += 1
            assert self.restarts < 3, f"{self.name} keeps stopping"
            self._start()
        elif code is not None:
            self._report("Failed" if code else "Succeeded")
        elif not self.waiting and self.phase is None and self._ready():
            self._report("Running")

    def _start(self):
        name = f"{self.name}.{self.container['name']}"
        self.process = self.site.start(name, *self.command(self.container["args"]))

    def _ready(self):
        if probe := self.container.get("readinessProbe"):
            command = self.command(probe["exec"]["command"])
            return subprocess.run(command, capture_output=True).returncode == 0
        return True

    def _report(self, phase):
        if phase != self.phase:
            self.phase, ready = phase, str(phase == "Running")
            conditions = [{"type": kind, "status": ready} for kind in ("Ready", "ContainersReady")]
            path = f"/api/v1/namespaces/{self.namespace.name}/pods/{self.name}/status"
            status = {"status": {"phase": phase, "conditions": conditions}}
            answer = self.namespace.plane.request("PATCH", path, status)
            assert answer.ok or answer.status_code == 404, answer.text  # It may have just gone.
