"""Plays Kueue's part without pause, and notes each write that the API server acknowledges."""

import time
from datetime import datetime
from itertools import count
from threading import Event, Lock

from support.apiserver import Player
from support.cluster import API, Cluster, at

from .ledger import Write

PATH = f"/apis/{API}/namespaces/team-a/workloads"
WRITES_PER_SECOND = 10
MIDNIGHT = datetime.fromisoformat(at(0)).timestamp()  # where the made-up cluster's clock begins


class Driver:
    def __init__(self, server, chance):
        self.writes = []
        self.turn = Lock()  # Whoever holds it knows that no write is under way, so none has an unknown outcome.
        self.done = Event()
        self._server, self._chance, self._cluster, self._stored = server, chance, Cluster(), {}
        self._cluster.team("team-a", gpus=8, withinClusterQueue="LowerPriority")
        Player(server).play(self._cluster.lines)
        self._version = self._latest_version()

    def run(self):
        lingering = []
        for number in count():
            if self.done.is_set():
                return
            low, high = f"low-{number}", f"high-{number}"
            self._submit(low, priority=0)
            self._admit(low)
            for round_number in range(self._chance.choice((0, 1, 1, 3))):
                self._submit(urgent := f"{high}-{round_number}", priority=9)
                self._change("workload.preempted", self._cluster.preempt, low, urgent, "InClusterQueue")
                self._change("workload.quota-released", self._cluster.release, low)
                self._admit(urgent)
                self._delete(urgent)
                self._admit(low)
            self._change("workload.finished", self._cluster.finish, low)
            # Some finished jobs outlive their pruning, and later lists show them again.
            lingering.append((number + self._chance.choice((0, 0, 0, 0, 3, 60)), low))
            for due, job in lingering:
                if due == number:
                    self._delete(job)

    def _submit(self, job, priority):
        self._change("workload.submitted", self._cluster.submit, job, "team-a", 8, priority)

    def _admit(self, job):
        self._change("workload.quota-reserved", self._cluster.admit, job)

    def _change(self, event_type, change, job, *details):
        time.sleep(1 / WRITES_PER_SECOND)
        with self.turn:
            began = time.time()
            self._cluster.now = int(began - MIDNIGHT)
            change(job, *details)
            self._cluster.lines.clear()
            workload = self._cluster.workload(job)
            kept = {key: workload["metadata"][key] for key in ("name", "ownerReferences")}
            if job in self._stored:
                written = self._server.call("PUT", f"{PATH}/wl-{job}", workload | {"metadata": self._stored[job]})
            else:
                written = self._server.call("POST", PATH, workload | {"metadata": kept})
            self._stored[job] = metadata = written["metadata"]
            workload["metadata"]["uid"] = metadata["uid"]  # A victim's message names it.
            self._version = int(metadata["resourceVersion"])
            versions = range(self._version, self._version + 1)
            self.writes.append(Write(metadata["uid"], event_type, versions, began, time.time()))

    def _delete(self, job):
        time.sleep(1 / WRITES_PER_SECOND)
        with self.turn:
            began, before = time.time(), self._version
            self._server.call("DELETE", f"{PATH}/wl-{job}")
            self._version = self._latest_version()
            versions = range(before + 1, self._version + 1)
            self.writes.append(Write(self._stored.pop(job)["uid"], "object.deleted", versions, began, time.time()))

    def _latest_version(self):
        return int(self._server.call("GET", f"{PATH}?limit=1")["metadata"]["resourceVersion"])
