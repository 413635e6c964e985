"""The figures that monitoring scrapes."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..events.quantity import to_units
from ..projector.disruptions.rows import DisruptionRow
from ..projector.history import History
from ..projector.moment import FOREVER
from ..rules.disruptions.deletions import SAYS_WHY_SECONDS
from .amounts import lost_work
from .api import Records
from .audit import audit
from .disruptions import disrupted_work
from .evictions import group_by
from .gaps import outages
from .gauges import Gauges, Labels, bounded
from .periods import Period
from .reasons import exact_reason
from .selection import Selection

_FINDINGS_SECONDS = 3600


class Measure(NamedTuple):
    name: str
    meaning: str
    labels: tuple[str, ...]
    values: Mapping[Labels, float]


def measures(records: Records) -> list[Measure]:
    preemptions = Counter[Labels]()
    other_evictions = Counter[Labels]()
    lost_seconds = defaultdict[Labels, float](float)
    incidents = defaultdict[Labels, set[str]](set)
    disrupted_seconds = defaultdict[Labels, float](float)
    verdicts = Counter[Labels]()
    findings = Counter[Labels]()
    gaps = Counter[Labels]()
    gauges = Gauges(records.checkpoint)
    with records._explainers() as explainers:  # pyright: ignore[reportPrivateUsage]
        for explainer in explainers:
            history = explainer.history
            gauges.add(explainer)
            for judged in Selection().evictions(history):
                row, verdict = judged.eviction, judged.verdict
                reason = exact_reason(row)
                if row.reason == "Preempted":
                    preemptions[reason, row.queue, verdict.preemptor_queue] += 1
                else:
                    other_evictions[reason, row.queue] += 1
                if verdict.verdict:
                    verdicts[(verdict.verdict,)] += 1
                for (_, resource), amount in lost_work(row, records.checkpoint):
                    lost_seconds[reason, row.queue, resource] += to_units(resource, amount)
            for row in _settled_disruptions(history):
                incidents[row.cause, row.queue].add(row.incident)
                for (_, resource), amount in disrupted_work(row, records.checkpoint):
                    disrupted_seconds[row.cause, row.queue, resource] += to_units(resource, amount)
            last_hour = Selection(Period(history.now - _FINDINGS_SECONDS))
            findings.update((finding.code, finding.severity) for finding in audit([explainer], last_hour).findings)
            for kind, of_kind in group_by(history.gaps.ever, lambda gap: gap.kind).items():
                gaps[(kind,)] += len(outages(of_kind))
    gaps.update({("not-watched",): 0, ("unreadable-records",): 0})  # An alert on a rise needs the zero.
    victim = "reason", "victim_queue"
    return [
        Measure("preemptions_total", "Preemptions.", (*victim, "preempting_queue"), preemptions),
        Measure("other_evictions_total", "Evictions that were no preemptions.", victim, other_evictions),
        Measure(
            "lost_resource_seconds_total", "At most lost, in cores, GiB or pieces.", (*victim, "resource"), lost_seconds
        ),
        Measure(
            "disruptions_total",
            "Times that something other than the scheduler stopped a job's pods.",
            ("cause", "queue"),
            {labels: len(ids) for labels, ids in incidents.items()},
        ),
        Measure(
            "disrupted_resource_seconds_total",
            "At most lost to disruptions, in cores, GiB or pieces.",
            ("cause", "queue", "resource"),
            disrupted_seconds,
        ),
        Measure("verdicts_total", "Preemptions by verdict.", ("verdict",), verdicts),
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


def _settled_disruptions(history: History) -> list[DisruptionRow]:
    """A counter must not fall, and what looks like a deletion may in a moment prove to be a consequence."""
    rows = (item.disruption for item in Selection().disruptions(history))
    unsettled_from = (history.watched_until or FOREVER) - SAYS_WHY_SECONDS
    return [row for row in rows if row.time < unsettled_from or row.cause not in ("deleted", "unknown")]
