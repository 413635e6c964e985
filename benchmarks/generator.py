"""A seeded generator of Kueue watch streams, in the shape of Kueue's own performance tests.

Jobs of three sizes arrive at random, and the replay schedules them, so the stream obeys Kueue's rules.

    python benchmarks/generator.py COHORTS QUEUES_EACH WORKLOADS [LOAD] [PACE] [DAYS] [SEED] > watch.jsonl
"""

import io
import json
import random
import sys
import time
import uuid
from collections import Counter
from typing import NamedTuple

from queuewhy.events.facts.configuration import SchedulerConfigured
from queuewhy.events.facts.kueue.queues import KueueOptions
from queuewhy.events.facts.kueue.workloads import PodSet, PriorityChanged
from queuewhy.explain.files import manifests_in
from queuewhy.rules.kueue.replay.script import Delay, Delays, JobSpec, QueuedRun, ReplayJob, Script
from queuewhy.rules.kueue.replay.simulation import replay
from queuewhy.rules.kueue.setup import Setup
from queuewhy.rules.kueue.workloads import PodSetRequest

API, VERSION = "kueue.x-k8s.io/v1beta2", "v0.19.2"
START = 1_767_225_600  # 2026-01-01
# Kueue reacts in about a tenth of a second, and a job drains for about one.
_DELAYS = Delays(reactions=[Delay(START, int(tenth == 0)) for tenth in range(10)] * 5, drains=[Delay(START, 1)] * 50)
NOMINAL, KEPT_SECONDS = 20, 60  # A finished job is deleted after that long.


class Size(NamedTuple):
    name: str
    frequency: float
    cpus: int
    seconds: int
    priority: int


SIZES = Size("small", 0.7, 1, 20, 50), Size("medium", 0.2, 5, 50, 100), Size("large", 0.1, 20, 100, 200)


