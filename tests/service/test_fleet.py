"""Services that share a log in PostgreSQL."""

import re
import signal
import time
from contextlib import closing

from queuewhy.events.postgres import SharedLog
from queuewhy.events.times import format_time
from support.apiserver import KUEUE, ApiServer, Player
from support.cluster import HOUR, Cluster, reclaimed
from support.commands import ask, run
from support.postgres import sql
from support.processes import eventually, free_port, stop
from support.service import Service

DROP = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = 'queuewhy' AND datname = current_database()"""


def test_a_standby_takes_over_and_nothing_is_lost_or_recorded_twice(server, shared, tmp_path):
    server.install()
    flags = "--log", shared, "--kubeconfig", server.deploy(), "--no-auth"
    cluster, player = Cluster(), Player(server)
    cluster.team("team-a", withinClusterQueue="LowerPriority")

    def preemption(number):
        cluster.run(f"low-{number}", "team-a")
        cluster.wait(HOUR)
        cluster.submit(f"high-{number}", "team-a", priority=9)
        cluster.preempt(f"low-{number}", f"high-{number}", "InClusterQueue")
        cluster.delete(f"low-{number}")
        cluster.delete(f"high-{number}")
        player.play(cluster.lines)
        cluster.lines.clear()

    def all_have(count, *services):
        for each in services:
            eventually(lambda each=each: each.get("/api/v1/evictions").json().get("total") == count)

    with Service(tmp_path / "first.db", *flags) as first:
        first.ready()
        with (
            Service(tmp_path / "second.db", *flags) as second,
            Service(tmp_path / "reader.db", "--log", shared, "--no-watch", "--no-auth") as reader,
        ):
            second.ready(), reader.ready()
            preemption(1)
            all_have(1, first, second, reader)
            assert "Standing by" in second.log
            first.process.send_signal(signal.SIGSTOP)  # It loses its lock, and wakes up believing that it leads.
            sql(shared, DROP)
            preemption(2)
            all_have(2, second, reader)
            first.process.send_signal(signal.SIGCONT)
            eventually(lambda: "Standing by" in first.log)
            stop(second.process)
            preemption(3)
            all_have(3, first, reader)
            assert reader.api("evictions")["notes"] == []
    types = dict(sql(shared, "SELECT type, count(*) FROM queuewhy_events GROUP BY type"))
    assert (types["workload.preempted"], types["workload.submitted"], types.get("recording.superseded")) == (3, 6, None)
    assert ask(tmp_path / "any.db", "log", "verify", "--log", shared)["ok"]


def test_a_silent_leader_is_first_stale_and_after_30_seconds_replaced(server, shared, tmp_path):
    server.install()
    flags = "--log", shared, "--kubeconfig", server.deploy(), "--no-auth"
    cluster, player = reclaimed(), Player(server)
    preempted = next(number for number, line in enumerate(cluster.lines) if "Preempted" in line)

    def llama(service):
        return service.get("/api/v1/namespaces/team-a/workloads/llama/explanation").json()

    with (
        Service(tmp_path / "leader.db", *flags) as leader,
        closing(SharedLog(shared)) as copying,
        closing(SharedLog(shared)) as waiting,
    ):
        leader.ready()
        with (
            Service(tmp_path / "standby.db", *flags) as standby,
            Service(tmp_path / "replica.db", "--log", shared, "--no-watch", "--no-auth") as replica,
        ):
            standby.ready(), replica.ready()
            player.play(cluster.lines[:preempted])
            eventually(lambda: llama(standby).get("summary", "").startswith("llama is running"))
            # The leader of another cluster falls silent within a COPY, where PostgreSQL has no timeout of its own.
            assert copying.lead("other")
            copying._connection.pgconn.exec_(b"COPY queuewhy_events FROM STDIN")
            leader.process.send_signal(signal.SIGSTOP)
            frozen_at = time.monotonic()
            player.play(cluster.lines[preempted:])
            eventually(lambda: "last heartbeat" in standby.problems())
            assert "is not known" in llama(standby)["summary"] and not waiting.lead("other")
            eventually(lambda: replica.get("/readyz").status == 503)
            ((last_beat,),) = sql(shared, "SELECT time FROM queuewhy_watch_positions WHERE kind = 'heartbeat'")
            ((last_event,),) = sql(shared, "SELECT max(time) FROM queuewhy_events")  # It may come between two beats.
            stale, metrics = llama(replica), replica.get("/metrics").data.decode()
            assert stale["asOf"] == format_time(max(last_beat, last_event)) and "is not known" in stale["summary"]
            assert float(re.search(r"^queuewhy_heartbeat_age_seconds{.*} (.+)", metrics, re.M)[1]) > 10
            eventually(lambda: "Recording default" in standby.log)
            assert time.monotonic() - frozen_at > 25
            eventually(lambda: llama(standby)["evictions"] and waiting.lead("other"))
            assert llama(standby.ready())["notes"] == llama(replica.ready())["notes"] == []
            leader.process.send_signal(signal.SIGCONT)
            eventually(lambda: "Standing by" in leader.log)
            assert len(llama(leader.ready())["evictions"]) == 1


def test_a_replica_serves_each_cluster_apart_as_it_arrives(shared, tmp_path):
    with Service(tmp_path / "reader.db", "--log", shared, "--no-watch", "--no-auth") as reader:
        reader.ready()
        for name, reason in (("east", "InCohortReclamation"), ("west", "InCohortFairSharing")):
            lines = "\n".join(reclaimed(reason).lines)
            run("ingest", "--cluster", name, "--log", shared, "--db", tmp_path / f"{name}.db", stdin=lines)
            path = f"namespaces/team-a/workloads/llama/explanation?cluster={name}"
            eventually(lambda path=path: reader.get(f"/api/v1/{path}").status == 200)
            assert [each["preemptionReason"] for each in reader.api(path)["evictions"]] == [reason]


def test_a_replica_starts_during_an_outage_and_says_that_it_is_behind(shared, db):
    run("ingest", "--log", shared, "--db", db, stdin="\n".join(reclaimed().lines))
    nowhere = f"postgresql://test@127.0.0.1:{free_port()}/log"
    with Service(db, "--log", nowhere, "--no-watch", "--no-auth") as replica:
        eventually(lambda: "The shared log cannot be used" in replica.problems())
        answer = replica.api("evictions")
        assert (answer["total"], [note["code"] for note in answer["notes"]]) == (1, ["not-current"])


def test_access_is_checked_against_the_cluster_that_the_data_came_from(server, shared, tmp_path):
    (tmp_path / "west").mkdir()
    with ApiServer(tmp_path / "west") as west:
        configs, tokens = {}, {}
        lines = "\n".join(reclaimed().lines).replace("2026-03-", "2099-03-")  # Jobs are younger than their namespace.
        for name, each in (("east", server), ("west", west)):
            run("ingest", "--cluster", name, "--log", shared, "--db", tmp_path / "in.db", stdin=lines)
            configs[name], tokens[name] = each.deploy(), each.account("team-a", "reader")
            each.grant("team-a", "reader", apiGroups=[KUEUE], resources=["workloads"], verbs=["get"])
        flags = "--cluster", "east", "--kubeconfig", configs["east"], "--peer", f"west={configs['west']}"
        with Service(tmp_path / "reader.db", "--log", shared, "--no-watch", *flags) as service:
            service.ready()

            def status(cluster, holder):
                path = f"/api/v1/namespaces/team-a/workloads/llama/explanation?cluster={cluster}"
                return service.get(path, tokens[holder]).status

            eventually(lambda: (status("east", "east"), status("west", "west")) == (200, 200))
            assert (status("east", "west"), status("west", "east"), status("north", "east")) == (401, 401, 401)
