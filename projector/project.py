"""Brings the read models up to the end of the log."""

import gc
from collections.abc import Iterator, Mapping

from sqlite_utils import Database

from ..events.event import Stream
from ..events.facts.base import Fact
from ..events.facts.cluster import CLUSTER_STREAM
from ..events.log import EventLog, sharing_a_clock
from ..events.removal import Removed
from ..events.schedulers import SCHEDULERS, descriptor_of
from ..events.undeleted import Undeleted
from .cluster.projection import ClusterProjection
from .disruptions.projection import DisruptionProjection
from .forgetting import forget_pruned
from .moment import Moment
from .projection import OpenFolds, Projection, streams_with_postponed_verdicts
from .queries.streams import recorded_streams, streams_to_sum
from .schema import create_afresh, projected_position, save_position
from .sums import update_sums
from .tables import StreamTables

_MOST_OPEN_FOLDS = 10_000  # workloads of one stream


def catch_up(
    db: Database, pruned: Mapping[str, Removed] | None = None, ahead: dict[Stream, OpenFolds] | None = None
) -> int:
    """This joins the caller's transaction, so rows and position are committed together.

    `pruned` has what each cluster has lost since the last time. `ahead` is what `ProjectingAhead` keeps between
    its steps, and with it the sums and the latest verdicts are left for later.
    Gives how much old work was done again, in events and rows.
    """
    log, position = EventLog(db), projected_position(db)
    if position is None:
        create_afresh(db)
    else:
        for cluster, removed in (pruned or {}).items():
            forget_pruned(db, cluster, removed)
            Undeleted(db).forget_pruned()
    # New events of one stream can date those of another. The cluster's comes before those that read it.
    affected = dict.fromkeys(
        sharer for stream in log.streams(after=position or 0) for sharer in sharing_a_clock(stream)
    )
    workloads: dict[Stream, set[str]] = {}
    cluster_objects: dict[str, dict[str, Moment]] = {}
    done_again = 0
    for stream in sorted(affected, key=lambda stream: stream.scheduler != CLUSTER_STREAM):
        projection = projection_of(db, stream)
        if isinstance(projection, Projection):
            projection.run(position or 0, None if ahead is None else ahead.setdefault(stream, {}))
            workloads[stream] = projection.written
            done_again += projection.done_again
        else:
            projection.run(position or 0)
            cluster_objects[stream.cluster] = projection.written
            for reader in (reader for reader in recorded_streams(db) if reader.cluster == stream.cluster):
                descriptor_of(reader.scheduler).projection()(db, reader).review(position or 0)
    for cluster in dict.fromkeys(stream.cluster for stream in affected):
        for stream in (Stream(cluster, scheduler) for scheduler in SCHEDULERS):
            DisruptionProjection(db, stream).run(workloads.get(stream, ()), cluster_objects.get(cluster, {}))
    if ahead is None:
        for stream in streams_with_postponed_verdicts(db):
            descriptor_of(stream.scheduler).projection()(db, stream).judge_postponed()
        for stream in streams_to_sum(db):
            update_sums(StreamTables(db, stream))
    Undeleted(db).catch_up(_first_facts())
    save_position(db, log.position())
    return done_again


class ProjectingAhead:
    """Catches up in the middle of one transaction, so that little is left to do at its end.

    The sums and the latest verdicts are left for the usual `catch_up`, which has to come before the commit.
    """

    def __init__(self, db: Database) -> None:
        self._db, self._log = db, EventLog(db)
        self._open_folds: dict[Stream, OpenFolds] = {}
        self._next_position = 0

    def step(self) -> None:
        """Some old work is done again each time, so this waits for as many new events."""
        if self._log.position() >= self._next_position:
            self.catch_up()

    def catch_up(self) -> None:
        """It does nothing if the new events are older history, for which much is done again."""
        if self._log.reaches_far_back(projected_position(self._db) or 0):
            return
        self._next_position = self._log.position() + catch_up(self._db, ahead=self._open_folds)
        gc.collect(1)  # Verdicts leave cycles behind, and a command seldom collects by itself.
        for folds in self._open_folds.values():
            for key in list(folds)[:-_MOST_OPEN_FOLDS]:  # those that have been quiet for longest
                del folds[key]


def rebuild(db: Database) -> None:
    create_afresh(db)
    catch_up(db)


def projection_of(db: Database, stream: Stream) -> Projection | ClusterProjection:
    if stream.scheduler == CLUSTER_STREAM:
        return ClusterProjection(db, stream)
    projection_type: type[Projection] = descriptor_of(stream.scheduler).projection()
    return projection_type(db, stream)


def _first_facts() -> Iterator[type[Fact]]:
    from ..events.sources.routing import Router  # A question should not pay for loading the sources.

    yield from (kind.first_fact for source in Router().sources.values() for kind in source.kinds if kind.facts)
