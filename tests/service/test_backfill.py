"""Commands write while the service records, to a file and to a shared log."""

import subprocess
import time
from contextlib import ExitStack

import pytest
from queuewhy.events import reader
from queuewhy.events.heartbeat import save_heartbeat
from queuewhy.projector.writing import open_writing
from support.apiserver import Player
from support.cluster import API, HOUR, Cluster
from support.commands import COMMAND, ask
from support.processes import eventually, stop
from support.service import Service

WORKLOADS = f"/apis/{API}/workloads"


@pytest.fixture(scope="module")
def live(shared_server):
    shared_server.install()
    return Live(shared_server)


class Live:
    def __init__(self, server):
        self.server, self.kubeconfig, self.cluster, self._player = server, server.deploy(), Cluster(), Player(server)

    def preemption(self, team, name):
        """Gives the way to get the lines of its watch. It leaves nothing for a list to find."""
        cluster = self.cluster
        since = self.server.call("GET", WORKLOADS)["metadata"]["resourceVersion"]
        cluster.run(name, team)
        cluster.wait(HOUR)
        cluster.submit(f"{name}-urgent", team, priority=9)
        cluster.preempt(name, f"{name}-urgent", "InClusterQueue")
        cluster.delete(name)
        cluster.delete(f"{name}-urgent")
        self._player.play(cluster.lines)
        cluster.lines.clear()
        return lambda: self.server.request("GET", f"{WORKLOADS}?watch=1&resourceVersion={since}&timeoutSeconds=1").data


@pytest.mark.parametrize("store", ["file", "shared"])
def test_a_file_a_pipe_and_an_erasure_need_no_stop(live, store, request, tmp_path, monkeypatch):
    team, served = f"team-{store}", tmp_path / "served.db"
    log = ("--log", request.getfixturevalue("shared")) if store == "shared" else ()
    elsewhere = tmp_path / "elsewhere.db" if log else served
    live.cluster.team(team, withinClusterQueue="LowerPriority")
    monkeypatch.setattr(reader, "LEAST_BYTES", 1)  # A second process reads the file.
    (old := tmp_path / "old.jsonl").write_bytes(live.preemption(team, "before")())
    flags = *log, "--kubeconfig", live.kubeconfig, "--no-auth"

    with ExitStack() as stack:
        service = stack.enter_context(Service(served, *flags)).ready()
        standby = log and stack.enter_context(Service(tmp_path / "standby.db", *flags)).ready()

        def victims_become(*jobs):
            eventually(lambda: [item["workload"]["job"] for item in service.api("evictions")["items"]] == list(jobs))

        victims_become()
        assert ask(elsewhere, "ingest", old, *log)["appended"] > 0
        victims_become("before")

        pipe = subprocess.Popen([*COMMAND, "ingest", "--db", elsewhere, *log], stdin=subprocess.PIPE)
        stack.callback(stop, pipe)
        pipe.stdin.write(b" " * 2**17 + old.read_bytes())  # It is more than a pipe holds, so the reading has begun.
        pipe.stdin.flush()
        seen_twice = live.preemption(team, "during")
        victims_become("before", "during")
        pipe.communicate(seen_twice())
        assert pipe.returncode == 0
        live.preemption(team, "after")
        victims_become("before", "during", "after")
        assert ask(served, "ingest", old, *log)["appended"] == 0

        assert ask(served, "log", "erase", "-n", team, "--yes", *log)["erased"] > 0
        live.cluster.team(other := f"other-{store}", withinClusterQueue="LowerPriority")
        live.preemption(other, "last")
        victims_become("last")
        assert service.ready().api("evictions")["notes"] == []
        assert not standby or "Recording default" not in standby.log
    assert ask(served, "log", "verify", *log)["ok"]


def test_the_recorder_stays_ready_through_a_long_turn(live, db):
    with Service(db, "--kubeconfig", live.kubeconfig, "--no-auth") as service:
        service.ready()
        with open_writing(db) as writing:
            with writing.changes():
                save_heartbeat(writing.db, "default", int(time.time()) - 60)
            response = service.get("/readyz")
        assert (response.status, list(response.json()["lacks"])) == (200, ["the recording of default"])
        eventually(lambda: not service.get("/readyz").json().get("lacks"))


def test_a_second_service_on_one_file_is_refused(live, db):
    with Service(db, "--kubeconfig", live.kubeconfig, "--no-auth") as service:
        flags = "--kubeconfig", live.kubeconfig, "--no-auth", "--listen", "127.0.0.1:0"
        service.ready()
        second = subprocess.run([*COMMAND, "serve", "--db", db, *flags], capture_output=True, text=True, timeout=60)
        assert (second.returncode, "a file of its own" in second.stderr) == (1, True)
