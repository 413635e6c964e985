"""A watch stream of a cluster under topology-aware scheduling, with a preemption for a place and a wait for one.

    python benchmarks/nodes.py NODES [SIZES.csv.gz] > watch.jsonl

The file, if given, has the columns `cpu_milli`, `memory_mib` and `gpu`, as Alibaba's GPU trace of 2023 does. There are
about 16.5 pods to a node: daemons, services, and the pods of two workloads. One of those two may be preempted, and that
never frees a rack. So the search for victims goes through half of all workloads, and then puts them back.
"""

import csv
import gzip
import json
import sys
from itertools import count, cycle, islice

from generator import START, manifest, stamp

GPU, HOSTNAME = "nvidia.com/gpu", "kubernetes.io/hostname"
BLOCK, RACK = "example.com/block", "example.com/rack"
NAMESPACE, VICTIM, WAITER = "team", "victim", "waiter"
_USUAL_SIZES = (96_000, 786_432, 8), (64_000, 262_144, 2), (96_000, 393_216, 8), (104_000, 524_288, 4)
_LARGE = 96_000, 786_432, 8
_PODS_PER_NODE, _DAEMONS, _RACK_SIZE, _BLOCK_SIZE = 20_000 / 1_213, 6, 8, 64


class _Writer:
    def __init__(self):
        self.versions, self.pods, self.now = count(1), 0, START

    def write(self, written, change="ADDED"):
        written["metadata"]["resourceVersion"] = str(next(self.versions))
        print(json.dumps({"type": change, "object": written}, separators=(",", ":")))

    def condition(self, kind, status=True, reason=None, message=""):
        written = {"type": kind, "status": str(status), "reason": reason or kind, "message": message}
        return written | {"lastTransitionTime": stamp(self.now)}

    def queues(self):
        quotas = [{"name": name, "nominalQuota": "1M"} for name in ("cpu", GPU)]
        groups = [{"coveredResources": ["cpu", GPU], "flavors": [{"name": "gpus", "resources": quotas}]}]
        policy = {"withinClusterQueue": "LowerPriority"}
        self.write(manifest("Topology", "fabric", levels=[{"nodeLabel": level} for level in (BLOCK, RACK, HOSTNAME)]))
        self.write(manifest("ResourceFlavor", "gpus", nodeLabels={"pool": "gpus"}, topologyName="fabric"))
        self.write(manifest("ClusterQueue", "all", namespaceSelector={}, resourceGroups=groups, preemption=policy))
        self.write(manifest("LocalQueue", "main", NAMESPACE, clusterQueue="all"))

    def node(self, number, cpu, memory, gpus):
        name, node = f"node-{number}", manifest("Node", f"node-{number}") | {"apiVersion": "v1"}
        places = {BLOCK: f"b{number // _BLOCK_SIZE}", RACK: f"r{number // _RACK_SIZE}", HOSTNAME: name}
        node["metadata"]["labels"] = {"pool": "gpus"} | places
        allocatable = {"cpu": f"{cpu}m", "memory": f"{memory}Mi", GPU: str(gpus), "pods": "110"}
        self.write(node | {"status": {"allocatable": allocatable, "conditions": [self.condition("Ready")]}})
        return name

    def pod(self, node, owner_kind, owner, requests, annotations=None):
        self.pods += 1
        pod = manifest("Pod", f"{owner}-{self.pods}", nodeName=node, containers=[_container(requests)])
        owners = [{"kind": owner_kind, "name": owner, "uid": f"job-{owner}", "controller": True}]
        pod["metadata"] |= {"namespace": NAMESPACE, "ownerReferences": owners, "annotations": annotations or {}}
        self.write(pod | {"apiVersion": "v1", "status": {"phase": "Running"}})

    def submit(self, name, priority, pods, gpus):
        template = {"spec": {"containers": [_container({"cpu": "1", GPU: str(gpus)})]}}
        pod_sets = [{"name": "main", "count": pods, "template": template, "topologyRequest": {"required": RACK}}]
        workload = manifest("Workload", name, queueName="main", priority=priority, podSets=pod_sets)
        workload["metadata"] |= {"namespace": NAMESPACE, "creationTimestamp": stamp(self.now)}
        self.write(workload)
        return workload

    def admit(self, workload, nodes):
        (pod_set,), name = workload["spec"]["podSets"], workload["metadata"]["name"]
        requests, pods = pod_set["template"]["spec"]["containers"][0]["resources"]["requests"], pod_set["count"]
        places = {"domainCount": len(nodes), "podCounts": {"universal": pods // len(nodes)}}
        places["valuesPerLevel"] = [{"individual": {"roots": nodes}}]
        given = {"name": "main", "count": pods, "flavors": dict.fromkeys(requests, "gpus")}
        given["resourceUsage"] = {resource: str(int(amount) * pods) for resource, amount in requests.items()}
        given["topologyAssignment"] = {"levels": [HOSTNAME], "slices": [places]}
        admission = {"clusterQueue": "all", "podSetAssignments": [given]}
        conditions = [self.condition("QuotaReserved"), self.condition("Admitted")]
        self.write(workload | {"status": {"admission": admission, "conditions": conditions}}, "MODIFIED")
        marks = {"kueue.x-k8s.io/workload": name, "kueue.x-k8s.io/podset-required-topology": RACK}
        for node in islice(cycle(nodes), pods):
            self.pod(node, "Job", name, requests, marks)
        return {"admission": admission, "conditions": conditions}

    def refuse(self, workload, fitting, more=""):
        pods = workload["spec"]["podSets"][0]["count"]
        room = f"allows to fit only {fitting} out" if fitting else "doesn't allow to fit any"
        message = f'topology "fabric" {room} of {pods} pod(s){more}'
        refusal = self.condition(
            "QuotaReserved", False, "Pending", f"couldn't assign flavors to pod set main: {message}"
        )
        self.write(workload | {"status": {"conditions": [refusal]}}, "MODIFIED")

    def preempt(self, victim, status, preemptor):
        message = f"Preempted to accommodate a workload (UID: {preemptor['metadata']['uid']}, JobUID: UNKNOWN) due to "
        message += "prioritization in the ClusterQueue; preemptor path: /all; preemptee path: /all"
        marks = [
            self.condition("Evicted", True, "Preempted", message),
            self.condition("Preempted", True, "InClusterQueue", message),
        ]
        self.write(victim | {"status": status | {"conditions": status["conditions"] + marks}}, "MODIFIED")
        self.refuse(preemptor, 1, ". Pending the preemption of 1 workload(s)")
        self.now += 1
        released = self.condition("QuotaReserved", False, "Pending", message)
        self.write(victim | {"status": {"conditions": [released, *marks]}}, "MODIFIED")


def _container(requests):
    return {"name": "main", "resources": {"requests": requests}}


def _sizes(path):
    with gzip.open(path, "rt") as file:
        return [(int(row["cpu_milli"]), int(row["memory_mib"]), int(row["gpu"])) for row in csv.DictReader(file)]


def watch(node_count, sizes=_USUAL_SIZES):
    """Three nodes are large and start empty: two in the first rack, and the last node."""
    writer = _Writer()
    writer.queues()
    empty = {0, 1, node_count - 1}
    for number, size in enumerate(islice(cycle(sizes), node_count)):
        *_, gpus = size = _LARGE if number in empty else size
        node = writer.node(number, *size)
        for daemon in range(_DAEMONS):
            writer.pod(node, "DaemonSet", f"daemon-{daemon}", {"cpu": f"{50 + 10 * daemon}m", "memory": "128Mi"})
        if number not in empty:
            writer.admit(writer.submit(f"urgent-{number}", 900, 1, 1), [node])
            if gpus > 2:
                writer.admit(writer.submit(f"batch-{number}", 100, gpus - 2, 1), [node])
        while writer.pods < _PODS_PER_NODE * (number + 1):
            writer.pod(node, "ReplicaSet", "service", {"cpu": f"{100 + writer.pods % 7 * 50}m", "memory": "256Mi"})
    writer.now += 60
    victim = writer.submit(VICTIM, 400, 1, 5)
    status = writer.admit(victim, ["node-0"])
    writer.now += 60
    preemptor = writer.submit("preemptor", 800, 2, 8)
    writer.preempt(victim, status, preemptor)
    writer.admit(preemptor, ["node-0", "node-1"])
    writer.admit(victim, [f"node-{node_count - 1}"])
    writer.now += 60
    writer.refuse(writer.submit(WAITER, 500, 2, 8), 0)


if __name__ == "__main__":
    watch(int(sys.argv[1]), *map(_sizes, sys.argv[2:]))
