"""Makes a Kueue watch stream of a production trace, whose run times have the long tails that generated ones lack.

It takes the pod list of Alibaba's 2023 GPU trace, as gzipped CSV. That has no tenants, so each size of task goes to
one of some queues in a cohort. The replay schedules them, by their CPUs.

    python benchmarks/traced.py HALF LOAD PODS.csv.gz > watch.jsonl
"""

import csv
import gzip
import math
import random
import sys
import uuid

import generator

QUEUES = 4
FIRST_BUSY_SECOND = 115 * 86400


class _Unvaried(random.Random):
    def uniform(self, low, high):
        return (low + high) / 2


class _Writer(generator.Writer):
    def wait(self, uid):
        """The generator makes up Kueue's shortfall. Where that differs from the true one, no forecast is replayed."""
        return ()


def watch(half, load, path):
    """`half` is 1 or 2, or 0 for all six weeks. `load` is the work that arrives, over the quota."""
    with gzip.open(path, "rt") as file:
        tasks = [row for row in csv.DictReader(file) if row["scheduled_time"]]
    tasks = [task for task in tasks if int(task["creation_time"]) >= FIRST_BUSY_SECOND]
    if half:
        tasks = tasks[(half - 1) * len(tasks) // 2 : half * len(tasks) // 2]
    first, last = (int(task["creation_time"]) for task in (tasks[0], tasks[-1]))
    chance, queues = _Unvaried(half), {f"team-{number}": "cohort" for number in range(QUEUES)}
    teams, jobs, work = {}, {}, 0
    for task in tasks:
        created, seconds = int(task["creation_time"]), int(task["deletion_time"]) - int(task["scheduled_time"])
        cpus, priority = math.ceil(int(task["cpu_milli"]) / 1000), 50 if task["qos"] == "BE" else 100
        team = teams.setdefault((task["cpu_milli"], task["memory_mib"]), chance.choice(list(queues)))
        uid = str(uuid.UUID(int=chance.getrandbits(128), version=4))
        size = generator.Size("", 0, cpus, max(1, seconds), priority)
        jobs[uid] = task["name"], team, size, generator.START + 1 + created - first
        work += cpus * min(seconds, last - created)
    setup = list(generator.queue_objects(queues))
    for queue in (document for document in setup if document["kind"] == "ClusterQueue"):
        quota = {"name": "cpu", "nominalQuota": str(round(work / (last - first) / load / QUEUES))}
        queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"] = [quota]
    return _Writer(queues, jobs).lines(setup, generator._schedule(setup, jobs, chance))


if __name__ == "__main__":
    sys.stdout.writelines(f"{line}\n" for line in watch(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3]))
