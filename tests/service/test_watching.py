"""The service under the shipped RBAC, against a real API server."""

import json
import random
import resource
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest
from queuewhy.explain import connect
from support.apiserver import DEPLOY, KUEUE, KUEUE_KINDS, VOLCANO_CRDS, Player
from support.cluster import Cluster, manifest, reclaimed
from support.commands import ask
from support.processes import eventually, stop
from support.recordings import new, old, volcano
from support.service import Service


def watching(server, db, *flags, folder=DEPLOY):
    return Service(db, "--kubeconfig", server.deploy(folder), "--no-auth", *flags)


def caught_up(service, player, name="last"):
    """Writes one more workload, and waits for it."""
    cluster = Cluster()
    cluster.submit(name, "marks")
    version = player.server.call("GET", "/apis/kueue.x-k8s.io")["preferredVersion"]["version"]
    player.play([cluster.lines[-1].replace("v1beta2", version)])
    eventually(lambda: service.get(f"/api/v1/namespaces/marks/workloads/{name}/explanation").status == 200)


def evictions(answer, uids=None):
    def uid(value):
        return uids.get(value) if uids else value

    return [
        (uid(e["workload"]["uid"]), uid(e["preemptorUid"]), e["time"], e["preemptionReason"], e["outcome"], e["lost"])
        for e in answer["items"]
    ]


def from_the_file(recording, recorded, player):
    return evictions(ask(recorded(recording), "evictions"), player.uids)


def deploy_kueue(server, recording):
    (config := server.folder / "controller_manager_config.yaml").write_bytes(
        (recording.folder / "config.yaml").read_bytes()
    )
    server.kubectl("create", "namespace", "kueue-system")
    server.kubectl("create", "configmap", "kueue-manager-config", "-n", "kueue-system", f"--from-file={config}")
    image = f"--image=kueue:{recording.version}"
    server.kubectl("create", "deployment", "kueue-controller-manager", "-n", "kueue-system", image)


@pytest.mark.parametrize(("recording", "api"), [(new("multi-victim"), "v1beta2"), (old("fair-sharing"), "v1beta1")])
def test_a_recording_played_live_gives_the_evictions_of_its_file(server, db, recorded, recording, api):
    server.install(version=api, kinds={kind: plural for kind, plural in KUEUE_KINDS.items() if kind != "Cohort"})
    deploy_kueue(server, recording)
    with watching(server, db) as service:
        service.ready()
        (player := Player(server)).play(recording.lines())
        caught_up(service, player)
        assert evictions(service.api("evictions")) == from_the_file(recording, recorded, player) != []
        eventually(lambda: service.api("audit")["verdicts"] == ask(recorded(recording), "audit")["verdicts"])
        assert service.api("state")["scheduler"] == ask(recorded(recording), "state")["scheduler"]
        assert service.api("evictions")["notes"] == []
        assert "The CRD cohorts.kueue.x-k8s.io is not installed" in service.log
        service.process.terminate()
        assert service.process.wait() == 0


def test_volcano_beside_kueue_and_each_for_those_who_may_read_it(server, db):
    recording, player = volcano("04"), Player(server)
    server.install()
    server.install(*VOLCANO_CRDS)
    config = f"--from-file=volcano-scheduler.conf={recording.folder / 'config.yaml'}"
    server.kubectl("create", "namespace", "volcano-system")
    server.kubectl("create", "configmap", "volcano-scheduler-configmap", "-n", "volcano-system", config)
    objects = ((json.loads(line)["object"], line) for line in recording.lines())
    lines = [
        line for o, line in objects if o["kind"] not in ("Event", "Job") and "system-" not in o["metadata"]["name"]
    ]
    with Service(db, "--kubeconfig", server.deploy()) as service:
        service.ready()
        player.play([*reclaimed().lines, *lines])
        eventually(lambda: service.api("evictions", server.token)["total"] == 5)
        items = service.api("evictions", server.token)["items"]
        assert {(e["pod"]["uid"], e["preemptionReason"]) for e in items if e["pod"]} == {
            (player.uids[e["victim"]["uid"]], e["action"]) for e in recording.expected["evictions"]
        }
        path = "namespaces/riskharbor/workloads/stresstest-full/explanation"
        eventually(lambda: service.get(f"/api/v1/{path}", server.token).status == 200)
        assert service.api(path, server.token)["pending"]["blockedAt"] == "quant"
        for group, plural, status, total in ((KUEUE, "workloads", 404, 1), (VOLCANO_CRDS[0], "podgroups", 200, 4)):
            token = server.account("default", plural)
            server.grant("default", plural, True, apiGroups=[group], resources=[plural], verbs=["get", "list"])
            assert service.get(f"/api/v1/{path}", token).status == status
            assert service.api("evictions", token)["total"] == total


