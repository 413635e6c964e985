"""Histories in which one thing is very large. Each has a job called `subject` in the namespace `ours`.

python benchmarks/shaped.py SHAPE SIZE > watch.jsonl
"""

import json
import sys
import uuid

from generator import Size, Writer, manifest, queue_objects

RUNNING = 8  # jobs in a queue that others wait for


class Cluster(Writer):
    """A step takes a second, however many jobs it is for."""

    def __init__(self):
        super().__init__({}, {})
        self.written = []

    def add_queues(self, cohort_by_queue, nominal, **spec):
        self.queues |= cohort_by_queue
        documents = list(queue_objects(cohort_by_queue, nominal, borrowing_limit=nominal))
        for document in documents:
            document["spec"] |= spec if document["kind"] == "ClusterQueue" else {}
        self.written += self.create(documents)

    def add_cohort(self, name, parent):
        self.written += self.create([manifest("Cohort", name, **({"parentName": parent} if parent else {}))])

    def step(self, action, uids, *details):
        self.now += 1
        for uid in uids:
            self.written += action(uid, *details)

    def job(self, then, name=None, queue="ours", cpus=1, priority=0):
        uid = str(uuid.UUID(int=len(self.jobs), version=4))
        self.jobs[uid] = name or f"other-{len(self.jobs)}", queue, Size("", 0, cpus, 0, priority), self.now
        self.step(self.submit, [uid])
        self.step(then, [uid])
        return uid

    def evict(self, victims, preemptor, reason):
        self.step(self.preempt, victims, preemptor, reason)
        self.step(self.release, victims)


def waiting(cluster, size, **spec):
    """So many jobs wait in one full queue."""
    cluster.add_queues({"ours": "all"}, RUNNING, **spec)
    running = [cluster.job(cluster.admit) for _ in range(RUNNING)]
    return [*running, *(cluster.job(cluster.wait) for _ in range(size)), cluster.job(cluster.wait, "subject")]


def strict(cluster, size):
    waiting(cluster, size, queueingStrategy="StrictFIFO")


def backlog(cluster, size):
    """They wait, and then run one after another."""
    jobs = waiting(cluster, size)
    for finished, following in zip(jobs, jobs[RUNNING:], strict=False):
        cluster.step(cluster.finish, [finished])
        cluster.step(cluster.admit, [following])


def queues(cluster, size):
    """So many jobs are spread over one cohort, with as many waiting as running in each queue."""
    names = ["ours", *(f"team-{number}" for number in range(1, size // (2 * RUNNING)))]
    cluster.add_queues(dict.fromkeys(names, "all"), RUNNING)
    for then in (cluster.admit, cluster.wait):
        for name in names * RUNNING:
            cluster.job(then, queue=name)
    cluster.job(cluster.wait, "subject")


def evicted(cluster, size):
    """One job is preempted so many times, by a new job each time."""
    cluster.add_queues({"ours": "all"}, 1)
    subject = cluster.job(cluster.admit, "subject")
    for _ in range(size):
        urgent = cluster.job(cluster.wait, priority=1)
        cluster.evict([subject], urgent, "InClusterQueue")
        for action in (cluster.admit, cluster.finish, cluster.delete):
            cluster.step(action, [urgent])
        cluster.step(cluster.admit, [subject])


def loop(cluster, size):
    """One job is preempted so many times by the same job, which never starts."""
    cluster.add_queues({"ours": "all"}, 1)
    subject, urgent = cluster.job(cluster.admit, "subject"), cluster.job(cluster.wait, priority=1)
    for _ in range(size):
        cluster.evict([subject], urgent, "InClusterQueue")
        cluster.step(cluster.admit, [subject])


def wide(cluster, size):
    """One decision takes back the quota of so many borrowers."""
    cluster.add_queues({"ours": "all", "theirs": "all"}, size)
    jobs = [*(cluster.job(cluster.admit) for _ in range(2 * size - 1)), cluster.job(cluster.admit, "subject")]
    lender = cluster.job(cluster.wait, queue="theirs", cpus=size)
    cluster.evict(jobs[size:], lender, "InCohortReclamation")
    cluster.step(cluster.admit, [lender])


def serial(cluster, size):
    """So many jobs hold quota in one queue, and half of them are preempted one after another."""
    cluster.add_queues({"ours": "all"}, size)
    jobs = [*(cluster.job(cluster.admit) for _ in range(size - 1)), cluster.job(cluster.admit, "subject")]
    for victim in reversed(jobs[size // 2 :]):
        cluster.evict([victim], urgent := cluster.job(cluster.wait, priority=1), "InClusterQueue")
        cluster.step(cluster.admit, [urgent])


def growing(cluster, size):
    """So many queues are made one after another, and each runs a job."""
    for number in range(size):
        name = f"team-{number}" if number else "ours"
        cluster.add_queues({name: "all"}, 1)
        cluster.job(cluster.admit, None if number else "subject", queue=name)


def deep(cluster, size, top_parent=None):
    """A chain of so many cohorts lies between a borrower and its lender."""
    for level in range(size):
        cluster.add_cohort(f"level-{level}", f"level-{level - 1}" if level else top_parent)
    cluster.add_queues({"ours": f"level-{size - 1}", "theirs": "level-0"}, 1)
    _, subject = cluster.job(cluster.admit), cluster.job(cluster.admit, "subject")
    lender = cluster.job(cluster.wait, queue="theirs")
    cluster.evict([subject], lender, "InCohortReclamation")
    cluster.step(cluster.admit, [lender])
    cluster.step(cluster.wait, [subject])


def cycle(cluster, size):
    deep(cluster, size, top_parent=f"level-{size - 1}")


WATCHED = {
    shape.__name__: shape for shape in (waiting, strict, backlog, evicted, loop, wide, serial, growing, deep, cycle)
}
LISTED = {"waiting-list": waiting, "queues-list": queues}  # Only the last state is written, as `kubectl get` does.


def text(shape, size):
    cluster = Cluster()
    (WATCHED | LISTED)[shape](cluster, size)
    if shape in LISTED:
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(cluster.objects.values())})
    return "\n".join(cluster.written)


if __name__ == "__main__":
    print(text(sys.argv[1], int(sys.argv[2])))
