"""Writes the watch of a small, made-up Volcano cluster. Amounts are cores."""

from support.cluster import Cluster, at

API = "scheduling.volcano.sh/v1beta1"
STOCK = """
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: gang}]
- plugins: [{name: overcommit}, {name: proportion}]
"""
TREE = """
actions: enqueue, allocate, reclaim
tiers:
- plugins: [{name: gang}]
- plugins: [{name: capacity, enableHierarchy: true}]
"""


def queue_manifest(name, guarantee=None, deserved=None, capability=None, **spec):
    spec |= {key: {"cpu": str(n)} for key, n in (("deserved", deserved), ("capability", capability)) if n}
    spec |= {"guarantee": {"resource": {"cpu": str(guarantee)}}} if guarantee else {}
    return {"apiVersion": API, "kind": "Queue", "metadata": {"name": name}, "spec": spec}


class VolcanoCluster(Cluster):
    def __init__(self, cores=100):
        self.lines, self.objects, self.now, self.version = [], {}, 0, 0
        status = {"allocatable": {"cpu": str(cores), "pods": "110"}}
        self.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}, "spec": {}, "status": status})

    def record(self, db, config):
        db.with_name("config.yaml").write_text(config)
        return self.ingest(db, scheduler_config=db.with_name("config.yaml"))

    def queue(self, name, **spec):
        self.add(queue_manifest(name, **spec))

    def group(self, name, queue, cores, phase="Pending", members=1):
        spec = {"queue": queue, "minMember": members, "minResources": {"cpu": str(cores)}}
        found = {"apiVersion": API, "kind": "PodGroup", "metadata": {"name": name, "namespace": "lab"}, "spec": spec}
        self.add(found)
        found["status"] = {"phase": phase}
        self.write(found)

    def pod(self, name, group, cores, bound=True):
        metadata = {"name": name, "namespace": "lab", "annotations": {"scheduling.k8s.io/group-name": group}}
        spec = {
            "schedulerName": "volcano",
            "containers": [{"name": "main", "resources": {"requests": {"cpu": str(cores)}}}],
        }
        self.add(found := {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        if bound:
            spec["nodeName"] = "node"
            self.condition(name, "PodScheduled", "True")
        return found

    def running(self, name, queue, cores):
        self.group(name, queue, cores, "Running")
        self.pod(f"{name}-0", name, cores)

    def condition(self, pod, kind, status, reason="", message=""):
        said = {
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": at(self.now),
        }
        self.objects[pod].setdefault("status", {}).setdefault("conditions", []).append(said)
        self.write(self.objects[pod])
