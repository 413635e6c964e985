"""The service prunes while it records."""

import time

from queuewhy.events.times import parse_time
from support.apiserver import Player
from support.cluster import Cluster, at
from support.commands import ask, run
from support.processes import eventually
from support.service import Service


def test_it_prunes_what_was_deleted_and_goes_on_recording(server, db):
    server.install()
    cluster, player = Cluster(), Player(server)
    cluster.team("team-a")

    def play(action, job, *words):
        cluster.now = int(time.time()) - parse_time(at(0))
        action(job, *words)
        player.play(cluster.lines)
        cluster.lines.clear()

    with Service(db, "--kubeconfig", server.deploy(), "--no-auth", "--retain", "2s") as service:

        def is_known(job):
            return service.get(f"/api/v1/namespaces/team-a/workloads/{job}/explanation").status == 200

        service.ready()
        for job in ("first", "second"):
            play(cluster.run, job, "team-a")
            eventually(lambda job=job: is_known(job))
            time.sleep(1)  # Times are whole seconds, and it is to have used something.
            play(cluster.delete, job)
            eventually(lambda job=job: not is_known(job))
        assert service.get("/readyz").json()["lacks"].get("retention") is None
    assert ask(db, "log", "verify")["ok"]
    assert [row["namespace"] for row in ask(db, "stats", "--showback")["rows"]] == ["team-a"]


def test_a_retention_needs_a_length_and_the_watch(db):
    assert "not a length" in run("serve", "--db", db, "--retain", "long", code=2).stderr
    assert "longer than nothing" in run("serve", "--db", db, "--retain", "0d", code=2).stderr
    assert "needs the watch" in run("serve", "--db", db, "--retain", "1d", "--no-watch", code=2).stderr
