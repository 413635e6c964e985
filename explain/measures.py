"""The figures that monitoring scrapes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..events.quantity import to_units
from ..projector.rows import GapRow
from .api import Records
from .audit import audit
from .evictions import Selection, exact_reason, lost
from .periods import Period

_FINDINGS_SECONDS = 3600
Labels = tuple[str | None, ...]


class Measure(NamedTuple):
    name: str
    meaning: str
    labels: tuple[str, ...]
    values: Mapping[Labels, float]


def measures(records: Records) -> list[Measure]:
    preemptions, others, verdicts, findings, gaps = (Counter[Labels]() for _ in range(5))
    seconds: dict[Labels, float] = {}
    with records._explainers() as explainers:  # pyright: ignore[reportPrivateUsage]
        for explainer in explainers:
            history = explainer.history
            for each in Selection().of(history):
                row, labels = each.eviction, (exact_reason(each.eviction), each.eviction.queue)
                if row.reason == "Preempted":
                    preemptions[(*labels, each.verdict.preemptor_queue)] += 1
                else:
                    others[labels] += 1
                verdicts.update([(each.verdict.verdict,)] if each.verdict.verdict else [])
                for (_, resource), amount in lost(row, records.checkpoint):
                    seconds[key] = seconds.get(key := (*labels, resource), 0) + to_units(resource, amount)
            for finding in audit([explainer], Selection(Period(history.now - _FINDINGS_SECONDS))).findings:
                findings[finding.code, finding.severity] += 1
            gaps.update(_apart(history.gaps))
    gaps.update({("not-watched",): 0, ("unreadable-records",): 0})  # An alert on a rise needs the zero.
    victim = "reason", "victim_queue"
    return [
        Measure("preemptions_total", "Preemptions.", (*victim, "preempting_queue"), preemptions),
        Measure("other_evictions_total", "Evictions that were no preemptions.", victim, others),
        Measure(
            "lost_resource_seconds_total", "At most lost, in cores, GiB or pieces.", (*victim, "resource"), seconds
        ),
        Measure("verdicts_total", "Preemptions by verdict.", ("verdict",), verdicts),
        Measure("findings", "The audit's findings about the last hour.", ("code", "severity"), findings),
        Measure("recording_gaps_total", "Gaps in the recording.", ("kind",), gaps),
    ]


def _apart(gaps: list[GapRow]) -> Iterator[Labels]:
    """One outage leaves a gap for each kind of object. Those that overlap count once."""
    ends: dict[str, int] = {}
    for gap in sorted(gaps, key=lambda gap: gap.from_time):
        if gap.from_time > ends.get(gap.kind, -1):
            yield (gap.kind,)
        ends[gap.kind] = max(gap.to_time, ends.get(gap.kind, 0))
