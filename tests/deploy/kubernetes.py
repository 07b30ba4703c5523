"""A real control plane and Dask operator, with a kubelet that needs no container engine."""

import base64
import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

from .hosts import ROOT, eventually, listens, run, stop
from .image import empty_folder

CHART = ROOT / "deploy/chart"


def start_control_plane(site):
    """Start it on loopback, and return the environment that points clients at it."""
    folder, token = site.folder, secrets.token_hex()
    key, config = folder / "accounts.key", folder / "kubeconfig"
    run("openssl", "genrsa", "-out", key, 2048)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    server = {
        "server": "https://127.0.0.1:6443",
        "certificate-authority": f"{folder}/apiserver.crt",
    }
    settings = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    config.write_text(json.dumps(settings))
    config.chmod(0o600)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": str(config)}

    site.start("etcd", "etcd", f"--data-dir={folder}/etcd", env=env)
    eventually(lambda: listens("127.0.0.1", 2379))
    flags = f"""--etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir={folder}
        --token-auth-file={folder}/tokens.csv --service-account-issuer=test
        --service-account-key-file={key} --service-account-signing-key-file={key}
        --service-cluster-ip-range=198.51.100.0/24"""
    site.start("apiserver", "kube-apiserver", *flags.split(), env=env)
    ready = ["kubectl", "get", "--raw=/readyz"]
    eventually(lambda: subprocess.run(ready, env=env, capture_output=True).returncode == 0)

    kopf = Path(shutil.which("kopf")).resolve()
    (definitions,) = kopf.parents[1].glob("lib/*/site-packages/dask_kubernetes/**/crds")
    run("kubectl", "create", "-f", definitions, env=env)
    established = ["kubectl", "wait", "--for=condition=established", "crd", "--all"]
    eventually(lambda: subprocess.run(established, env=env, capture_output=True).returncode == 0)
    flags = f"""--kubeconfig={config} --secure-port=0 --leader-elect=false
        --controllers=deployment,replicaset,garbagecollector,serviceaccount"""
    site.start("controllers", "kube-controller-manager", *flags.split(), env=env)
    with_names = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", site.names, "/etc/hosts"]
    flags = "run -m dask_kubernetes.operator.controller --standalone --all-namespaces"
    site.start("operator", *with_names, kopf, *flags.split(), env=env)
    return env


def expand(text, env):
    """What Kubernetes does to a container's arguments and variables."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else env.get(m[1], m[0]), text
    )


class Namespace:
    """One namespace, which admits only pods of the `restricted` standard, and runs them."""

    def __init__(self, name, env, plane, site, image):
        self.name, self.env, self.plane, self.site, self.image = name, env, plane, site, image
        self.claim, self.pods = empty_folder(site.folder), {}
        self.kubectl("create", "namespace", name)
        self.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        eventually(lambda: self.get("serviceaccounts"))

    def kubectl(self, *arguments):
        return run("kubectl", "-n", self.name, *arguments, env=self.env)

    def get(self, kinds):
        return json.loads(self.kubectl("get", kinds, "-o", "json"))["items"]

    def secret(self, name):
        data = json.loads(self.kubectl("get", "secret", name, "-o", "json"))["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def install(self, **values):
        values = json.dumps({"image": {"repository": "daskgraph"}, **values})
        command = ["helm", "-n", self.name, "upgrade", "--install", "genes", CHART, "-f", "-"]
        return run(*command, input=values, env=self.env)

    def running(self, component):
        return [pod for pod in self.pods.values() if pod.labels["dask.org/component"] == component]

    def until(self, condition):
        """Do a kubelet's work until `condition()` is true."""
        return eventually(lambda: self._synchronise() or condition())

    def _synchronise(self):
        found = self.get("pods,services")
        wanted = {item["metadata"]["name"]: item for item in found if item["kind"] == "Pod"}
        for name in self.pods.keys() - wanted.keys():
            stop(self.pods.pop(name).process)
        for name in wanted.keys() - self.pods.keys():
            self.pods[name] = Pod(wanted[name], self)
        for service in (item for item in found if item["kind"] == "Service"):
            for pod in self.pods.values():
                if service["spec"]["selector"].items() <= pod.labels.items():
                    name = f"{service['metadata']['name']}.{self.name}"
                    self.plane.add_name(name, pod.address)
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
            mounts=[*mounts, (self.namespace.plane.names, "/etc/hosts", False)],
            env=env,
            user=f"{security['runAsUser']}:{security['runAsGroup']}",
        )

    def advance(self):
        code = self.process.poll() if self.process else 0
        if code == 0 and self.waiting:
            self.container = self.waiting.pop(0)
            name = f"{self.name}.{self.container['name']}"
            self.process = self.site.start(name, *self.command(self.container["args"]))
        elif code is not None:
            assert self.spec["restartPolicy"] == "Never", f"{self.name} stopped"
            self._report("Failed" if code else "Succeeded")
        elif not self.waiting and self.phase is None and self._ready():
            self._report("Running")

    def _ready(self):
        if probe := self.container.get("readinessProbe"):
            command = self.command(probe["exec"]["command"])
            return subprocess.run(command, capture_output=True).returncode == 0
        return True

    def _report(self, phase):
        if phase != self.phase:
            self.phase, ready = phase, str(phase == "Running")
            conditions = [{"type": kind, "status": ready} for kind in ("Ready", "ContainersReady")]
            patch = json.dumps({"status": {"phase": phase, "conditions": conditions}})
            command = ["kubectl", "-n", self.namespace.name, "patch", "pod", self.name]
            # It fails if the pod has just been deleted, which is no fault.
            subprocess.run(
                [*command, "--subresource=status", "-p", patch],
                env=self.namespace.env,
                capture_output=True,
            )
