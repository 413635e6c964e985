"""Judges each recorded enqueue decision again, on the state that it was made in."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple, cast

from msgspec.structs import replace

from ...events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ...events.facts.volcano import QueueSpecified
from ...events.times import to_datetime
from ...projector.moment import FOREVER, Moment
from ...projector.volcano.history import VolcanoHistory, group_in
from ...rules.terms import Progress
from ...rules.volcano import enqueue
from ...rules.volcano.lint import flaws
from ...rules.volcano.setup import ROOT, Setup
from ...rules.volcano.snapshot import Snapshot
from ..answers.base import Note, Workload
from ..answers.whatif import Admission, Figures, Refusal, Timeline, Totals
from ..findings import from_flaws
from ..formats import listing
from ..viewer import as_workload
from ..whatif.outcomes import JobResult, Outcome, Outcomes, Scenarios
from ..whatif.proposal import Proposal, Setting
from ..wording import say

_AMOUNTS = "guarantee", "deserved", "capability"
_RULE = "enqueueRule"
_CYCLE_SECONDS = 2  # A group that stayed Pending for longer was refused.


class _Decision(NamedTuple):
    """A moment at which Volcano enqueued or refused a PodGroup."""

    time: int
    version: int  # just before an admission. A refusal writes nothing, and so has FOREVER.
    uid: str


def scenarios(history: VolcanoHistory, start: int, end: int, proposal: Proposal, progress: Progress) -> Scenarios:
    proposal = proposal.against(history.settings.specs_until(end))
    rule, edits = _read_settings(history, end, proposal)
    final_setup = history.settings.at(Moment.at(end))
    existing_flaws = set(flaws(final_setup))
    added_flaws = [flaw for flaw in flaws(_changed(final_setup, proposal, edits)) if flaw not in existing_flaws]

    @lru_cache(maxsize=1)  # The decisions come in order, so a setup that was replaced is not needed again.
    def with_changes(setup: Setup) -> Setup:
        return _changed(setup, proposal, edits)

    recorded, baseline, changed = _TimelineBuilder(), _TimelineBuilder(), _TimelineBuilder()
    workloads: dict[str, Workload] = {}
    changes_something = rule != "shipped"
    decisions = sorted(_decisions(history, start, end))
    for done, (time, version, uid) in enumerate(decisions):
        was_admitted = version != FOREVER
        snapshot = history.snapshot_at(Moment.after(version, time) if was_admitted else Moment.at(time))
        row, group = history.workloads.get(uid), snapshot.groups.get(uid)
        if row and group:
            workload = workloads[uid] = as_workload(row, group.queue)
            changed_snapshot = Snapshot(with_changes(snapshot.setup), snapshot.groups, snapshot.occupants)
            changes_something = changes_something or _contents(changed_snapshot.setup) != _contents(snapshot.setup)
            recorded.add(workload, time, None if was_admitted else enqueue.Refusal("insufficient-quota"))
            baseline.add(workload, time, enqueue.refusal(snapshot, group))
            changed.add(workload, time, enqueue.refusal(changed_snapshot, group, rule))
        progress(done / len(decisions))
    return Scenarios(
        method="re-judged",
        changes=proposal.described("Volcano") if changes_something or not decisions else [],
        hypothetical=rule != "shipped",
        # Timing plays no part in a re-judging, so one run is all there is.
        outcomes=Outcomes(recorded.outcome(), [baseline.outcome()], [changed.outcome()]),
        baseline=baseline.timeline(),
        changed=changed.timeline(),
        workload=workloads.__getitem__,
        findings=from_flaws("volcano/findings", added_flaws),
        assumptions=[Note(code="re-judged", message=say("volcano/whatif.re-judged", len(decisions)))],
    )


def _read_settings(history: VolcanoHistory, end: int, proposal: Proposal) -> tuple[enqueue.Rule, list[Setting]]:
    """Gives the enqueue rule to try, and the edits of queues, checked."""
    settings = [Setting.read(text, (*_AMOUNTS, "weight", "parent"), [_RULE]) for text in proposal.settings]
    rules = [setting.choice(*enqueue.RULES) for setting in settings if setting.name is None]
    edits = [setting for setting in settings if setting.name is not None]
    if edits:
        all_queues = Snapshot(Setup(proposal.replacing(proposal.recorded.values())), history.groups_at(Moment.at(end)))
        for edit in edits:
            _check(edit, all_queues)
    return cast(enqueue.Rule, rules[-1] if rules else "shipped"), edits


class _TimelineBuilder:
    """Keeps each PodGroup's first admission, or else its last refusal."""

    def __init__(self) -> None:
        self._admissions: dict[str, Admission] = {}
        self._refusals: dict[str, Refusal] = {}

    def add(self, workload: Workload, time: int, refusal: enqueue.Refusal | None) -> None:
        if workload.uid in self._admissions:  # The later decisions about it would not have come up.
            return
        self._refusals.pop(workload.uid, None)
        if refusal is None:
            self._admissions[workload.uid] = Admission(time=to_datetime(time), workload=workload)
        else:
            refused = Refusal(time=to_datetime(time), workload=workload, cause=refusal.cause, blocked_at=refusal.level)
            self._refusals[workload.uid] = refused

    def totals(self) -> Totals:
        admitted = Counter(admission.workload.queue or "" for admission in self._admissions.values())
        refused = Counter(refusal.workload.queue or "" for refusal in self._refusals.values())
        return Totals(
            total=Figures(queue=None, admitted=admitted.total(), not_admitted=refused.total()),
            queues=[
                Figures(queue=queue, admitted=admitted[queue], not_admitted=refused[queue])
                for queue in sorted(admitted | refused)
            ],
        )

    def outcome(self) -> Outcome:
        jobs = {uid: JobResult(admission.time.timestamp()) for uid, admission in self._admissions.items()}
        return Outcome(self.totals(), jobs)

    def timeline(self) -> Timeline:
        totals = self.totals()
        return Timeline(
            total=totals.total,
            queues=totals.queues,
            admissions=list(self._admissions.values()),
            evictions=[],
            refusals=list(self._refusals.values()),
        )


