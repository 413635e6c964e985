"""A real kube-apiserver and etcd on loopback, with schemaless CRDs of our own."""

import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import urllib3

from support.processes import WEB, eventually, free_port, stop

DEPLOY = Path(__file__).parents[2] / "deploy"
KUEUE = "kueue.x-k8s.io"
KUEUE_KINDS = {
    "Workload": "workloads",
    "LocalQueue": "localqueues",
    "ClusterQueue": "clusterqueues",
    "Cohort": "cohorts",
    "ResourceFlavor": "resourceflavors",
    "WorkloadPriorityClass": "workloadpriorityclasses",
}
VOLCANO_CRDS = "scheduling.volcano.sh", "v1beta1", {"PodGroup": "podgroups", "Queue": "queues"}
PLURALS = KUEUE_KINDS | {"PriorityClass": "priorityclasses"}
NAMESPACED = ("Workload", "LocalQueue", "PodGroup", "ServiceMonitor", "PrometheusRule")


def openssl(*words):
    subprocess.run(["openssl", *words], check=True, capture_output=True)


def certificate(folder):
    """For 127.0.0.1, signed by itself."""
    key, made = folder / "tls.key", folder / "tls.crt"
    subject = "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"
    openssl("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", made, *subject)
    return made, key


class ApiServer:
    def __init__(self, folder, *flags):
        self.folder, self.flags, self.token, self.processes = folder, flags, secrets.token_hex(), {}
        self.port, self.etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = certificate(folder)
        self.web = urllib3.PoolManager(ca_certs=str(self.certificate), retries=False, timeout=30, maxsize=16)
        (folder / "tokens.csv").write_text(f"{self.token},root,root,system:masters\n")
        self.root = self.kubeconfig("root", self.token)

    def __enter__(self):
        peer = f"http://127.0.0.1:{free_port()}"
        try:
            self._spawn(
                "etcd",
                f"--data-dir={self.folder / 'etcd'}",
                "--unsafe-no-fsync",
                f"--listen-client-urls={self.etcd}",
                f"--advertise-client-urls={self.etcd}",
                f"--listen-peer-urls={peer}",
            )
            eventually(lambda: WEB.request("GET", f"{self.etcd}/health").status == 200)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            stop(process)

    def start(self, *flags):
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self.etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=ServiceAccount,Priority",
            *self.flags,
            *flags,
        )
        process = self.processes["kube-apiserver"]
        eventually(lambda: process.poll() is not None or self.request("GET", "/readyz").status == 200, 120)
        assert process.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-2000:]

    def start_controllers(self, *names):
        flags = f"--kubeconfig={self.root}", f"--service-account-private-key-file={self.key}", "--leader-elect=false"
        self._spawn("kube-controller-manager", f"--controllers={','.join(names)}", "--secure-port=0", *flags)

    def kill(self):
        stop(self.processes["kube-apiserver"])

    def _spawn(self, program, *flags):
        with (self.folder / f"{program}.log").open("a") as log:
            seldom_collecting = os.environ | {"GOGC": "800"}  # A fifth less work for a start.
            self.processes[program] = subprocess.Popen([program, *flags], stdout=log, stderr=log, env=seldom_collecting)

    def request(self, method, path, body=None):
        return self.web.request(method, self.url + path, json=body, headers={"Authorization": f"Bearer {self.token}"})

    def call(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.status < 300, response.data
        return response.json()

    def kubeconfig(self, name, token, namespace="default"):
        """In place of a token, it takes all the fields of a user."""
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token} if isinstance(token, str) else token}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name, "namespace": namespace}}],
            "current-context": "test",
        }
        (path := self.folder / f"{name}.kubeconfig").write_text(json.dumps(config))
        return path

    def kubectl(self, *words):
        command = ["kubectl", f"--kubeconfig={self.root}", f"--cache-dir={self.folder / 'cache'}", *words]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def install(self, group=KUEUE, version="v1beta2", kinds=KUEUE_KINDS):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        for kind, plural in kinds.items():
            spec = {
                "group": group,
                "scope": "Namespaced" if kind in NAMESPACED else "Cluster",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
            }
            crd = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
            self.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        for plural in kinds.values():
            eventually(lambda plural=plural: self.request("GET", f"/apis/{group}/{version}/{plural}").status == 200)

    def deploy(self, folder=DEPLOY):
        """Applies the shipped manifests, and gives the kubeconfig of their ServiceAccount."""
        self.kubectl("apply", "-k", folder)
        return self.kubeconfig("queuewhy", self.account("queuewhy", "queuewhy"))

    def delete_namespace(self, name):
        """Does what the namespace controller would, for the kinds that tests put in one."""
        self.kubectl("delete", "workloads,localqueues,roles,rolebindings,serviceaccounts", "--all", "-n", name)
        terminating = self.call("DELETE", f"/api/v1/namespaces/{name}")
        self.call("PUT", f"/api/v1/namespaces/{name}/finalize", terminating | {"spec": {"finalizers": []}})
        eventually(lambda: self.request("GET", f"/api/v1/namespaces/{name}").status == 404)

    def account(self, namespace, name):
        """The token of a ServiceAccount, which is made if need be."""
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        self.request("POST", path, {"metadata": {"name": name}})
        return self.call("POST", f"{path}/{name}/token", {"spec": {}})["status"]["token"]

    def grant(self, namespace, name, everywhere=False, kind="ServiceAccount", **rule):
        """`name` is that of a ServiceAccount, or of a User or Group. Gives the path of the binding."""
        subjects = [{"kind": kind, "name": name} | ({"namespace": namespace} if kind == "ServiceAccount" else {})]
        root, role = ("", "ClusterRole") if everywhere else (f"/namespaces/{namespace}", "Role")
        path, metadata = f"/apis/rbac.authorization.k8s.io/v1{root}/{role.lower()}", {"name": secrets.token_hex(6)}
        self.call("POST", f"{path}s", {"metadata": metadata, "rules": [rule]})
        binding = {"metadata": metadata, "roleRef": {"kind": role, **metadata}, "subjects": subjects}
        self.call("POST", f"{path}bindings", binding)
        return f"{path}bindings/{metadata['name']}"


