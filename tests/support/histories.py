"""Generates histories of small clusters, and keeps its own account of what happened in them."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from hypothesis import strategies as st

from support.cluster import Cluster, at
from support.volcano import VolcanoCluster

QUEUES = ["team-a", "team-b"]
_PAUSES = st.sampled_from([0, 0, 1, 60, 5400])  # With no pause, several changes share a timestamp.
_STEPS = st.integers(5, 40)

# What can happen to a workload in each state, and the state that it is then in.
_KUEUE_MOVES = {
    "new": {"submit": "pending"},
    "pending": {"admit": "running"},
    "running": {"preempt": "draining", "time-out": "draining", "finish": "finished", "delete": "deleted"},
    "draining": {"release": "pending"},
    "finished": {"delete": "deleted"},
    "deleted": {},
}


@dataclass
class History:
    cluster: Cluster = field(repr=False)
    evictions: Counter = field(default_factory=Counter)
    reservations: Counter = field(default_factory=Counter)
    use: dict[int, Counter] = field(default_factory=dict)  # of each queue, at the end of each second with a change

    def resource_seconds(self, queue):
        return sum(self.use[start][queue] * (end - start) for start, end in pairwise(self.use))


@st.composite
def kueue_histories(draw):
    cluster = Cluster()
    history = History(cluster)
    for queue in QUEUES:
        cluster.team(queue, gpus=32, withinClusterQueue="LowerPriority", reclaimWithinCohort="Any")
    cluster.submit("urgent", QUEUES[0], priority=100)
    sizes = draw(st.lists(st.tuples(st.sampled_from(QUEUES), st.integers(1, 8)), min_size=2, max_size=4))
    jobs = {f"job-{number}": size for number, size in enumerate(sizes)}
    states = dict.fromkeys(jobs, "new")
    for _ in range(draw(_STEPS)):
        moves = [(job, move) for job, state in states.items() for move in _KUEUE_MOVES[state]]
        if not moves:
            break
        job, move = draw(st.sampled_from(moves))
        queue, gpus = jobs[job]
        # A deletion carries no time, so it is put right after a change that does.
        cluster.wait(0 if move == "delete" else draw(_PAUSES))
        match move:
            case "submit":
                cluster.submit(job, queue, gpus)
            case "admit":
                cluster.admit(job)
                history.reservations[queue, at(cluster.now)] += 1
            case "preempt":
                cluster.preempt(job, "urgent", "InClusterQueue" if queue == QUEUES[0] else "InCohortReclamation")
                history.evictions[job, queue, "Preempted", at(cluster.now)] += 1
            case "time-out":
                cluster.evict(job, "PodsReadyTimeout")
                history.evictions[job, queue, "PodsReadyTimeout", at(cluster.now)] += 1
            case "release":
                cluster.release(job)
            case "finish":
                cluster.finish(job)
            case "delete":
                cluster.delete(job)
        states[job] = _KUEUE_MOVES[states[job]][move]
        use = Counter()
        for name, (queue, gpus) in jobs.items():
            if states[name] in ("running", "draining"):
                use[queue] += gpus
        history.use[cluster.now] = use
    return history


@st.composite
def volcano_histories(draw):
    cluster = VolcanoCluster(cores=400)
    history, use, running = History(cluster), Counter(), {}
    for queue in QUEUES:
        cluster.queue(queue, deserved=200)
        cluster.group(f"{queue}-job", queue, 1, "Running")
    for step in range(draw(_STEPS)):
        cluster.wait(draw(_PAUSES))
        move = draw(st.sampled_from(["bind", "preempt", "reclaim"] if running else ["bind"]))
        if move == "bind":
            pod, queue, cores = f"pod-{step}", draw(st.sampled_from(QUEUES)), draw(st.integers(1, 8))
            cluster.pod(pod, f"{queue}-job", cores)
            running[pod] = queue, cores
            use[queue] += cores
        else:
            pod = draw(st.sampled_from(list(running)))
            queue, cores = running.pop(pod)
            cluster.condition(pod, "Ready", "False", "Evict", f"Pod is evicted, because of {move}")
            cluster.write(cluster.objects[pod], "DELETED")
            history.evictions[pod, queue, move, at(cluster.now)] += 1
            use[queue] -= cores
        history.use[cluster.now] = use.copy()
    return history
