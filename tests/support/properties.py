"""What the property tests share: seeded settings, small recordings, and ways to cut them."""

import sqlite3
from collections import Counter
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from queuewhy.projector import ingest

from support.recordings import new, old, volcano

RECORDINGS = {
    "kueue": [
        new("in-clusterqueue"),
        new("preempted-repeatedly"),
        new("quota-changed-midway"),
        new("evicted-admission-check"),
        old("reclaim-while-borrowing"),
    ],
    "volcano": [volcano("03b"), volcano("04"), volcano("05b")],
}


def seeded(examples, shrink=False):
    """Shrinking the cuts in a recording takes minutes, and they are few enough to read as they are."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )


@contextmanager
def scratch():
    """Every example needs a folder of its own, and a fixture would be shared by all of them."""
    with TemporaryDirectory() as folder:
        yield Path(folder)


def recordings(scheduler):
    return st.sampled_from(RECORDINGS[scheduler])


@st.composite
def pieces(draw, length):
    """Slices that cover this many lines, in order and with no overlap."""
    cuts = draw(st.sets(st.sampled_from(range(1, length)), min_size=1, max_size=4))
    return [slice(start, stop) for start, stop in pairwise([0, *sorted(cuts), length])]


def ingest_piece(db, recording, lines):
    """A piece may hold no object of a scheduler. That is reported as a problem, and does not matter here."""
    piece = db.with_suffix(".jsonl")
    piece.write_text("\n".join(lines) + "\n")
    ingested = ingest(db, piece, scheduler_config=recording.folder / "config.yaml", scheduler_version=recording.version)
    assert [(file.cluster, file.unreadable) for file in ingested.files] == [("default", 0)]
    return ingested


def rows(db, query):
    with closing(sqlite3.connect(db)) as connection:
        return Counter(connection.execute(query))