class Player:
    """Writes a watch's lines to the API server, which gives each object a new UID."""

    def __init__(self, server):
        self.server, self.uids, self._versions, self._namespaces = server, {}, {}, set()

    def play(self, lines):
        for line in lines:
            event = json.loads(line)
            old = event["object"]["metadata"]["uid"]
            line = re.sub(r"(?<=\(UID: )[^,)]+", lambda uid: self.uids.get(uid[0], uid[0]), line)
            self._write(event["type"], json.loads(line)["object"], old)

    def _write(self, change, found, old):
        is_leaving = "deletionTimestamp" in found["metadata"]
        kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
        metadata = found["metadata"] = {key: value for key, value in found["metadata"].items() if key in kept}
        namespace = metadata.get("namespace")
        if namespace and namespace not in self._namespaces:
            self._namespaces.add(namespace)
            self.server.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        root = ("/apis/" if "/" in found["apiVersion"] else "/api/") + found["apiVersion"]
        plural = PLURALS.get(found["kind"], found["kind"].lower() + "s")
        path = f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"
        if old not in self.uids:
            written = self.server.call("POST", path, found)
        elif found["kind"] == "Pod":
            return self._change_pod(f"{path}/{metadata['name']}", found, change, is_leaving)
        else:
            metadata["resourceVersion"] = self._versions[old]
            written = self.server.call("PUT", f"{path}/{metadata['name']}", found)
        self.uids[old], self._versions[old] = written["metadata"]["uid"], written["metadata"]["resourceVersion"]
        if change == "DELETED":
            self.server.call("DELETE", f"{path}/{metadata['name']}")

    def _change_pod(self, path, pod, change, is_leaving):
        """Each part of a pod has a request of its own."""
        if change == "DELETED":
            return self.server.request("DELETE", f"{path}?gracePeriodSeconds=0")
        now = self.server.call("GET", path)
        if pod["spec"].get("nodeName") != now["spec"].get("nodeName"):
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": pod["spec"]["nodeName"]}}
            self.server.call("POST", f"{path}/binding", binding)
        elif pod["metadata"].get("annotations") != now["metadata"].get("annotations"):
            self.server.call("PUT", path, now | {"metadata": now["metadata"] | pod["metadata"]})
        now = self.server.call("GET", path)
        self.server.call(
            "PUT", f"{path}/status", now | {"status": pod["status"] | {"qosClass": now["status"]["qosClass"]}}
        )
        if is_leaving and "deletionTimestamp" not in now["metadata"]:
            self.server.call("DELETE", path)
