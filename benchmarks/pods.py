"""Measures a cluster of 1,213 nodes and 20,000 pods: the service's memory, what idle updates store, and `why`.

The nodes are made up. QUEUEWHY_BENCHMARK_NODES may name a trace's instead: a .csv.gz with the columns `sn`,
`cpu_milli`, `memory_mib` and `gpu`.
"""

import csv
import gzip
import json
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from processes import count, in_turns, ingested, ratio, rows

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.apiserver import ApiServer, Player
from support.cluster import GPU, at
from support.jobs import add_member, one_team
from support.pods import Kubernetes, condition
from support.processes import eventually
from support.service import Service

NODES, PODS, FEW_NODES = 1213, 20_000, 24
PODS_OF_A_JOB, WRITERS, IDLE_UPDATES = 16, 4, 500
ENVIRONMENT = [{"name": f"SETTING_{number}", "value": "x" * 60} for number in range(40)]  # Real pods have about 5 kB.


def node_shapes():
    if trace := os.environ.get("QUEUEWHY_BENCHMARK_NODES"):
        with gzip.open(trace, "rt") as file:
            return list(csv.DictReader(file))
    shape = {"cpu_milli": 96_000, "memory_mib": 393_216}
    return [{"sn": f"node-{number}", "gpu": (2, 8)[number % 2], **shape} for number in range(NODES)]


def pod_spec(gpus, **more):
    requests = {"cpu": "1", "memory": "4Gi", GPU: str(gpus)}
    container = {"name": "main", "image": "example.org/work:1", "env": ENVIRONMENT, "resources": {"limits": requests}}
    return {"containers": [container], **more}


def busy_cluster(shapes):
    """Half of the pods are of Kueue's jobs. The job `stuck` is admitted, and no node has room for its pod."""
    cluster = one_team(gpus=10**6)
    for shape in shapes:
        room = {"cpu": f"{shape['cpu_milli']}m", "memory": f"{shape['memory_mib']}Mi", GPU: str(shape["gpu"])}
        status = {"allocatable": room | {"pods": "110"}, "conditions": [condition("Ready", "True", 0)]}
        metadata = {"name": shape["sn"], "labels": {f"example.org/label-{n}": shape["sn"] for n in range(20)}}
        cluster.add({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {}, "status": status})
    for number in range(PODS * len(shapes) // NODES):
        group, place = divmod(number, PODS_OF_A_JOB)
        kind, owner = ("ReplicaSet", "Job")[group % 2], f"group-{group}"
        if kind == "Job" and place == 0:
            cluster.run(owner, "team-a", gpus=1)
        spec = pod_spec(gpus=int(number < len(shapes)), nodeName=shapes[number % len(shapes)]["sn"])
        add_member(cluster, "Pod", f"pod-{number}", spec, owner=(kind, owner))
    cluster.run("stuck", "team-a", gpus=8)
    add_member(cluster, "Pod", "stuck-0", pod_spec(gpus=8), owner=("Job", "stuck"))
    said = f"0/{len(shapes)} nodes are available: {len(shapes)} Insufficient {GPU}."
    Kubernetes(cluster).condition("stuck-0", "PodScheduled", "False", "Unschedulable", said)
    return cluster.lines


def measure_why(folder, shapes):
    commands = []
    for size in (len(shapes), FEW_NODES):
        (watch := folder / f"{size}-nodes.jsonl").write_text("\n".join(busy_cluster(shapes[:size])))
        ingested(watch, db := folder / f"{size}-nodes.db")
        commands.append(("queuewhy", "why", "stuck", "-n", "team-a", "--db", db))
    ratio(f"why a pod has no node, {len(shapes):,} nodes over {FEW_NODES}", *in_turns(7, *commands), "s", "at most 2")


def fill(server, lines):
    pods = [line for line in lines if '"kind": "Pod"' in line and '"ADDED"' in line]
    Player(server).play(line for line in lines if '"kind": "Pod"' not in line)

    def create(line):
        pod = json.loads(line)["object"]
        owners = [{"apiVersion": "v1", **owner} for owner in pod["metadata"]["ownerReferences"]]
        metadata = {"name": pod["metadata"]["name"], "ownerReferences": owners}
        server.call("POST", "/api/v1/namespaces/team-a/pods", {"metadata": metadata, "spec": pod["spec"]})

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(create, pods))


def update_idly(server, shapes):
    """Heartbeats of nodes, and annotations on pods."""
    for number in range(IDLE_UPDATES):
        node = server.call("GET", path := f"/api/v1/nodes/{shapes[number]['sn']}")
        node["status"]["conditions"][0]["lastHeartbeatTime"] = at(number)
        server.call("PUT", f"{path}/status", node)
        pod = server.call("GET", path := f"/api/v1/namespaces/team-a/pods/pod-{number}")
        pod["metadata"]["annotations"] = {"example.org/progress": str(number)}
        written = server.call("PUT", path, pod)
    return int(written["metadata"]["resourceVersion"])


def peak_megabytes(service):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]) / 1024


def measure_service(folder, shapes):
    with tempfile.TemporaryDirectory(dir=folder) as name, ApiServer(Path(name)) as server:
        server.install()
        fill(server, busy_cluster(shapes))
        db, start = Path(name) / "live.db", time.perf_counter()

        def position(kind):
            return max(rows(db, f"SELECT resource_version FROM watch_positions WHERE kind = '{kind}'"), default=(0,))[0]

        with Service(db, "--kubeconfig", server.deploy(), "--scheduler-version", "v0.19.2") as service:
            service.ready()
            eventually(lambda: position("pods") and position("nodes"), 600)
            listed, events = time.perf_counter() - start, count(db, "events")
            last_version = update_idly(server, shapes)
            eventually(lambda: position("pods") >= last_version)
            for job in ("stuck", "group-1") * 5:
                service.api(f"namespaces/team-a/workloads/{job}/explanation", server.token)
            assert all(service.get(page, server.token).status == 200 for page in ("/metrics", "/overview"))
            print(f"the first lists            {events:,} events in {listed:.0f} s")
            print(f"{2 * IDLE_UPDATES:,} idle updates stored  {count(db, 'events') - events:,} events (target: 0)")
            print(f"the service's peak memory  {peak_megabytes(service):.0f} MB (target: under 500 MB)")


def measure(folder):
    shapes = node_shapes()
    measure_why(folder, shapes)
    measure_service(folder, shapes)
