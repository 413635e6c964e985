"""Properties of the read models, on real recordings and on histories whose outcome is known by construction."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity
from queuewhy.explain import connect
from support.cluster import GPU, HOUR, at
from support.commands import run
from support.histories import kueue_histories, volcano_histories
from support.properties import RECORDINGS, ingest_piece, pieces, recordings, rows, scratch, seeded
from support.recordings import new

both_schedulers = pytest.mark.parametrize("scheduler", RECORDINGS)
VIEWS = ["workloads", "runs", "evictions", "lost_hours"]
EVICTIONS = "SELECT * FROM evictions"
WHAT_HAPPENED = """
    SELECT id, time, namespace, workload, uid, job, queue, cohort, reason, underlying_cause, preemption_reason, outcome,
        preemptor_uid, preemptor_queue, pod
    FROM evictions"""


def contents(db, tables):
    return {table: rows(db, f"SELECT * FROM {table}") for table in tables}


def read_models(db):
    tables = [
        name for (name,) in rows(db, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'model_*'")
    ]
    assert tables
    return contents(db, tables + VIEWS)


def with_settings_unplaced(models):
    """What is said of the scheduler is stored at the start of the piece that first shows one of its objects."""
    settings = [row[-3:] if "scheduler.configured" in row else row for row in models["model_settings"]]
    return models | {"model_settings": Counter(settings)}


def use_by_queue(administrator, resource, time):
    use = Counter()
    for queue in administrator.state(time).queues:
        if queue.kind != "Cohort":
            use[queue.name] = sum(parse_quantity(row.used) for row in queue.resources if row.resource == resource)
    return use


@both_schedulers
@seeded(8)
@given(data=st.data())
def test_pieces_in_any_order_leave_what_a_rebuild_gives(scheduler, data):
    recording = data.draw(recordings(scheduler))
    lines = recording.lines()
    shuffled = data.draw(pieces(len(lines)).flatmap(st.permutations))
    # The last few may be left out, since a history with holes has to rebuild alike too.
    count = data.draw(st.integers(2, len(shuffled)))
    with scratch() as folder:
        db = folder / "pieces.db"
        for piece in shuffled[:count]:
            ingest_piece(db, recording, lines[piece])
        incremental = read_models(db)
        run("log", "rebuild", "--db", db)
        assert read_models(db) == incremental


@both_schedulers
@seeded(8)
@given(data=st.data())
def test_pieces_in_order_give_what_one_ingest_gives(scheduler, recorded, data):
    recording = data.draw(recordings(scheduler))
    lines = recording.lines()
    with scratch() as folder:
        db = folder / "pieces.db"
        for piece in data.draw(pieces(len(lines))):
            ingest_piece(db, recording, lines[piece])
        incremental = read_models(db)
        assert with_settings_unplaced(incremental) == with_settings_unplaced(read_models(recorded(recording)))
        run("log", "rebuild", "--db", db)
        assert read_models(db) == incremental


@both_schedulers
@seeded(8)
@given(data=st.data())
def test_pieces_in_any_order_give_the_same_evictions(scheduler, recorded, data):
    recording = data.draw(recordings(scheduler))
    lines = recording.lines()
    whole = recorded(recording)
    assert rows(whole, EVICTIONS)
    with scratch() as folder:
        db = folder / "pieces.db"
        for piece in data.draw(pieces(len(lines)).flatmap(st.permutations)):
            ingest_piece(db, recording, lines[piece])
        assert rows(db, WHAT_HAPPENED) == rows(whole, WHAT_HAPPENED)
        # An eviction may stay marked as reconstructed, as the next test shows. All the others agree in every column.
        assert rows(db, f"{EVICTIONS} WHERE NOT reconstructed") <= rows(whole, EVICTIONS)
        recording.ingest(db)
        assert rows(db, EVICTIONS) == rows(whole, EVICTIONS)


def test_older_history_makes_an_eviction_verifiable_once_it_reaches_the_eviction(db, recorded):
    recording = new("in-clusterqueue")
    lines, cut = recording.lines(), len(recording.lines_before('"Preempted"'))
    ingest_piece(db, recording, lines[cut:])
    ingest_piece(db, recording, lines[:cut])
    assert rows(db, "SELECT reconstructed, verdict FROM evictions") == {(1, "unverifiable"): 1}
    ingest_piece(db, recording, lines[: cut + 1])
    assert rows(db, EVICTIONS) == rows(recorded(recording), EVICTIONS)


@seeded(25, shrink=True)
@given(history=kueue_histories())
def test_kueue_evictions_and_use_are_those_that_were_generated(history):
    with scratch() as folder:
        db = history.cluster.ingest(folder / "generated.db")
        assert rows(db, "SELECT job, queue, reason, time FROM evictions") == history.evictions
        assert rows(db, "SELECT queue, reserved FROM runs") == history.reservations
        with connect(db) as records:
            administrator = records.administrator()
            assert administrator.evictions().total == history.evictions.total()
            for second, use in history.use.items():
                assert use_by_queue(administrator, GPU, at(second)) == use
            for row in administrator.usage().rows:
                gpu_hours = sum(used.hours for used in row.used)
                assert gpu_hours == pytest.approx(history.resource_seconds(row.queue) / HOUR, abs=0.001)


@seeded(25, shrink=True)
@given(history=volcano_histories())
def test_volcano_evictions_and_use_are_those_that_were_generated(history):
    with scratch() as folder:
        db = history.cluster.ingest(folder / "generated.db")
        assert rows(db, "SELECT pod, queue, preemption_reason, time FROM evictions") == history.evictions
        with connect(db) as records:
            for second, use in history.use.items():
                assert use_by_queue(records.administrator(), "cpu", at(second)) == use
