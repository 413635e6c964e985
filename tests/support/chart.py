"""Runs Helm on the chart, and stands in for the kubelet that would run its pods."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import urllib3
import yaml

from support.apiserver import DEPLOY
from support.processes import free_port
from support.service import Service

CHART = DEPLOY / "chart"
RELEASE = "queuewhy", "--namespace=queuewhy"
HOST = "queuewhy.queuewhy.svc"


def helm(folder, *words, values=None, code=0):
    homes = {f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
    command = ["helm", *words, *(["--values=-"] if values else [])]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env=os.environ | homes)
    assert done.returncode == code, done.stderr
    return done


def by_name(manifests):
    """Gives the objects by KIND/NAME."""
    objects = list(filter(None, yaml.load_all(manifests, yaml.CSafeLoader)))
    named = {f"{found['kind']}/{found['metadata']['name']}": found for found in objects}
    assert len(named) == len(objects)
    return named


def secret_files(server, name):
    data = server.call("GET", f"/api/v1/namespaces/queuewhy/secrets/{name}").get("data", {})
    return {key: base64.b64decode(value) for key, value in data.items()}


class Pod:
    """A pod's one container, with its volumes as folders. Pods that are given one `node` share their claims."""

    def __init__(self, server, spec, node, name):
        (self.container,), self._server, self.mounts = spec["containers"], server, {}
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            volume = volumes.get(mount["name"], {})  # A StatefulSet adds those of its claim templates.
            claim = volume.get("persistentVolumeClaim", {}).get("claimName")
            folder = self.mounts[mount["mountPath"]] = node / (claim or f"{name}-{mount['name']}")
            folder.mkdir(exist_ok=True)
            if "secret" in volume:
                for key, content in secret_files(server, volume["secret"]["secretName"]).items():
                    (folder / key).write_bytes(content)
        database = re.search(r"QUEUEWHY_DB=(\S+)", (DEPLOY / "Dockerfile").read_text())[1]
        self.db = Path(self._on_node(database))
        self.env = os.environ | {"QUEUEWHY_DB": str(self.db), "TMPDIR": str(self.mounts["/tmp"])}
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        for variable in self.container.get("env", []):
            source = variable["valueFrom"]["secretKeyRef"]
            self.env[variable["name"]] = secret_files(server, source["name"])[source["key"]].decode()
        if account := spec.get("serviceAccountName"):
            self.env["KUBECONFIG"] = str(server.kubeconfig(name, server.account("queuewhy", account)))

    def _on_node(self, text):
        return re.sub(rf"(?<![\w./])({'|'.join(self.mounts)})\b", lambda path: str(self.mounts[path[0]]), text)

    def words(self):
        """Only the paths of the volumes and the address to listen on differ from what the chart says."""
        words = self.container.get("command", ["queuewhy"]) + self.container.get("args", [])
        return [self._on_node(word).replace("0.0.0.0:", "127.0.0.1:") for word in words]

    def run(self):
        return subprocess.run(self.words(), env=self.env, capture_output=True, text=True)


class ServingPod(Service):
    """Clients know it by the Service's name, and trust only the authority that the Secret has."""

    def __init__(self, pod, keeps_aggregated_port=False):
        authority = str(pod.mounts["/tls"] / "ca.crt")
        web = urllib3.PoolManager(ca_certs=authority, assert_hostname=HOST, retries=False, timeout=30)
        super().__init__(pod.db, scheme="https", web=web)
        self.pod, ports = pod, {port["name"]: port["containerPort"] for port in pod.container["ports"]}
        # Each pod of a cluster has an address of its own, and these all share one.
        self._moved = {f"127.0.0.1:{ports['https']}": self.address}
        if not keeps_aggregated_port:
            self._moved[f"127.0.0.1:{ports['aggregated']}"] = f"127.0.0.1:{free_port()}"

    def start(self):
        words = [re.sub(r"127.0.0.1:\d+$", lambda at: self._moved.get(at[0], at[0]), word) for word in self.pod.words()]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(words, env=self.pod.env, stderr=log)

    def passes_its_probes(self):
        probes = (self.pod.container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness"))
        return all(self.get(probe["path"]).status == 200 for probe in probes)
