"""Prunes a cluster's old history a batch at a time, for a service that goes on recording in between."""

from ..events.event import Stream
from ..events.times import DAY
from .pruning import prune_batch
from .queries.streams import coverage_of, streams_of
from .tables import StreamTables
from .writing import Writing

_OBJECTS_PER_BATCH = 500  # workloads, pods and Jobs. All that ended within one second go together.
_STEPS_PER_SHORT_PERIOD = 10
_NTH_END = """
    SELECT since FROM model_workloads JOIN model_streams USING (stream)
        WHERE cluster = :cluster AND phase IN ('finished', 'deleted') AND since >= :start AND since < :end
    UNION ALL SELECT to_time FROM model_cluster_objects JOIN model_streams USING (stream)
        WHERE cluster = :cluster AND to_time >= :start AND to_time < :end
    ORDER BY 1 LIMIT 1 OFFSET :count"""


class Retention:
    def __init__(self, cluster: str, seconds: int) -> None:
        """`seconds` is how long the details are kept at least."""
        self._cluster, self._seconds = cluster, seconds
        # Whole days go at once, so that a day has one total.
        self._step = DAY if seconds >= DAY else max(1, seconds // _STEPS_PER_SHORT_PERIOD)
        self._reached = 0

    def is_due(self, now: int) -> bool:
        return self._reached < self._goal(now)

    def prune_some(self, writing: Writing, now: int) -> int:
        """Prunes the oldest batch, and returns how many events that removed. The caller leads the cluster."""
        goal = self._goal(now)
        start = max(self._reached, self._pruned_before(writing))
        values = {"cluster": self._cluster, "start": start, "end": goal, "count": _OBJECTS_PER_BATCH - 1}
        before = next((last_end + 1 for (last_end,) in writing.db.conn.execute(_NTH_END, values)), goal)
        next_midnight = before + -before % DAY
        removed = prune_batch(writing, self._cluster, before, totalled_until=min(goal, next_midnight))
        self._reached = before
        return removed

    def _goal(self, now: int) -> int:
        oldest_kept = now - self._seconds
        return oldest_kept - oldest_kept % self._step

    def _pruned_before(self, writing: Writing) -> int:
        streams: list[Stream] = streams_of(writing.db, self._cluster)
        return max((coverage_of(StreamTables(writing.db, stream)).pruned_before for stream in streams), default=0)
