"""Writes the watch of a small, made-up cluster. Times are seconds after midnight on 2026-03-01."""

import copy
import json
from datetime import UTC, datetime, timedelta

from queuewhy.projector import ingest

API = "kueue.x-k8s.io/v1beta2"
GPU = "nvidia.com/gpu"
HOUR = 3600


def at(seconds):
    return f"{datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def manifest(kind, name, namespace=None, **spec):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec}


def queue_manifest(name, gpus=4, cohort="pool", flavor="h100", limits=None, **preemption):
    flavors = [{"name": flavor, "resources": [{"name": GPU, "nominalQuota": str(gpus), **(limits or {})}]}]
    groups = [{"coveredResources": [GPU], "flavors": flavors}]
    parent = {"cohortName": cohort} if cohort else {}
    return manifest("ClusterQueue", name, namespaceSelector={}, resourceGroups=groups, preemption=preemption, **parent)


class Cluster:
    def __init__(self):
        self.lines, self.objects, self.now, self.version = [], {}, 0, 0
        self.add(manifest("ResourceFlavor", "h100"))

    def ingest(self, db, **scheduler):
        db.with_suffix(".jsonl").write_text("\n".join(self.lines))
        assert ingest(db, db.with_suffix(".jsonl"), **scheduler).problems == []
        return db

    def dump(self, *kinds, without=()):
        """As `kubectl get -o json` would print the present objects."""
        latest = {event["object"]["metadata"]["uid"]: event for event in map(json.loads, self.lines)}
        found = [event["object"] for event in latest.values() if event["type"] != "DELETED"]
        items = [each for each in found if each["kind"] in (kinds or [each["kind"]])]
        items = [each for each in items if each["metadata"]["name"] not in without]
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=1)

    def report(self, team, gpus):
        """Writes a ClusterQueue's status."""
        used = [{"name": "h100", "resources": [{"name": GPU, "total": str(gpus)}]}]
        self.objects[team]["status"] = {
            "conditions": [{"type": "Active", "status": "True"}],
            "flavorsReservation": used,
        }
        self.write(self.objects[team])

    def wait(self, seconds):
        self.now += seconds

    def add(self, found):
        uid = f"{found['kind']}-{found['metadata']['name']}-{self.version}".lower()
        found["metadata"] |= {"uid": uid, "creationTimestamp": at(self.now)}
        self.objects[found["metadata"]["name"]] = found
        self.write(found, "ADDED")

    def write(self, found, change="MODIFIED"):
        self.version += 1
        found["metadata"]["resourceVersion"] = str(self.version)
        self.lines.append(json.dumps({"type": change, "object": found}))

    def team(self, name, **queue):
        """A namespace with a ClusterQueue of the same name."""
        self.add(queue_manifest(name, **queue))
        self.add(manifest("LocalQueue", "main", name, clusterQueue=name))

    def submit(self, job, team, gpus=4, priority=0, kind="Job"):
        containers = [{"name": "main", "resources": {"requests": {GPU: str(gpus)}}}]
        pod_sets = [{"name": "main", "count": 1, "template": {"spec": {"containers": containers}}}]
        found = manifest("Workload", f"wl-{job}", team, queueName="main", priority=priority, podSets=pod_sets)
        if kind:
            found["metadata"]["ownerReferences"] = [
                {"apiVersion": "batch/v1", "kind": kind, "name": job, "uid": f"{job}-uid", "controller": True}
            ]
        self.add(found)
        found["status"] = {"conditions": []}

    def admit(self, job):
        found = self.workload(job)
        usage = copy.copy(found["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["resources"]["requests"])
        assignment = {"name": "main", "count": 1, "flavors": {GPU: "h100"}, "resourceUsage": usage}
        queue = found["metadata"]["namespace"]
        found["status"]["admission"] = {"clusterQueue": queue, "podSetAssignments": [assignment]}
        over = [each for each in found["status"]["conditions"] if each["type"] in ("Evicted", "Preempted")]
        for each in over:
            self.set(job, each["type"], False, "QuotaReserved", "Previously: " + each["message"])
        self.set(job, "QuotaReserved", True, "QuotaReserved")
        self.set(job, "Admitted", True, "Admitted")
        self.write(found)

    def run(self, job, team, **size):
        self.submit(job, team, **size)
        self.admit(job)

    def evict(self, job, reason, message=""):
        self.set(job, "Evicted", True, reason, message)
        self.write(self.workload(job))

    def preempt(self, job, by, reason, message=None):
        uid = self.workload(by)["metadata"]["uid"]
        message = (message or "Preempted to accommodate a workload (UID: {uid}) due to something").format(uid=uid)
        if reason:
            self.set(job, "Preempted", True, reason, message)
        self.evict(job, "Preempted", message)

    def release(self, job):
        del self.workload(job)["status"]["admission"]
        self.set(job, "QuotaReserved", False, "Pending")
        self.set(job, "Admitted", False, "NoReservation")
        self.write(self.workload(job))

    def finish(self, job, reason="Succeeded"):
        self.set(job, "Finished", True, reason)
        self.write(self.workload(job))

    def delete(self, job):
        self.write(self.workload(job), "DELETED")

    def workload(self, job):
        return self.objects[f"wl-{job}"]

    def set(self, job, kind, status, reason, message=""):
        conditions = self.workload(job)["status"]["conditions"]
        conditions[:] = [each for each in conditions if each["type"] != kind]
        written = {"type": kind, "status": str(status), "reason": reason, "message": message}
        conditions.append(written | {"lastTransitionTime": at(self.now)})


def reclaimed(reason="InCohortReclamation", message=None, victim="llama", **how):
    """After 30 hours on 8 GPUs, half of them borrowed, `victim` is preempted for `owner`."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Any")
    cluster.run(victim, "team-a", gpus=8, priority=500, **how)
    cluster.wait(30 * HOUR)
    cluster.submit("owner", "team-b", priority=7)
    cluster.preempt(victim, "owner", reason, message)
    cluster.release(victim)
    cluster.admit("owner")
    return cluster