def test_kills_at_random_moments_leave_no_duplicate_and_no_loss(server, db, recorded):
    recording, chance = new("preemption-cycle"), random.Random(5)
    lines, player = recording.lines(), Player(server)
    cuts = sorted(chance.sample(range(len(lines)), 10))
    server.install()
    with watching(server, db) as service:
        service.ready()
        for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(lines)], strict=True)):
            player.play(lines[start:end])
            if number % 2:
                service.start()
                service.ready()
            elif end < len(lines):
                time.sleep(chance.uniform(0, 0.08))
                stop(service.process)
        caught_up(service, player)
        answer = service.api("evictions")
    assert (evictions(answer), answer["notes"]) == (from_the_file(recording, recorded, player), [])
    assert ask(db, "log", "verify")["ok"]


def test_a_restart_of_the_api_server_leaves_no_duplicate(server, db, recorded):
    recording, player = new("preempted-repeatedly"), Player(server)
    lines = recording.lines()
    server.install()
    with watching(server, db) as service:
        service.ready()
        player.play(lines[: len(lines) // 2])
        caught_up(service, player, "half")
        server.kill()
        eventually(lambda: "cannot be reached" in service.problems())
        server.start()
        service.ready()
        player.play(lines[len(lines) // 2 :])
        caught_up(service, player)
        assert evictions(service.api("evictions")) == from_the_file(recording, recorded, player)


def test_after_a_410_it_records_what_changed_what_vanished_and_the_gap(server, db):
    cluster, player = Cluster(), Player(server)
    cluster.team("team-a", gpus=8, withinClusterQueue="LowerPriority")
    for job in ("llama", "bert"):
        cluster.run(job, "team-a")
    server.install()
    with watching(server, db) as service:
        service.ready()
        player.play(cluster.lines)
        caught_up(service, player)
        stop(service.process)
        seen = len(cluster.lines)
        cluster.submit("rush", "team-a", priority=9)
        cluster.preempt("llama", "rush", "InClusterQueue")
        cluster.delete("bert")
        player.play(cluster.lines[seen:])
        server.kill()  # Started afresh, it remembers no earlier change.
        server.start()
        service.start()
        service.ready()
        caught_up(service, player, "after")
        eventually(lambda: service.api("namespaces/team-a/workloads/bert/explanation")["state"] == "deleted")
        answer = service.api("namespaces/team-a/workloads/llama/explanation")
        assert [(each["preemptionReason"], each["reconstructed"]) for each in answer["evictions"]] == [
            ("InClusterQueue", True)
        ]
        assert "not-watched" in [note["code"] for note in answer["notes"]]
        assert b'queuewhy_recording_gaps_total{kind="not-watched"} 0.0' not in service.get("/metrics").data


def test_a_gap_is_as_long_as_its_outage_and_only_where_something_changed(server, db):
    cluster, player = Cluster(), Player(server)
    cluster.team("team-a", gpus=8, withinClusterQueue="LowerPriority")
    for job in ("llama", "bert"):
        cluster.run(job, "team-a")
    server.install()
    player.play(cluster.lines)

    def gap_notes(path):
        return [note for note in service.api(path)["notes"] if "watched" in note["code"]]

    def query(sql):
        with closing(sqlite3.connect(db)) as connection:
            return connection.execute(sql).fetchone()[0]

    def restart_the_api_server():
        server.call("POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"generateName": "other-"}})
        server.kill()
        server.start()

    with watching(server, db) as service:
        service.ready()
        restart_the_api_server()
        eventually(lambda: query("SELECT count(*) FROM events WHERE uid GLOB 'not-watched:kueue:workloads*'"))
        assert gap_notes("evictions") == []
        assert b'queuewhy_recording_gaps_total{kind="not-watched"} 0.0' in service.get("/metrics").data
        # The workloads are quiet, and their watch is known to be up nevertheless.
        quiet_until = int(time.time()) + 1
        eventually(lambda: query("SELECT time FROM watch_positions WHERE kind LIKE 'workloads.%'") > quiet_until)
        stop(service.process)
        seen = len(cluster.lines)
        cluster.submit("rush", "team-a", priority=9)
        cluster.preempt("llama", "rush", "InClusterQueue")
        player.play(cluster.lines[seen:])
        restart_the_api_server()
        service.start()
        eventually(lambda: service.ready().api("evictions")["total"] and gap_notes("evictions"))
        assert gap_notes("namespaces/team-a/workloads/llama/explanation") != []
        assert gap_notes("namespaces/team-a/workloads/bert/explanation") == []
    with connect(db) as records:
        (gap,) = records.administrator().report().gaps
    assert gap.since.timestamp() > quiet_until


def test_what_is_missing_is_named_until_it_is_mended(server, db):
    token = server.account("default", "weak")
    with Service(db, "--kubeconfig", server.kubeconfig("weak", token), "--no-auth") as service:
        eventually(lambda: "no CRD named workloads.kueue.x-k8s.io" in service.problems())
        server.install()
        eventually(lambda: "list and watch clusterqueues.kueue.x-k8s.io" in service.problems())
        assert "Cannot get the ConfigMap kueue-manager-config" in service.log
        assert "If it is in another namespace, pass --scheduler-namespace" in service.log
        assert service.get("/healthz").status == 200
        server.grant("default", "weak", True, apiGroups=["kueue.x-k8s.io"], resources=["*"], verbs=["list", "watch"])
        service.ready()
        server.kubectl("delete", "crd", "cohorts.kueue.x-k8s.io")
        eventually(lambda: "The CRD cohorts.kueue.x-k8s.io is not installed" in service.log)
        service.ready()


@pytest.mark.parametrize(
    "trace",
    [
        "UPDATE watch_positions SET resource_version = 1000000",
        "UPDATE watch_positions SET kind = 'cluster old' WHERE kind LIKE 'cluster %'",
    ],
    ids=["restored", "rebuilt"],
)
def test_it_does_not_resume_in_another_cluster(server, db, trace):
    server.install()
    with watching(server, db) as service:
        caught_up(service.ready(), Player(server))
        stop(service.process)
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute(trace)
        service.start()
        eventually(lambda: "is of another cluster" in service.problems())
        notes = service.api("namespaces/marks/workloads/last/explanation")["notes"]
        assert "not-current" in [note["code"] for note in notes]


def test_a_stalled_watch_and_a_full_disk_make_it_unready_and_lose_nothing(server, db):
    server.install()
    with watching(server, db, "--watch-timeout", "2") as service:
        service.ready()
        server.processes["kube-apiserver"].send_signal(signal.SIGSTOP)
        eventually(lambda: "sent nothing" in service.problems())
        server.processes["kube-apiserver"].send_signal(signal.SIGCONT)
        service.ready()
        # No file of the process can grow any more.
        size = db.with_name(f"{db.name}-wal").stat().st_size
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        (player := Player(server)).play(reclaimed().lines)
        eventually(lambda: "Nothing can be recorded" in service.problems())
        assert service.api("evictions")["total"] == 0
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        caught_up(service.ready(), player)
        assert service.api("evictions")["total"] == 1
    with closing(sqlite3.connect(db)) as connection:
        types = Counter(name for (name,) in connection.execute("SELECT type FROM events"))
    assert (types["workload.submitted"], types["workload.preempted"], ask(db, "log", "verify")["ok"]) == (3, 1, True)


def test_a_long_list_is_read_in_pages_and_another_clusters_database_is_left_alone(server, db, tmp_path):
    server.install()
    for number in range(520):
        server.call("POST", "/apis/kueue.x-k8s.io/v1beta2/clusterqueues", manifest("ClusterQueue", f"queue-{number}"))
    with watching(server, db) as service:
        assert len(service.ready().api("state")["queues"]) == 520
    new("soak-classical").ingest(other := tmp_path / "other.db")
    before = ask(other, "log", "verify")
    with watching(server, other) as service:
        eventually(lambda: "is of another cluster" in service.problems())
    assert ask(other, "log", "verify") == before


def test_the_explanation_is_posted_once_where_kubectl_describe_shows_it(server, db):
    server.install()
    server.kubectl("create", "namespace", "team-a")
    job = server.kubectl("create", "job", "llama", "-n", "team-a", "--image=none", "-o", "jsonpath={.metadata.uid}")
    cluster = reclaimed()
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    lines = [line.replace("llama-uid", job.stdout).replace("2026-03-02T06:00:00Z", now) for line in cluster.lines]

    def posted():
        return server.call("GET", "/api/v1/namespaces/team-a/events")["items"]

    with watching(server, db, "--post-events", folder=DEPLOY / "post-events") as service:
        service.ready()
        Player(server).play(lines)
        (event,) = eventually(posted)
        assert (
            event["message"] == service.api("namespaces/team-a/workloads/llama/explanation")["evictions"][0]["summary"]
        )
        assert "another queue took back GPUs" in server.kubectl("describe", "job", "llama", "-n", "team-a").stdout
        stop(service.process)
        service.start()
        tried = 'apiserver_request_total{code="409",component="apiserver",dry_run="",group="",resource="events"'
        eventually(lambda: tried in server.request("GET", "/metrics").data.decode())
        assert posted() == [event]
