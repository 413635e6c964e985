"""Records files in a database, and keeps its read models in step."""

import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from ..events.database import path_of
from ..events.errors import QueuewhyError
from ..events.locks import LOCK_SUFFIXES
from ..events.log import EventLog
from ..events.pipes import Pipe

if TYPE_CHECKING:  # A question needs neither readers nor writers, and should not wait for them to load.
    from ..events.reader import Reader
    from ..events.sources.configuration import GivenScheduler
    from ..events.sources.files import FileReport
    from .writing import Writing

DEFAULT_CLUSTER = "default"
StrPath = str | os.PathLike[str]
Input = tuple[str, BinaryIO | Path]  # an open file or a folder, after its name


@dataclass
class Ingested:
    appended: int = 0
    files: list["FileReport"] = field(default_factory=list["FileReport"])

    @property
    def problems(self) -> list[str]:
        """Among good files an empty one is no problem: a watch of a kind that has no objects writes one."""
        has_objects = any(report.objects for report in self.files)
        counted = (report for report in self.files if not (report.is_empty and has_objects))
        return [problem for report in counted for problem in report.problems]


def ingest(
    db: StrPath,
    *files: StrPath,
    scheduler_config: StrPath | None = None,
    scheduler_version: str | None = None,
    cluster: str = DEFAULT_CLUSTER,
    log: str | None = None,
    feature_gates: str | None = None,
    record_labels: Sequence[str] = (),
) -> Ingested:
    """Adds the files, folders and archives to the database at `db`, which is made if need be.

    What is readable is always kept.
    With the address of a shared `log`, they go there, and the database is its local copy.
    `feature_gates` is what the scheduler's `--feature-gates` flag says.
    `record_labels` are the keys of the jobs' labels to record, for showback.
    """
    from ..events.reader import reader_for
    from .writing import open_writing

    given = read_scheduler(scheduler_config, scheduler_version, feature_gates)
    with reader_for([os.fspath(file) for file in files]) as reader, open_writing(Path(db), log) as writing:
        return record(writing, opened(files), cluster, given, record_labels, reader)


def read_scheduler(config: StrPath | None, version: str | None, gates: str | None = None) -> "GivenScheduler | None":
    from ..events.sources.configuration import given_scheduler, read_configuration, with_gates

    configured = None
    if config is not None:
        with open_input(config) as stream:
            configured = read_configuration(stream, os.fspath(config))
    given = given_scheduler(configured, version)
    return given if gates is None else with_gates(given, gates)


def record(
    writing: "Writing",
    streams: Iterable[Input],
    cluster: str = DEFAULT_CLUSTER,
    given: "GivenScheduler | None" = None,
    label_keys: Sequence[str] = (),
    reader: "Reader | None" = None,
) -> Ingested:
    """With a `reader`, each stream's name has to be its path."""
    from ..events.sources.files import Terms, warn_if_no_scheduler
    from ..events.sources.given import record_unclaimed
    from ..events.sources.inputs import record_input
    from .turns import PipeTurns, Turns, TurnsForReader

    log, result, terms = EventLog(writing.db), Ingested(), Terms(cluster, given, label_keys)
    writing.take_lead()
    writing.give_way()  # Opening a pipe can take any time.
    for name, source in streams:
        if reader and reader.takes(name):
            with TurnsForReader(writing, cluster, cast(BinaryIO, source)) as turns:
                result.files += reader.record((path_of(writing.db), name, terms), log, turns)
        else:
            is_pipe = not isinstance(source, Path) and not source.seekable()
            with (PipeTurns if is_pipe else Turns)(writing, cluster) as turns:
                result.files += record_input(log, name, source, terms, turns, _own_files(writing))
        result.appended += turns.appended
        if turns.has_lost_events:
            result.files[-1].problems.append(
                f"A part of {name} is recorded as a gap: after the outage, another writer reached the shared log first."
            )
    if given or not result.files:  # Even with no file, readers find read models from now on.
        with Turns(writing, cluster) as turns:
            if given:
                turns.take()
                record_unclaimed(log, given, result.files)
        result.appended += turns.appended
    warn_if_no_scheduler(log, result.files)
    return result


@contextmanager
def open_input(path: StrPath) -> Generator[BinaryIO]:
    try:
        stream = open(path, "rb")  # noqa: SIM115 (only opening may be reported as a problem of this file)
    except OSError as error:
        raise QueuewhyError(f"{os.fspath(path)} cannot be read: {error.strerror}.") from None
    with stream:
        yield stream if stream.seekable() else Pipe(stream.fileno())


def opened(paths: Iterable[StrPath]) -> Iterable[Input]:
    for path in paths:
        if os.path.isdir(path):
            yield os.fspath(path), Path(path)
        else:
            with open_input(path) as stream:
                yield os.fspath(path), stream


def _own_files(writing: "Writing") -> set[str]:
    """A folder may hold the database. To open and close its files would release SQLite's locks on them."""
    path = os.path.realpath(path_of(writing.db))
    return {path + suffix for suffix in ("", "-wal", "-shm", ".checked", *LOCK_SUFFIXES)}