def _decisions(history: VolcanoHistory, start: int, end: int) -> Iterator[_Decision]:
    """Volcano decides in every cycle. Of a long wait, the first refusal and the last are taken."""
    for uid in {span.uid for span in history.spans.during("time", start - 1, end, "waiting")}:
        spans = history.spans.of(uid)
        for is_pending, group in groupby(spans, key=lambda span: group_in(span).phase == "Pending"):
            wait = list(group)
            first, last = wait[0], wait[-1]
            since = max(start, first.from_time)
            if not is_pending or last.to_time < start or since > end:
                continue
            last_refusal = end if last.to_time > end else last.to_time - _CYCLE_SECONDS
            if last_refusal > first.from_time and last_refusal >= since:
                first_refusal = min(since + 1, last_refusal)
                yield from (_Decision(time, FOREVER, uid) for time in {first_refusal, last_refusal})
            if last is not spans[-1] and last.to_time <= end:
                yield _Decision(last.to_time, last.to_version - 1, uid)


def _check(setting: Setting, snapshot: Snapshot) -> None:
    if setting.name != "*" and setting.name not in snapshot.setup.queues:
        raise setting.refuse("no Queue of that name was recorded")
    if setting.flavor or (setting.field in _AMOUNTS) != bool(setting.resource):
        raise setting.refuse(f"only {listing(_AMOUNTS)} take a resource, and they need one, as in deserved.cpu=8")
    if setting.resource and setting.resource not in snapshot.resources:
        raise setting.refuse(f"the resource must be {listing(snapshot.resources, 12, 'or')}")


def _changed(setup: Setup, proposal: Proposal, edits: list[Setting]) -> Setup:
    specs = proposal.replacing(setup.specs)
    for setting in edits:
        specs = [_edited(setting, spec) for spec in specs]
    scheduler = (proposal.override or SchedulerConfigured("volcano")).or_else(setup.version, setup.options)
    return Setup([scheduler, *specs], {name: QueueReported(state) for name, state in setup.states.items()})


def _contents(setup: Setup) -> object:
    return setup.queues, setup.version, setup.options


def _edited(setting: Setting, spec: Configured) -> Configured:
    """`*` means every queue but the root."""
    if not isinstance(spec, QueueSpecified):
        return spec
    is_meant = setting.name == spec.name or (setting.name == "*" and spec.name != ROOT)
    if not is_meant:
        return spec
    if setting.field == "parent":
        return replace(spec, parent=ROOT if setting.is_unset else setting.value)
    if setting.resource:
        amounts: dict[str, int] = dict(getattr(spec, setting.field))
        amounts.pop(setting.resource, None)
        if not setting.is_unset:
            amounts[setting.resource] = setting.amount(setting.resource)
        return replace(spec, **{setting.field: amounts})
    if (weight := setting.integer()) < 1:
        raise setting.refuse("a weight is at least 1")
    return replace(spec, weight=weight)
