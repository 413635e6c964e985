"""The topics that one look at the read models finds. What several hooks need is worked out once."""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple, get_args

from ...events.cached import cached_property
from ...explain import topics
from ...explain.audit import audit
from ...explain.evictions import group_by
from ...explain.explainer import Explainer
from ...explain.notices import Occasion, hopeless_waits, stops_since
from ...explain.periods import Period
from ...explain.selection import Selection
from ...explain.topics import Topic
from ...projector.history import History
from ...rules.terms import Severity
from ..looking import Explainers

_ByNamespace = dict[str, list[Occasion]]


class Found(NamedTuple):
    explainer: Explainer[History]
    topic: Topic


class Survey:
    def __init__(self, explainers: Explainers, namespaces: Collection[str], now: int) -> None:
        """`namespaces` are those that have a hook."""
        self._explainers, self._namespaces, self._now = explainers, namespaces, now
        self._stops_since = cache(self._stops)
        self._findings_since = cache(self._findings)

    def of_namespace(self, namespace: str, since: int, began: int) -> Iterator[Found]:
        for explainer, stops, waits in zip(self._explainers, self._stops_since(since), self._waits, strict=True):
            new_stops = [stop for stop in stops.get(namespace, []) if stop.time >= began]
            of_waits = (topics.of_wait(wait, self._now) for wait in waits.get(namespace, []))
            for topic in (*topics.of_stops(explainer.history, new_stops), *of_waits):
                yield Found(explainer, topic)

    def findings(self, least: Severity, since: int) -> Iterator[Found]:
        rank = get_args(Severity).index
        return (found for severity, found in self._findings_since(since) if rank(severity) <= rank(least))

    @cached_property
    def _waits(self) -> list[_ByNamespace]:
        return self._of_each(lambda explainer: hopeless_waits(explainer, self._namespaces))

    def _of_each(self, find: Callable[[Explainer[History]], list[Occasion]]) -> list[_ByNamespace]:
        return [group_by(find(explainer), lambda found: found.workload.namespace) for explainer in self._explainers]

    def _stops(self, since: int) -> list[_ByNamespace]:
        return self._of_each(lambda explainer: stops_since(explainer.history, since))

    def _findings(self, since: int) -> list[tuple[Severity, Found]]:
        return [
            (finding.severity, Found(explainer, topics.of_finding(explainer.history, finding, since, self._now)))
            for explainer in self._explainers
            for finding in audit([explainer], Selection(Period(since))).findings
        ]
