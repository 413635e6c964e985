"""Measures the service against a real API server: how soon a write is explained, and whether it keeps up."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from threading import Event

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.apiserver import ApiServer, Player
from support.cluster import Cluster
from support.service import Service

WRITERS, ROUNDS_EACH, TIMED = 4, 300, 100


def preemptions(team, rounds):
    """The lines of a queue, and for each round those before a preemption, the preemption, and those after."""
    cluster, parts = Cluster(), []

    def since_last():
        lines, cluster.lines = cluster.lines, []
        return lines

    since_last()
    cluster.team(team, cohort=None, withinClusterQueue="LowerPriority")
    queue = since_last()
    for number in range(rounds):
        victim, rush = f"victim-{number}", f"rush-{number}"
        cluster.run(victim, team)
        cluster.submit(rush, team, priority=9)
        before = since_last()
        cluster.preempt(victim, rush, "InClusterQueue")
        preempted = since_last()
        cluster.delete(victim)
        cluster.admit(rush)
        cluster.delete(rush)
        cluster.wait(60)
        parts.append((before, preempted, since_last()))
    return queue, parts


def seconds_until_explained(service, token, team, job):
    start, path = time.perf_counter(), f"/api/v1/namespaces/{team}/workloads/{job}/explanation"
    while not service.get(path, token).json().get("evictions"):
        time.sleep(0.01)
    return time.perf_counter() - start


def latencies(server, service, team, rounds):
    player, (queue, parts) = Player(server), preemptions(team, rounds)
    player.play(queue)
    for number, (before, preempted, after) in enumerate(parts):
        player.play(before + preempted)
        yield seconds_until_explained(service, server.token, team, f"victim-{number}")
        player.play(after)


def flood(server, team):
    queue, parts = preemptions(team, ROUNDS_EACH)
    lines = queue + [line for part in parts for lines in part for line in lines]
    Player(server).play(lines)
    return len(lines) + sum('"DELETED"' in line for line in lines)


def read(service, token, done):
    while not done.is_set():
        start = time.perf_counter()
        status = service.get("/api/v1/namespaces/calm/workloads/victim-0/explanation", token).status
        yield status, time.perf_counter() - start


def describe(values):
    return f"median {median(values) * 1000:.0f} ms, 95% under {quantiles(values, n=20)[-1] * 1000:.0f} ms"


def measure(folder):
    with tempfile.TemporaryDirectory(dir=folder) as name, ApiServer(Path(name)) as server:
        server.install()
        flags = "--kubeconfig", server.deploy(), "--scheduler-version", "v0.19.2"
        with Service(Path(name) / "live.db", *flags) as service, ThreadPoolExecutor(WRITERS + 2) as pool:
            service.ready()
            calm = list(latencies(server, service, "calm", TIMED))
            done, start = Event(), time.perf_counter()
            reads = pool.submit(list, read(service, server.token, done))
            busy = pool.submit(list, latencies(server, service, "busy", TIMED // 4))
            writes = sum(pool.map(flood, [server] * WRITERS, [f"team-{number}" for number in range(WRITERS)]))
            written = time.perf_counter() - start
            while service.api("evictions?limit=1", server.token)["total"] < TIMED * 5 // 4 + WRITERS * ROUNDS_EACH:
                time.sleep(0.05)
            recorded = time.perf_counter() - start
            done.set()
            statuses, waits = zip(*reads.result(), strict=True)
    print(f"write to explanation  {describe(calm)} (target: 1,000 ms)")
    print(f"  during the flood    {describe(busy.result())}")
    print(f"flood                 {writes:,} writes at {writes / written:.0f} a second")
    print(f"all recorded after    {recorded / written:.2f} times the time that writing took")
    print(f"readers meanwhile     {len(waits):,} answers, {sum(s != 200 for s in statuses)} errors, {describe(waits)}")