def watch(cohorts, queues_each, workloads, load=0.9, pace=1, days=1, seed=1):
    """The lines. With a `load` above 1, more work arrives than the quota can hold, and a backlog grows.

    At a `pace` of 20, jobs run for as many seconds as in Kueue's tests. The workloads come in one burst on each day.
    """
    sizes = [size._replace(seconds=size.seconds / pace) for size in SIZES]
    chance = random.Random(seed)
    queues = {f"team-{c}-{q}": f"cohort-{c}" for c in range(cohorts) for q in range(queues_each)}
    rate = load * NOMINAL * len(queues) / sum(size.frequency * size.cpus * size.seconds for size in sizes)
    names, now, jobs = list(queues), START + 1.0, {}
    for number in range(workloads):
        now = max(now, START + 86400 * (number * days // workloads)) + chance.expovariate(rate)
        (size,) = chance.choices(sizes, [size.frequency for size in SIZES])
        uid = str(uuid.UUID(int=chance.getrandbits(128), version=4))
        jobs[uid] = f"{size.name}-{number}", chance.choice(names), size, now
    setup = list(queue_objects(queues))
    return Writer(queues, jobs).lines(setup, _schedule(setup, jobs, chance))


def manifest(kind, name, namespace=None, **spec):
    metadata = {"name": name, "uid": f"{kind}-{namespace or name}".lower(), "creationTimestamp": stamp(START)}
    return {"apiVersion": API, "kind": kind, "metadata": metadata | ({"namespace": namespace} if namespace else {})} | {
        "spec": spec
    }


def queue_objects(queues, nominal=NOMINAL, borrowing_limit=100):
    yield manifest("ResourceFlavor", "standard")
    quota = {"name": "cpu", "nominalQuota": str(nominal), "borrowingLimit": str(borrowing_limit)}
    groups = [{"coveredResources": ["cpu"], "flavors": [{"name": "standard", "resources": [quota]}]}]
    policy = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    for name, cohort in queues.items():
        yield manifest(
            "ClusterQueue", name, cohortName=cohort, namespaceSelector={}, resourceGroups=groups, preemption=policy
        )
        yield manifest("LocalQueue", "main", name, clusterQueue=name)


def _schedule(setup, jobs, chance):
    specs = manifests_in([("", io.BytesIO("\n".join(map(json.dumps, setup)).encode()))])["kueue"]
    terms = {
        size: JobSpec(
            "main",
            PriorityChanged(size.priority),
            (PodSetRequest(PodSet("main", 1, {}), 1, {"cpu": 1000 * size.cpus}),),
            (),
        )
        for size in {size for _, _, size, _ in jobs.values()}
    }

    def job(uid, _, team, size, created):
        run = QueuedRun(uid, team, 0, 1, None, 1 + size.seconds * chance.uniform(0.5, 1.5))
        return ReplayJob(uid, team, int(created), [(created, terms[size])], [run], True)

    setups = [(START, Setup([SchedulerConfigured("kueue", VERSION, KueueOptions()), *specs]))]
    return replay(
        Script(START, 2 * START, setups, [job(uid, *details) for uid, details in jobs.items()], _DELAYS, False)
    )


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Writer:
    def __init__(self, queues, jobs):
        self.queues, self.jobs = queues, jobs
        self.objects, self.used, self.version, self.now = {}, Counter(), 0, START

    def lines(self, setup, outcome):
        submitted = {run.uid: run.queued for run in reversed(outcome.queued_runs)}
        steps = [(time, self.submit, uid) for uid, time in submitted.items()]
        for run in outcome.queued_runs:
            if run.started is None or run.started - run.queued > 1:
                steps.append((run.queued + 0.01, self.wait, run.uid))
            if run.started:
                steps.append((run.started, self.admit, run.uid))
            if run.stopped:
                steps.append((run.ended, self.release, run.uid))
            elif run.ended:
                steps += [(run.ended, self.finish, run.uid), (run.ended + KEPT_SECONDS, self.delete, run.uid)]
        steps += [(preemption.time, self.replayed, preemption) for preemption in outcome.preemptions]
        yield from self.create(setup)
        for self.now, step, subject in sorted(steps, key=lambda step: step[0]):
            yield from step(subject)

    def create(self, documents):
        for document in documents:
            self.objects[document["metadata"]["uid"]] = document
            yield self.write(document, "ADDED")

    def write(self, document, change="MODIFIED"):
        self.version += 1
        document["metadata"]["resourceVersion"] = str(self.version)
        return json.dumps({"type": change, "object": document}, separators=(",", ":"))

    def set(self, uid, kind, status, reason, message=""):
        conditions = self.objects[uid].setdefault("status", {}).setdefault("conditions", [])
        written = {"lastTransitionTime": stamp(self.now), "message": message, "observedGeneration": 1}
        conditions[:] = [condition for condition in conditions if condition["type"] != kind]
        conditions.append(written | {"reason": reason, "status": str(status), "type": kind})

    def report(self, uid, sign):
        _, team, size, _ = self.jobs[uid]
        self.used[team] += sign * size.cpus
        used = [{"name": "standard", "resources": [{"name": "cpu", "total": str(self.used[team])}]}]
        active = {"type": "Active", "status": "True", "reason": "Ready", "lastTransitionTime": stamp(START)}
        queue = self.objects[f"clusterqueue-{team}"]
        queue["status"] = {"conditions": [active], "flavorsReservation": used, "flavorsUsage": used}
        return self.write(queue)

    def submit(self, uid):
        name, team, size, _ = self.jobs[uid]
        container = {"name": "main", "image": "runner:1.4", "resources": {"requests": {"cpu": str(size.cpus)}}}
        pod = {"containers": [container], "dnsPolicy": "ClusterFirst", "restartPolicy": "Never"}
        pod_sets = [{"count": 1, "name": "main", "template": {"metadata": {"labels": {"job": name}}, "spec": pod}}]
        workload = manifest("Workload", f"job-{name}", team, queueName="main", priority=size.priority, podSets=pod_sets)
        owner = {"apiVersion": "batch/v1", "controller": True, "kind": "Job", "name": name, "uid": uid[::-1]}
        workload["metadata"] |= {"uid": uid, "creationTimestamp": stamp(self.now), "ownerReferences": [owner]}
        self.objects[uid] = workload
        yield self.write(workload, "ADDED")

    def wait(self, uid):
        short = f"insufficient unused quota for cpu in flavor standard, {self.jobs[uid][2].cpus} more needed"
        self.set(uid, "QuotaReserved", False, "Pending", f"couldn't assign flavors to pod set main: {short}")
        yield self.write(self.objects[uid])

    def admit(self, uid):
        (_, team, size, _), workload = self.jobs[uid], self.objects[uid]
        for condition in list(workload.get("status", {}).get("conditions", [])):
            if condition["type"] in ("Evicted", "Preempted"):
                self.set(uid, condition["type"], False, "QuotaReserved", f"Previously: {condition['message']}")
        self.set(uid, "QuotaReserved", True, "QuotaReserved", f"Quota reserved in ClusterQueue {team}")
        self.set(uid, "Admitted", True, "Admitted", "The workload is admitted")
        given = {"count": 1, "name": "main", "flavors": {"cpu": "standard"}, "resourceUsage": {"cpu": str(size.cpus)}}
        workload["status"]["admission"] = {"clusterQueue": team, "podSetAssignments": [given]}
        yield from (self.write(workload), self.report(uid, 1))
        self.set(uid, "PodsReady", True, "Started", "All pods reached readiness and the workload is running")
        yield self.write(workload)

    def replayed(self, preemption):
        return self.preempt(preemption.victim.uid, preemption.preemptor_uid, preemption.reason)

    def preempt(self, uid, by, reason):
        paths = [f"/{self.queues[team]}/{team}" for team in (self.jobs[by][1], self.jobs[uid][1])]
        cause = "prioritization in the ClusterQueue" if paths[0] == paths[1] else "reclamation within the cohort"
        message = f"Preempted to accommodate a workload (UID: {by}, JobUID: {by[::-1]}) due to {cause}"
        message += f"; preemptor path: {paths[0]}; preemptee path: {paths[1]}"
        self.set(uid, "Evicted", True, "Preempted", message)
        self.set(uid, "Preempted", True, reason, message)
        yield self.write(self.objects[uid])

    def release(self, uid):
        del self.objects[uid]["status"]["admission"]
        for kind, reason in (
            ("QuotaReserved", "Pending"),
            ("Admitted", "NoReservation"),
            ("PodsReady", "WaitForStart"),
        ):
            self.set(uid, kind, False, reason)
        yield from (self.write(self.objects[uid]), self.report(uid, -1))

    def finish(self, uid):
        self.set(uid, "Finished", True, "Succeeded", "Reached expected number of succeeded pods")
        yield from (self.write(self.objects[uid]), self.report(uid, -1))

    def delete(self, uid):
        yield self.write(self.objects.pop(uid), "DELETED")


if __name__ == "__main__":
    sys.stdout.writelines(f"{line}\n" for line in watch(*map(json.loads, sys.argv[1:])))
