"""The metrics, worked out from the read models, so that a restart does not reset them."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from threading import Lock
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ...events.database import open_for_reading
from ...events.heartbeat import heartbeats
from ...events.text import plain
from ...explain.api import Records
from ...explain.gauges import Labels
from ...explain.measures import Measure, measures
from ..health import Health
from ..hooks.metrics import REGISTRY as OF_HOOKS
from ..recording import Writer
from .access import Gate

# Figures that are slow to work out are reused for a multiple of that time, so that scrapes cannot keep a core busy.
_SLOW_SECONDS = 0.25
_REUSE_FACTOR = 20


class _Cached(NamedTuple):
    expires: float  # by the monotonic clock
    measures: list[Measure]


class Metrics:
    def __init__(self, gate: Gate, health: Health, writer: Writer | None) -> None:
        self._gate, self._health, self._writer = gate, health, writer
        self._cache: dict[str | None, _Cached] = {}  # by cluster
        self._lock = Lock()

    def text(self, cluster: str | None) -> bytes:
        of_cluster = [_family(measure) for measure in self._measures(cluster or self._gate.cluster)]
        return generate_latest(_FixedCollector([*of_cluster, *self._of_service(cluster or self._gate.cluster)]))

    def _measures(self, cluster: str | None) -> list[Measure]:
        with self._lock:
            start, cpu_before = time.monotonic(), time.thread_time()
            cached = self._cache.get(cluster)
            if cached and start < cached.expires:
                return cached.measures
            now = self._gate.watched_until(cluster)
            with closing(open_for_reading(self._gate.db)) as db:
                fresh = measures(Records(db, cluster, self._gate.checkpoint_interval, _now=now))
            seconds = time.thread_time() - cpu_before  # Time spent waiting for a core must not delay an alert further.
            reuse_seconds = _REUSE_FACTOR * seconds if seconds > _SLOW_SECONDS else 0
            self._cache[cluster] = _Cached(start + reuse_seconds, fresh)
            return fresh

    def _of_service(self, cluster: str | None) -> Iterator[Metric]:
        with closing(open_for_reading(self._gate.db)) as db:
            beats = {name: beat for name, beat in heartbeats(db).items() if cluster in (None, name)}
        now = time.time()
        ages: dict[Labels, float] = {(name,): now - beat.time for name, beat in beats.items()}
        if ages:  # Clusters that were only ingested have none.
            yield _family(Measure("heartbeat_age_seconds", "Since the recorder's last heartbeat.", ("cluster",), ages))
        is_ready = not self._health.problems and all(beat.is_fresh(now) for beat in beats.values())
        waiting, seconds = self._writer.lag if self._writer else (0, 0)
        yield GaugeMetricFamily("queuewhy_projection_lag_objects", "Objects received and not yet projected.", waiting)
        yield GaugeMetricFamily("queuewhy_projection_lag_seconds", "How long the oldest of them has waited.", seconds)
        yield GaugeMetricFamily("queuewhy_ready", "Whether all is being recorded.", is_ready)
        if cluster == self._gate.cluster:  # A peer's scraper has no business with the names of this cluster's hooks.
            yield from (family for family in OF_HOOKS.collect() if family.samples)
        yield GaugeMetricFamily("queuewhy_lacks", "How many things it goes on without.", len(self._health.lacks))


class _FixedCollector:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _family(measure: Measure) -> Metric:
    family_type = CounterMetricFamily if measure.name.endswith("_total") else GaugeMetricFamily
    family = family_type(f"queuewhy_{measure.name}", measure.meaning, labels=measure.labels)
    for labels, value in measure.values.items():
        family.add_metric([plain(label or "") for label in labels], value)
    return family
