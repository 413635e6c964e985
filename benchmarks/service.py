"""Measures the service against a real API server: how soon a write is explained, and whether it keeps up."""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import urllib3
from processes import count

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.apiserver import ApiServer, Player
from support.cluster import Cluster
from support.service import Service

WRITERS, ROUNDS_EACH, TIMED = 4, 200, 100
READERS = 1, 20
QUESTIONS = (
    *(f"/api/v1/namespaces/calm/workloads/victim-{number}/explanation" for number in range(6)),
    "/api/v1/namespaces/calm/workloads",
    "/api/v1/namespaces/calm/overview",
    "/api/v1/stats",
    "/namespaces/calm",
)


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


def flood(server, team, rounds):
    queue, parts = preemptions(team, rounds)
    lines = queue + [line for part in parts for lines in part for line in lines]
    Player(server).play(lines)
    return len(lines) + sum('"DELETED"' in line for line in lines)


def read(url, token, path, done):
    web, answers = urllib3.PoolManager(retries=False), []
    while not done.is_set():
        start = time.perf_counter()
        status = web.request("GET", url + path, headers={"Authorization": f"Bearer {token}"}).status
        answers.append((status, time.perf_counter() - start))
    return answers


def read_at_once(url, token, readers, done, results):
    """Each asks again as soon as it has its answer. They have a process of their own, so as not to slow the writers."""
    with ThreadPoolExecutor(readers) as pool:
        of_each = pool.map(lambda path: read(url, token, path, done), islice(cycle(QUESTIONS), readers))
        results.put([answer for answers in of_each for answer in answers])


def describe(values):
    return f"median {median(values) * 1000:.0f} ms, 95% under {quantiles(values, n=20)[-1] * 1000:.0f} ms"


def cpu_seconds(service):
    user, system = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def flood_while_reading(server, service, readers):
    """The database is asked directly how far the recording is, since a request would have to wait for its turn."""
    processes = multiprocessing.get_context("fork")
    done, results = processes.Event(), processes.Queue()
    reading = processes.Process(target=read_at_once, args=[service.url, server.token, readers, done, results])
    expected = count(service.db, "model_evictions") + WRITERS * ROUNDS_EACH
    reading.start()
    try:
        start, cpu_before = time.perf_counter(), cpu_seconds(service)
        with ThreadPoolExecutor(WRITERS) as pool:
            teams = [f"team-{readers}-{number}" for number in range(WRITERS)]
            writes = sum(pool.map(flood, [server] * WRITERS, teams, [ROUNDS_EACH] * WRITERS))
        written = time.perf_counter() - start
        while count(service.db, "model_evictions") < expected:
            time.sleep(0.02)
        recorded, cpu = time.perf_counter() - start, cpu_seconds(service) - cpu_before
    finally:
        done.set()
    statuses, waits = zip(*results.get(), strict=True)
    reading.join()
    print(f"with {readers} reading at once")
    print(f"  flood               {writes:,} writes at {writes / written:.0f} a second")
    print(f"  all recorded        {recorded - written:.2f} s after the last write")
    print(f"                      {recorded / written:.2f} times the time that writing took (target: 1)")
    print(f"  the service took    {cpu:.1f} s of CPU time in {recorded:.1f} s")
    print(f"  readers meanwhile   {len(waits):,} answers, {sum(s != 200 for s in statuses)} errors, {describe(waits)}")


def measure(folder):
    with tempfile.TemporaryDirectory(dir=folder) as name, ApiServer(Path(name)) as server:
        server.install()
        flags = "--kubeconfig", server.deploy(), "--scheduler-version", "v0.19.2"
        with Service(Path(name) / "live.db", *flags) as service, ThreadPoolExecutor(WRITERS) as pool:
            service.ready()
            calm = list(latencies(server, service, "calm", TIMED))
            print(f"write to explanation  {describe(calm)} (target: 1,000 ms)")
            for readers in READERS:
                flood_while_reading(server, service, readers)
            floods = [pool.submit(flood, server, f"team-{number}", ROUNDS_EACH // 4) for number in range(WRITERS)]
            busy = []
            for seconds in latencies(server, service, "busy", TIMED):
                busy.append(seconds)
                if busy[1:] and all(each.done() for each in floods):
                    break
            print(f"write to explanation during a flood  {describe(busy)}")
