"""Runs the pods of a made-up Job, and stops them as a kubelet or a controller would."""

from .cluster import GPU, at
from .jobs import add_member, one_team

NODE_ROOM = {GPU: "8", "pods": "110"}


def condition(kind, status, time, reason="", message=""):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(time)}


class Kubernetes:
    """Each step returns this, so that the next can follow."""

    def __init__(self, cluster):
        self.cluster = cluster

    def wait(self, seconds):
        self.cluster.wait(seconds)
        return self

    def status(self, name, **status):
        obj = self.cluster.objects[name]
        obj["status"] = obj.get("status", {}) | status
        obj["metadata"]["managedFields"] = [{"time": at(self.cluster.now)}]
        self.cluster.write(obj)
        return self

    def condition(self, name, kind, status="True", reason="", message=""):
        return self.status(name, conditions=[condition(kind, status, self.cluster.now, reason, message)])

    def target(self, pod, reason, status="True"):
        return self.condition(pod, "DisruptionTarget", status, reason)

    def ended(self, container, code, reason="Error", restarts=0):
        state = {"terminated": {"exitCode": code, "reason": reason, "finishedAt": at(self.cluster.now)}}
        return {"name": container, "state": state, "restartCount": restarts}

    def exit(self, pod, code, reason="Error", restarts=0, phase=None, **status):
        phase = phase or ("Failed" if code else "Succeeded")
        return self.status(pod, phase=phase, containerStatuses=[self.ended("main", code, reason, restarts)], **status)

    def kubelet_fails(self, pod, reason, message=""):
        ended = [self.ended("main", 137)]
        return self.status(pod, phase="Failed", reason=reason, message=message, containerStatuses=ended)

    def terminate(self, pod):
        self.cluster.objects[pod]["metadata"]["deletionTimestamp"] = at(self.cluster.now)
        return self.status(pod)

    def delete(self, pod, code=143):
        return self.terminate(pod).wait(2).exit(pod, code).remove(pod)

    def remove(self, name):
        self.cluster.write(self.cluster.objects[name], "DELETED")
        return self

    def taint(self, node, key):
        self.cluster.objects[node]["spec"]["taints"] = [{"key": key, "effect": "NoExecute"}]
        return self.status(node)


class Training(Kubernetes):
    """The job `llama` of `team-a`. Its pods `w-0` and `w-1` have run for an hour, on a GPU of `n-0` and of `n-1`."""

    def __init__(self, kind="Job", **job_spec):
        super().__init__(cluster := one_team())
        self.kind = kind
        for name in ("n-0", "n-1"):
            status = {"allocatable": NODE_ROOM, "conditions": [condition("Ready", "True", 0)]}
            cluster.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {}, "status": status})
        if kind == "Job":
            add_member(cluster, "Job", "llama", {"backoffLimit": 6, **job_spec})
        cluster.run("llama", "team-a", gpus=2, kind=kind)
        self.start("w-0", "n-0").start("w-1", "n-1").wait(3600)

    def create(self, pod, gpus=1):
        containers = [{"name": "main", "resources": {"limits": {GPU: str(gpus)}}}]
        add_member(self.cluster, "Pod", pod, {"containers": containers}, owner=(self.kind, "llama"))
        return self

    def start(self, pod, node):
        self.create(pod).cluster.objects[pod]["spec"]["nodeName"] = node
        running = [{"name": "main", "state": {"running": {"startedAt": at(self.cluster.now)}}}]
        return self.status(pod, phase="Running", containerStatuses=running)

    def workload(self, step, *arguments):
        getattr(self.cluster, step)("llama", *arguments)
        return self

    def event(self, pod, reason, message, namespace="team-a"):
        subject = {"kind": "Pod", "namespace": "team-a", "name": pod, "uid": f"{pod}-uid"}
        metadata = {"name": f"{pod}.{reason}", "namespace": namespace}
        said = {"involvedObject": subject, "reason": reason, "message": message}
        self.cluster.add({"apiVersion": "v1", "kind": "Event", "metadata": metadata, **said})
        return self
