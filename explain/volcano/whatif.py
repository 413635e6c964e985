"""Judges each recorded enqueue decision again, on the state that it was made in."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, cast

from msgspec.structs import replace

from ...events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ...events.facts.volcano import QueueSpecified
from ...events.times import to_datetime
from ...projector.rows import FOREVER
from ...projector.volcano.history import VolcanoHistory, read_group
from ...rules.terms import Progress
from ...rules.volcano import enqueue
from ...rules.volcano.lint import flaws
from ...rules.volcano.setup import ROOT, Setup
from ...rules.volcano.snapshot import Snapshot
from ..answers.base import Note, Workload
from ..answers.whatif import Admission, Course, Figures, Refusal, Tallied
from ..findings import from_flaws
from ..formats import listing
from ..viewer import as_workload
from ..whatif.comparison import Trial
from ..whatif.proposal import Proposal, Setting
from ..wording import say

_AMOUNTS = "guarantee", "deserved", "capability"
_RULE = "enqueueRule"
_CYCLES = 2  # seconds. A group that stayed Pending for longer was refused.


class _Decision(NamedTuple):
    time: int
    version: int  # just before an admission. A refusal writes nothing, and so has FOREVER.
    uid: str


def trial(history: VolcanoHistory, start: int, end: int, proposal: Proposal, progress: Progress) -> Trial:
    last, proposal = history.settings.at_time(end), proposal.against(history.settings.specs_until(end))
    settings = [Setting.read(text, (*_AMOUNTS, "weight", "parent"), [_RULE]) for text in proposal.settings]
    rules = [each.choice(*enqueue.RULES) for each in settings if each.name is None]
    rule = cast(enqueue.Rule, rules[-1] if rules else "shipped")
    edits = [each for each in settings if each.name is not None]
    if edits:
        ever = Snapshot(Setup(proposal.replacing(proposal.recorded.values())), history.groups("time", end))
        for each in edits:
            _check(each, ever)
    proposed, known = _changed(last, proposal, edits), set(flaws(last))
    recorded, baseline, changed = _Judge(), _Judge(), _Judge()
    decisions = sorted(_decisions(history, start, end))
    setups: dict[Setup, Setup] = {}
    for done, (time, version, uid) in enumerate(decisions):
        admitted = version != FOREVER
        snapshot, row = (
            history.snapshot(version, time) if admitted else history.snapshot_at(time),
            history.workload(uid),
        )
        if row and (group := snapshot.groups.get(uid)):
            workload = as_workload(row, group.queue)
            if snapshot.setup not in setups:
                setups = {snapshot.setup: _changed(snapshot.setup, proposal, edits)}
            recorded.hear(workload, time, None if admitted else enqueue.Refusal("insufficient-quota"))
            baseline.hear(workload, time, enqueue.refusal(snapshot, group))
            changed.hear(
                workload, time, enqueue.refusal(Snapshot(setups[snapshot.setup], snapshot.groups), group, rule)
            )
        progress(done / len(decisions))
    as_recorded, unchanged = recorded.course(), baseline.course()
    return Trial(
        "re-judged",
        proposal.described("Volcano"),
        rule != "shipped",
        Tallied(total=as_recorded.total, queues=as_recorded.queues),
        unchanged,
        changed.course(),
        unchanged,
        from_flaws("volcano/findings", (each for each in flaws(proposed) if each not in known)),
        [Note(code="re-judged", message=say("volcano/whatif.re-judged", len(decisions)))],
    )


class _Judge:
    """Once a group is admitted, the later decisions about it would not have come up."""

    def __init__(self) -> None:
        self._admissions: dict[str, Admission] = {}
        self._refusals: dict[str, Refusal] = {}

    def hear(self, workload: Workload, time: int, refusal: enqueue.Refusal | None) -> None:
        if workload.uid in self._admissions:
            return
        self._refusals.pop(workload.uid, None)
        if refusal is None:
            self._admissions[workload.uid] = Admission(time=to_datetime(time), workload=workload)
        else:
            refused = Refusal(time=to_datetime(time), workload=workload, cause=refusal.cause, blocked_at=refusal.level)
            self._refusals[workload.uid] = refused

    def course(self) -> Course:
        admissions, refusals = list(self._admissions.values()), list(self._refusals.values())
        admitted, refused = (Counter(each.workload.queue or "" for each in found) for found in (admissions, refusals))
        return Course(
            total=Figures(queue=None, admitted=len(admissions), not_admitted=len(refusals)),
            queues=[
                Figures(queue=q, admitted=admitted[q], not_admitted=refused[q]) for q in sorted(admitted | refused)
            ],
            admissions=admissions,
            evictions=[],
            refusals=refusals,
        )


def _decisions(history: VolcanoHistory, start: int, end: int) -> Iterator[_Decision]:
    """Volcano decides in every cycle. Of a long wait, the first refusal and the last are taken."""
    for uid in {span.uid for span in history.spans("time", start - 1, end, "phase = 'waiting'")}:
        spans = history.spans_of(uid)
        for is_pending, run in groupby(spans, key=lambda span: read_group(span.asked or "").phase == "Pending"):
            own = list(run)
            since, last = max(start, own[0].from_time), own[-1]
            if not is_pending or last.to_time < start or since > end:
                continue
            is_admitted = last is not spans[-1] and last.to_time <= end
            until = end if last.to_time > end else last.to_time - _CYCLES
            for time in {min(since + 1, until), until} if until > own[0].from_time and until >= since else ():
                yield _Decision(time, FOREVER, uid)
            if is_admitted:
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
    scheduler = (proposal.told or SchedulerConfigured("volcano")).or_else(setup.version, setup.options)
    return Setup([scheduler, *specs], {name: QueueReported(state) for name, state in setup.states.items()})


def _edited(setting: Setting, spec: Configured) -> Configured:
    if not isinstance(spec, QueueSpecified) or setting.name not in (spec.name, "*" if spec.name != ROOT else None):
        return spec
    if setting.field == "parent":
        return replace(spec, parent=ROOT if setting.is_unset else setting.value)
    if resource := setting.resource:
        amounts = {name: each for name, each in getattr(spec, setting.field).items() if name != resource}
        return replace(
            spec, **{setting.field: amounts | ({} if setting.is_unset else {resource: setting.amount(resource)})}
        )
    if (weight := setting.integer()) < 1:
        raise setting.refuse("a weight is at least 1")
    return replace(spec, weight=weight)
