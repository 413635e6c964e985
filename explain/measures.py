"""The figures that monitoring scrapes."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ..events.quantity import to_units
from ..projector.history import History
from ..projector.moment import FOREVER
from ..rules.disruptions.deletions import SAYS_WHY_SECONDS
from .api import Records
from .audit import audit
from .disruptions import disrupted_work
from .evictions import group_by
from .gaps import outages
from .gauges import Gauges, Labels, bounded
from .periods import Period
from .selection import Selection

_FINDINGS_SECONDS = 3600


class Measure(NamedTuple):
    name: str
    meaning: str
    labels: tuple[str, ...]
    values: Mapping[Labels, float]


def measures(records: Records) -> list[Measure]:
    stops = _Stops(records.checkpoint)
    findings = Counter[Labels]()
    gaps = Counter[Labels]()
    gauges = Gauges(records.checkpoint)
    with records._explainers() as explainers:  # pyright: ignore[reportPrivateUsage]
        for explainer in explainers:
            history = explainer.history
            gauges.add(explainer)
            stops.add(history)
            last_hour = Selection(Period(history.now - _FINDINGS_SECONDS))
            findings.update((finding.code, finding.severity) for finding in audit([explainer], last_hour).findings)
            for kind, of_kind in group_by(history.gaps.ever, lambda gap: gap.kind).items():
                gaps[(kind,)] += len(outages(of_kind))
    gaps.update({("not-watched",): 0, ("unreadable-records",): 0})  # An alert on a rise needs the zero.
    victim = "reason", "victim_queue"
    return [
        Measure("preemptions_total", "Preemptions.", (*victim, "preempting_queue"), stops.preemptions),
        Measure("other_evictions_total", "Evictions that were no preemptions.", victim, stops.other_evictions),
        Measure(
            "lost_resource_seconds_total",
            "At most lost, in cores, GiB or pieces.",
            (*victim, "resource"),
            _in_units(stops.lost),
        ),
        Measure(
            "disruptions_total",
            "Times that something other than the scheduler stopped a job's pods.",
            ("cause", "queue"),
            stops.incidents,
        ),
        Measure(
            "disrupted_resource_seconds_total",
            "At most lost to disruptions, in cores, GiB or pieces.",
            ("cause", "queue", "resource"),
            _in_units(stops.disrupted),
        ),
        Measure("verdicts_total", "Preemptions by verdict.", ("verdict",), stops.verdicts),
        Measure("findings", "The audit's findings about the last hour.", ("code", "severity"), findings),
        Measure("recording_gaps_total", "Gaps in the recording.", ("kind",), gaps),
        *_of_gauges(gauges),
    ]


def _of_gauges(gauges: Gauges) -> list[Measure]:
    queues = "victim_queue", "preempting_queue"
    return [
        Measure("recent_evictions", "Evictions in the window.", ("window", "reason"), bounded(gauges.evictions, 1)),
        Measure(
            "recent_preempted_resource_seconds",
            "At most lost to preemptions in the window, in cores, GiB or pieces.",
            ("window", "resource", *queues),
            bounded(gauges.preempted_seconds, 2),
        ),
        Measure("recent_disruptions", "Disruptions in the window.", ("window", "cause"), gauges.disruptions),
        Measure(
            "recent_disrupted_resource_seconds",
            "At most lost to disruptions in the window, in cores, GiB or pieces.",
            ("window", "resource", "cause"),
            gauges.disrupted_seconds,
        ),
        Measure(
            "preemption_loops", "Loops with a round in the last hour.", ("state", *queues), bounded(gauges.loops, 1)
        ),
        Measure("waiting_workloads", "Workloads that wait now.", ("cause", "queue"), bounded(gauges.waiting, 1)),
        Measure("longest_wait_seconds", "The longest present wait.", ("queue",), bounded(gauges.longest_wait, 0, max)),
    ]


def _in_units(amount_seconds: Mapping[Labels, float]) -> dict[Labels, float]:
    """The last label is the resource."""
    return {labels: to_units(labels[-1] or "", value) for labels, value in amount_seconds.items()}


class _Stops:
    """The counters of evictions and disruptions. Losses are in amount-seconds."""

    def __init__(self, checkpoint: int | None) -> None:
        self._checkpoint = checkpoint
        self.preemptions = Counter[Labels]()
        self.other_evictions = Counter[Labels]()
        self.verdicts = Counter[Labels]()
        self.lost = Counter[Labels]()
        self.incidents = Counter[Labels]()
        self.disrupted = Counter[Labels]()

    def add(self, history: History) -> None:
        sums = history.sums
        for (kind, *labels), part in sums.of_evictions(["kind", "reason", "queue", "preempting_queue"]).items():
            if kind == "Preempted":
                self.preemptions[tuple(labels)] += part.count
            else:
                self.other_evictions[tuple(labels[:-1])] += part.count
        self.verdicts.update({key: part.count for key, part in sums.of_evictions(["verdict"]).items() if all(key)})
        for labels, part in sums.of_evictions(["reason", "queue"], self._checkpoint).items():
            self.lost.update({(*labels, resource): lost for resource, lost in part.lost.items()})
        for labels, part in sums.of_disruptions(["reason", "queue"], self._checkpoint).items():
            self.incidents[labels] += part.count
            self.disrupted.update({(*labels, resource): lost for resource, lost in part.lost.items()})
        self._take_back_unsettled(history)

    def _take_back_unsettled(self, history: History) -> None:
        """A counter must not fall, and what looks like a deletion may in a moment prove to be a consequence."""
        since = (history.watched_until or FOREVER) - SAYS_WHY_SECONDS
        recent = (item.disruption for item in history.disruptions.during(since, FOREVER))
        unsettled = [row for row in recent if row.cause in ("deleted", "unknown")]
        for row in unsettled:
            for (_, resource), lost in disrupted_work(row, self._checkpoint):
                self.disrupted[row.cause, row.queue, resource] -= int(lost)
        for cause, queue, incident in {(row.cause, row.queue, row.incident) for row in unsettled}:
            pods = (item.disruption for item in history.disruptions.of_incident(incident))
            if not any((row.cause, row.queue) == (cause, queue) and row.time < since for row in pods):
                self.incidents[cause, queue] -= 1
        self.incidents = +self.incidents
        self.disrupted = Counter({key: lost for key, lost in self.disrupted.items() if key[:-1] in self.incidents})
