"""Webhooks from the service itself, against a real API server and a shared log."""

import time

from support.apiserver import Player
from support.cluster import at
from support.hooks import SECRET, Receiver, go_round, two_teams
from support.processes import eventually, stop
from support.service import Service


def test_a_loop_is_told_once_although_the_leader_changes_and_a_hook_is_down(server, db, shared):
    server.install()
    cluster, player = two_teams(), Player(server)

    def play():
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        player.play([line.replace(at(0), now) for line in cluster.lines])
        cluster.lines.clear()

    play()
    with Receiver() as receiver:
        receiver.answers["late"] = 503, {}
        admin, team = {"findings": True, "severity": "error", "waitSeconds": 1}, {"namespace": "team-a"}
        file = receiver.write_hooks(db.with_name("hooks.yaml"), admin=admin, late=admin, a=team | {"waitSeconds": 0})
        flags = "--kubeconfig", server.deploy(), "--no-auth", "--log", shared, "--webhooks", file

        def loops(hook):
            return [event for event in receiver.got(hook) if event["subject"] == "preemption-loop"]

        def metrics(service):
            return service.get("/metrics").data.decode()

        with Service(db, *flags) as leader:
            leader.ready()
            with Service(db.with_name("standby.db"), *flags) as standby:
                go_round(cluster, 3, pause=0)
                play()
                eventually(lambda: loops("admin") and 'queuewhy_webhook_failing{hook="late"} 1' in metrics(leader))
                eventually(lambda: any(event["data"]["count"] == 3 for event in receiver.got("a")))
                assert SECRET not in metrics(leader)
                stop(leader.process)
                receiver.answers.clear()
                eventually(lambda: loops("late"))
                cluster.evict("llama", "PodsReadyTimeout")
                play()
                eventually(lambda: receiver.got("a")[-1]["type"] == "queuewhy.job.evicted")
                assert SECRET not in leader.log + standby.log
    assert (len(loops("admin")), len(loops("late"))) == (1, 1)
    assert "team-b" not in str(receiver.got("a"))
