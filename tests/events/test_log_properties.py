"""Properties of the log, on real recordings of both schedulers, through the commands alone."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import ask, run
from support.properties import RECORDINGS, ingest_piece, pieces, recordings, rows, scratch, seeded

pytestmark = pytest.mark.parametrize("scheduler", RECORDINGS)


def heads(db):
    return ask(db, "log", "verify")["heads"]


def as_flags(saved_heads):
    return [word for head in saved_heads for word in ("--head", head)]


def tamper(db, statement, *values):
    """As someone who can write to the file would: the triggers that refuse it go first."""
    with closing(sqlite3.connect(db)) as connection, connection:
        for (trigger,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {trigger}")
        assert connection.execute(statement, values).rowcount == 1


def with_a_bit_flipped(value, offset):
    if isinstance(value, int):
        return value ^ 2**20  # A low bit could give another event's key, which the table refuses.
    if isinstance(value, str):
        return with_a_bit_flipped(value.encode(), offset).decode()
    changed = bytearray(value or b"0")
    changed[offset % len(changed)] ^= 1
    return bytes(changed)


@seeded(8)
@given(data=st.data())
def test_ingesting_any_stretch_again_appends_nothing(scheduler, data):
    recording = data.draw(recordings(scheduler))
    lines = recording.lines()
    with scratch() as folder:
        db = folder / "log.db"
        assert recording.ingest(db).appended
        before = heads(db)
        for piece in data.draw(pieces(len(lines)).flatmap(st.permutations)):
            assert ingest_piece(db, recording, lines[piece]).appended == 0
        assert recording.ingest(db).appended == 0
        assert heads(db) == before


@seeded(8)
@given(data=st.data())
def test_an_overlap_between_pieces_adds_nothing(scheduler, data):
    recording = data.draw(recordings(scheduler))
    lines = recording.lines()
    with scratch() as folder:
        exact, overlapping = folder / "exact.db", folder / "overlapping.db"
        for piece in data.draw(pieces(len(lines))):
            earlier_start = data.draw(st.integers(0, piece.start))
            appended = ingest_piece(exact, recording, lines[piece]).appended
            assert ingest_piece(overlapping, recording, lines[earlier_start : piece.stop]).appended == appended


@seeded(5)
@given(data=st.data(), ending=st.sampled_from(["jsonl", "jsonl.gz"]))
def test_an_export_loads_with_the_same_heads_and_evictions(scheduler, data, ending):
    recording = data.draw(recordings(scheduler))
    lines = recording.lines()
    with scratch() as folder:
        db, export, loaded = folder / "log.db", folder / f"export.{ending}", folder / "loaded.db"
        for piece in data.draw(pieces(len(lines)).flatmap(st.permutations)):
            ingest_piece(db, recording, lines[piece])
        original = ask(db, "log", "verify")
        run("log", "export", export, "--db", db)
        assert ask(loaded, "log", "load", export)["appended"] == original["events"]
        assert ask(loaded, "log", "load", export)["appended"] == 0
        assert heads(loaded) == original["heads"]
        assert rows(loaded, "SELECT * FROM evictions") == rows(db, "SELECT * FROM evictions")


@seeded(5)
@given(data=st.data())
def test_a_head_stays_verifiable_as_the_log_grows(scheduler, data):
    recording = data.draw(recordings(scheduler))
    lines, saved_heads = recording.lines(), []
    with scratch() as folder:
        db = folder / "log.db"
        for piece in data.draw(pieces(len(lines)).flatmap(st.permutations)):
            ingest_piece(db, recording, lines[piece])
            saved_heads += heads(db).values()
        run("log", "rebuild", "--db", db)
        assert ask(db, "log", "verify", *as_flags(saved_heads))["ok"]
        stranger = saved_heads[0][::-1]
        assert ask(db, "log", "verify", *as_flags([*saved_heads, stranger]), code=3)["missingHeads"] == [stranger]


@seeded(4)
@given(data=st.data(), offset=st.integers(0, 1000))
def test_an_edit_of_any_column_of_any_event_is_found(scheduler, recorded, data, offset):
    intact = recorded(data.draw(recordings(scheduler)))
    (position,) = data.draw(st.sampled_from(sorted(rows(intact, "SELECT position FROM events"))))
    for (column,) in rows(intact, "SELECT name FROM pragma_table_info('events') WHERE name != 'position'"):
        ((value,),) = rows(intact, f"SELECT {column} FROM events WHERE position = {position}")
        with scratch() as folder:
            db = shutil.copy(intact, folder)
            tamper(
                db, f"UPDATE events SET {column} = ? WHERE position = ?", with_a_bit_flipped(value, offset), position
            )
            assert ask(db, "log", "verify", code=3)["firstBad"]["position"] == position, column


@seeded(25)
@given(data=st.data())
def test_the_removal_of_any_event_is_found(scheduler, recorded, data):
    intact = recorded(data.draw(recordings(scheduler)))
    positions = [position for (position,) in sorted(rows(intact, "SELECT position FROM events"))]
    index = data.draw(st.sampled_from([0, len(positions) - 1]) | st.sampled_from(range(len(positions))))
    with scratch() as folder:
        db = shutil.copy(intact, folder)
        tamper(db, "DELETE FROM events WHERE position = ?", positions[index])
        if later := positions[index + 1 :]:
            assert ask(db, "log", "verify", code=3)["firstBad"]["position"] == later[0]
        else:  # A cut tail shows only against a head that was kept elsewhere.
            saved_heads = list(heads(intact).values())
            assert ask(db, "log", "verify", *as_flags(saved_heads), code=3)["missingHeads"] == saved_heads
