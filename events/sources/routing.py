"""Finds the one source that reads an object, and gives each source a recorder for its stream."""

from collections.abc import Sequence

from ..event import Stream
from ..facts.cluster import CLUSTER_STREAM
from ..log import EventLog
from ..schedulers import descriptor_of, sharing_a_clock_with
from . import cluster
from .guarded import GuardedRecorder
from .kinds import Kind
from .objects import Object
from .recorder import Extent
from .schedulers import scheduler_sources
from .source import Source


class Router:
    def __init__(self, label_keys: Sequence[str] = ()) -> None:
        """`label_keys` are those of the labels to record of each job."""
        self._label_keys = label_keys
        self.sources: dict[str, Source] = {CLUSTER_STREAM: cluster.SOURCE, **scheduler_sources()}
        kinds = [(name, kind) for name, source in self.sources.items() for kind in source.kinds]
        self._by_kind = {(kind.group, kind.kind): name for name, kind in kinds}
        self._by_plural = {(kind.group, kind.plural): name for name, kind in kinds}
        # A scheduler's other kinds explain nothing, but a file that has them is of the right sort.
        self._by_group = {kind.group: name for name, kind in kinds if name != CLUSTER_STREAM}
        if len(self._by_kind) < len(kinds):
            raise TypeError("two sources read the same kind")

    def source_of(self, obj: Object) -> str | None:
        """The name of the source, which is also that of its stream."""
        if obj.subject:
            for name, source in self.sources.items():
                if source.wants_event(obj):
                    return name
            return None
        group = obj.api_version.rpartition("/")[0]
        return self._by_kind.get((group, obj.kind)) or self._by_group.get(group)

    def source_of_resource(self, group: str, plural: str) -> str | None:
        return self._by_plural.get((group, plural))

    def recorders(self, log: EventLog, cluster_name: str) -> dict[str, GuardedRecorder]:
        extents = {name: Extent() for name in self.sources}
        recorders = {
            name: GuardedRecorder(
                log,
                Stream(cluster_name, name),
                source.comparer,
                extents[sharing_a_clock_with(name)[0]],
                self._label_keys,
            )
            for name, source in self.sources.items()
        }
        for recorder in recorders.values():
            recorder.look_for_erasures()
        return recorders


def needed_kinds(scheduler: str) -> list[Kind]:
    """The cluster's kinds that a scheduler cannot be explained without."""
    return [kind for kind in cluster.SOURCE.kinds if kind.first_fact in descriptor_of(scheduler).needs]
