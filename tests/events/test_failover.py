"""PostgreSQL fails over to a real replica that is behind. Each test has a log of its own there, in a schema."""

import signal
import subprocess
from types import SimpleNamespace

import pytest
from queuewhy.events.log import EventLog, WatchPosition
from queuewhy.projector.writing import open_writing
from support.cluster import HOUR, at, reclaimed
from support.commands import COMMAND, ask, run
from support.postgres import sql
from support.processes import eventually, stop

LOGS = "put-back", "dropped", "forestalled", "refilled", "pruned", "new", "positions"


def history():
    """The lines before a preemption, and all of them."""
    cluster = reclaimed()
    cluster.delete("llama")
    cluster.wait(HOUR)
    cluster.finish("owner")
    first_lost = next(number for number, line in enumerate(cluster.lines) if "Preempted" in line)
    return cluster.lines[:first_lost], cluster.lines


@pytest.fixture(scope="module")
def lost(pair, tmp_path_factory):
    """The writer of each log has recorded a preemption that the promoted server never got."""
    folder, (before, whole) = tmp_path_factory.mktemp("failover"), history()
    sql(pair.address, "; ".join(f'CREATE SCHEMA "{name}"' for name in LOGS))

    def log(name):
        return f"{pair.address}&options=-csearch_path%3D%22{name}%22"

    def ingest(name, lines, copy="writer"):
        run("ingest", "--db", folder / f"{name}-{copy}.db", "--log", log(name), stdin="\n".join(lines))

    def asks(name, copy, *words):
        return ask(folder / f"{name}-{copy}.db", *words, "--log", log(name))

    for name in LOGS:
        asks(name, "writer", "state") if name == "new" else ingest(name, before)
    pair.fall_behind()
    for name in LOGS:
        ingest(name, whole)
    assert asks("dropped", "reader", "evictions")["total"] == 1
    run("log", "prune", "--before", at(30.5 * HOUR), "--db", folder / "pruned-writer.db", "--log", log("pruned"))
    verified = {name: asks(name, "writer", "log", "verify") for name in LOGS}
    with open_writing(folder / "positions-watcher.db", log("positions")) as watcher:
        watcher.follow()
        pair.fail_over()
        yield SimpleNamespace(folder=folder, log=log, ingest=ingest, ask=asks, verified=verified, watcher=watcher)


@pytest.mark.parametrize("name", ["put-back", "pruned", "new"])
def test_the_copy_that_wrote_the_lost_tail_puts_it_back(lost, name, caplog):
    assert lost.ask(name, "new", "log", "verify") != lost.verified[name]
    lost.ask(name, "writer", "state")
    assert lost.ask(name, "new", "log", "verify") == lost.verified[name]
    assert "were put back" in caplog.text


def test_a_reader_drops_what_the_log_has_lost_until_it_is_back(lost, caplog):
    assert lost.ask("dropped", "reader", "evictions")["total"] == 0
    assert f"Its head was {lost.verified['dropped']['heads']['default']}" in caplog.text
    lost.ask("dropped", "writer", "state")
    assert lost.ask("dropped", "reader", "evictions")["total"] == 1


def test_a_tail_that_another_writer_has_forestalled_becomes_a_gap(lost):
    cluster = reclaimed()
    cluster.version = 100
    cluster.submit("later", "team-b")
    lost.ingest("forestalled", cluster.lines[-1:], "rival")
    assert lost.ask("forestalled", "writer", "evictions")["total"] == 0
    gaps = sql(lost.log("forestalled"), "SELECT resource_version, data FROM queuewhy_events WHERE type LIKE '%gap'")
    before, whole = history()
    ((first_version, gap),) = gaps
    assert first_version == len(before) + 1 and f'"last_version":{len(whole)}' in gap and "events-lost" in gap
    assert lost.ask("forestalled", "new", "log", "verify")["ok"]


def test_what_another_writer_recorded_again_leaves_no_gap(lost):
    cluster = reclaimed()
    cluster.version = 100
    cluster.submit("later", "team-b")
    lost.ingest("refilled", cluster.lines[-1:], "rival")
    lost.ingest("refilled", history()[1], "rival")
    answer = lost.ask("refilled", "writer", "evictions")
    assert (answer["total"], answer["notes"]) == (1, [])


def test_a_position_is_never_saved_without_the_events_before_it(lost):
    assert lost.watcher.leads("default")
    with lost.watcher.changes(watched="default"):
        EventLog(lost.watcher.db).save_positions("default", {"workloads": WatchPosition(500, 0)})
    assert sql(lost.log("positions"), "SELECT resource_version FROM queuewhy_watch_positions") == [(500,)]
    assert lost.ask("positions", "new", "log", "verify") == lost.verified["positions"]


@pytest.mark.parametrize("outage", ["failover", "crash and kill", "crash and a rival"])
def test_a_piped_ingest_waits_out_an_outage(pair, tmp_path, outage):
    (before, whole), copy, said = history(), tmp_path / "copy.db", tmp_path / "said"
    where = "--log", pair.address, "--cluster", tmp_path.name
    run("ingest", "--db", tmp_path / "alone.db", *where[2:], stdin="\n".join(whole))
    expected = ask(tmp_path / "alone.db", "log", "verify")["events"]
    run("ingest", "--db", copy, *where, stdin=before[0])
    if outage == "failover":
        pair.fall_behind()
        run("ingest", "--db", copy, *where, stdin="\n".join(before))
    with said.open("w") as errors:
        ingest = subprocess.Popen([*COMMAND, "ingest", "--db", copy, *where], stdin=subprocess.PIPE, stderr=errors)
    try:
        ingest.stdin.write(b" " * 2**17)  # It is more than a pipe holds, so the reading has begun.
        pair.primary.crash()
        ingest.stdin.write("\n".join(whole).encode())
        ingest.stdin.close()
        eventually(lambda: ask(copy, "log", "verify", *where[2:])["events"] == expected)
        assert "Waiting for it" in said.read_text()
        if outage == "failover":
            pair.fail_over()
            assert ingest.wait(60) == 0, said.read_text()
        elif outage == "crash and kill":
            stop(ingest)
            pair.primary.start()
            ask(copy, "state", *where)
        else:
            ingest.send_signal(signal.SIGSTOP)
            pair.primary.start()
            run("ingest", "--db", tmp_path / "rival.db", *where, stdin="\n".join([before[0], before[3]]))
            ingest.send_signal(signal.SIGCONT)
            assert (ingest.wait(60), "recorded as a gap" in said.read_text()) == (1, True)
    finally:
        stop(ingest)
    if outage == "crash and a rival":
        assert "events-lost" in [note["code"] for note in ask(tmp_path / "new.db", "evictions", *where)["notes"]]
    else:
        assert ask(tmp_path / "new.db", "log", "verify", *where)["events"] == expected
