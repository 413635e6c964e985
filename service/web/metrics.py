"""The metrics, worked out from the read models, so that a restart does not reset them."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from threading import Lock

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ...events.database import open_for_reading
from ...explain.api import Records
from ...explain.measures import Measure, measures
from ..health import Health
from ..recording import Writer
from .access import Gate

_REST = 20  # After working the figures out, it rests this many times as long.


class Metrics:
    def __init__(self, gate: Gate, health: Health, writer: Writer | None) -> None:
        self._gate, self._health, self._writer = gate, health, writer
        self._known: dict[str | None, tuple[float, list[Measure]]] = {}
        self._lock = Lock()

    def text(self, cluster: str | None) -> bytes:
        return generate_latest(_Fixed([*map(_family, self._measures(cluster or self._gate.cluster)), *self._own()]))

    def _measures(self, cluster: str | None) -> list[Measure]:
        with self._lock:
            if (start := time.monotonic()) >= self._known.get(cluster, (0, []))[0]:
                now = self._gate.watched_until(cluster)
                with closing(open_for_reading(self._gate.db)) as db:
                    found = measures(Records(db, cluster, self._gate.checkpoint_interval, _now=now))
                took = time.monotonic() - start
                self._known[cluster] = start + (_REST * took if took > 0.25 else 0), found
            return self._known[cluster][1]

    def _own(self) -> Iterator[Metric]:
        waiting, seconds = self._writer.lag if self._writer else (0, 0)
        yield GaugeMetricFamily("queuewhy_projection_lag_objects", "Objects received and not yet projected.", waiting)
        yield GaugeMetricFamily("queuewhy_projection_lag_seconds", "How long the oldest of them has waited.", seconds)
        yield GaugeMetricFamily("queuewhy_ready", "Whether all is being recorded.", not self._health.problems)


class _Fixed:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _family(measure: Measure) -> Metric:
    kind = CounterMetricFamily if measure.name.endswith("_total") else GaugeMetricFamily
    family = kind(f"queuewhy_{measure.name}", measure.meaning, labels=measure.labels)
    for labels, value in measure.values.items():
        family.add_metric([label or "" for label in labels], value)
    return family
