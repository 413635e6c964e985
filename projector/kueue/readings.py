"""What each LocalQueue had consumed at one moment, for admission fair sharing.

Kueue writes that into the LocalQueue's status at each sampling. In between it charges each admission in memory alone.
"""

from collections import Counter
from collections.abc import Sequence

from ...events.event import Stream
from ...events.facts.configuration import QueueReported
from ...events.log import EventLog
from ...rules.kueue.recent_usage import Average, Consumed, LocalQueueKey
from ...rules.kueue.setup import Setup
from ...rules.terms import FlavorResource
from ..moment import Moment
from ..queries.spans import SpanQueries
from ..rows import unpack
from ..settings import Settings

_NEAR_SECONDS = 1


class RecordedReadings:
    """These are `Readings`. A LocalQueue is read only when the rules ask for it."""

    def __init__(
        self, log: EventLog, stream: Stream, spans: SpanQueries, settings: Settings[Setup], moment: Moment
    ) -> None:
        self._log, self._stream, self._spans, self._settings, self._moment = log, stream, spans, settings, moment
        self._known: dict[LocalQueueKey, Sequence[Consumed]] = {}

    def __call__(self, local_queue: LocalQueueKey) -> Sequence[Consumed]:
        if local_queue not in self._known:
            self._known[local_queue] = self._read(local_queue)
        return self._known[local_queue]

    def _read(self, local_queue: LocalQueueKey) -> Sequence[Consumed]:
        moment, setup = self._moment, self._settings.at(self._moment)
        spec = setup.local_queues.get(local_queue)
        if spec is None:
            return ()
        version = moment.version or self._log.version_at(self._stream, moment.time + 1) - 1
        uid = self._settings.uid_of(spec.identity, version) or ""
        samples = [
            (event.resource_version, Average(fact.consumed, fact.sampled_at))
            for event in self._log.around(self._stream.cluster, uid, QueueReported.type, version, 1)
            if isinstance(fact := event.fact, QueueReported) and fact.consumed is not None
        ]
        if not samples or samples[0][0] > version:
            return ()
        (sampled_version, sample), *later = samples
        readings = [self._charged(setup, local_queue, sample, sampled_version, version).consumed, sample.consumed]
        # Kueue takes a sample into its memory a moment before or after a watcher sees it.
        readings += [average.consumed for _, average in later if average.time <= moment.time + _NEAR_SECONDS]
        return [reading for index, reading in enumerate(readings) if reading not in readings[:index]]

    def _charged(self, setup: Setup, local_queue: LocalQueueKey, average: Average, since: int, until: int) -> Average:
        """With the admissions between two resourceVersions.

        Mirrors `updateAfsConsumedUsage` in pkg/controller/core/workload_controller.go.
        """
        in_queue = self._spans.holding_in([setup.local_queues[local_queue].queue], "version", since, until)
        spans = [span for span in in_queue if (span.namespace, span.local_queue) == local_queue]
        seen_runs: set[tuple[str, int]] = set()
        for span in sorted(spans, key=lambda span: span.from_version):
            is_new = (span.uid, span.run) not in seen_runs and span.from_version > since
            seen_runs.add((span.uid, span.run))
            if is_new and span.from_time >= average.time:
                held = Counter[FlavorResource]()
                for other in spans:
                    if other.from_version <= span.from_version < other.to_version:
                        held.update(unpack(other.held or "[]"))
                average = average.moved_to(span.from_time, held, setup.options)
                average = average.with_penalty(unpack(span.held or "[]"), setup.options)
        return average
