"""Adds pods, Jobs and Workloads of several owners to a made-up cluster."""

from .cluster import GPU, Cluster

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def one_team(gpus=4):
    cluster = Cluster()
    cluster.team("team-a", gpus=gpus, cohort=None, withinClusterQueue="LowerPriority")
    return cluster


def owned_by(kind, name):
    return {"kind": kind, "name": name, "uid": f"{name}-uid", "controller": True}


def add_member(cluster, kind, name, spec, namespace="team-a", owner=None, labels=None):
    """Its UID is the one that `Cluster.submit` gives the job of that name."""
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    member = {"apiVersion": "batch/v1" if kind == "Job" else "v1", "kind": kind, "metadata": metadata, "spec": spec}
    cluster.add(member)
    cluster.lines.pop()
    metadata |= {"uid": f"{name}-uid", "ownerReferences": [owned_by(*owner)] if owner else []}
    cluster.write(member, "ADDED")
    return member


def add_job(cluster, name, suspend=True, pod_class=None, **metadata):
    template = {"spec": {"priorityClassName": pod_class} if pod_class else {}}
    return add_member(cluster, "Job", name, {"suspend": suspend, "template": template}, **metadata)


def add_pod(cluster, name, gated=False, **metadata):
    gates = [{"name": "kueue.x-k8s.io/admission"}] if gated else []
    containers = [{"name": "main", "resources": {"requests": {GPU: "1"}}}]
    return add_member(cluster, "Pod", name, {"containers": containers, "schedulingGates": gates}, **metadata)


def submit_with(cluster, job, /, team="team-a", gpus=4, kind="Job", **metadata):
    """Like `Cluster.submit`, with other metadata from the first write on."""
    cluster.submit(job, team, gpus=gpus, kind=kind)
    workload = cluster.workload(job)
    workload["metadata"] |= metadata
    cluster.lines.pop()
    cluster.write({key: value for key, value in workload.items() if key != "status"}, "ADDED")
    return workload


def submit_group(cluster, name, *owners, gpus=4):
    references = [owned_by(*owner) | {"controller": False} for owner in owners]
    annotations = {"kueue.x-k8s.io/is-group-workload": "true"}
    submit_with(cluster, name, gpus=gpus, name=name, annotations=annotations, ownerReferences=references)
