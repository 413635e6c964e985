"""Folds the PodGroups of one name, with their pods. A job that restarts gets a new PodGroup of the same name."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import json

from ...events.event import Event, writes
from ...events.facts import volcano as facts
from ...events.facts.base import DatedFact, Deleted
from ...events.facts.values import Identity
from ...rules.volcano.evicting import PREEMPTING_ACTIONS
from ...rules.volcano.groups import PODS, PodGroup, comparable
from ..rows import FOREVER, EvictionRow, Phase, SpanRow, WorkloadRow, WorkloadRows, eviction_id, pack
from ..settings import Clock


class PodRow(NamedTuple):
    uid: str
    group_uid: str
    name: str
    spec: str
    said: str
    waited_from: int  # resourceVersions
    waited_until: int
    node: str | None  # while it takes up room there
    is_leaving: bool


class NominationRow(NamedTuple):
    uid: str
    version: int
    time: int
    node: str


@dataclass
class _Pod:
    uid: str
    joined: facts.PodJoined
    joined_in: int
    group_uid: str
    spec: facts.PodSpecified = field(default_factory=lambda: facts.PodSpecified({}))
    said: facts.PodLeftPending = field(default_factory=facts.PodLeftPending)
    bound: facts.PodBound | None = None
    waited_until: int = FOREVER
    is_leaving: bool = False
    is_gone: bool = False
    has_succeeded: bool = False
    eviction: tuple["_Incarnation", int] | None = None  # where its row is

    @property
    def counts_as(self) -> list[str]:
        if self.is_leaving or self.is_gone:
            return ["succeeded"] * self.has_succeeded
        return ["allocated"] if self.bound else ["unbound", "gated"][: 1 + self.spec.gated]


@dataclass
class _Incarnation:
    uid: str
    identity: Identity
    spec: facts.GroupSpecified
    phase: str = "Pending"
    is_deleted: bool = False
    reconstructed: bool = False
    spans: list[SpanRow] = field(default_factory=list[SpanRow])
    evictions: list[EvictionRow] = field(default_factory=list[EvictionRow])
    public: tuple[Phase, int] = ("unknown", 0)  # and since when
    run: int = 0


class Fold:
    """`announced` gives the action that a Kubernetes Event reported for a pod."""

    def __init__(self, key: str, objects: Iterable[list[Event]], clock: Clock, announced: Callable[[str], str | None]):
        self._announced, self._pods, self._groups = announced, dict[str, _Pod](), dict[str, _Incarnation]()
        self._sums = {name: Counter[str]() for name in ("allocated", "unbound", "gated", "succeeded")}
        self.nominations: list[NominationRow] = []
        steps = [step for events in objects for step in _timed(events, clock)]
        # A list gives every object its latest version, so then only the times tell the order.
        by_time = any(event.reconstructed for _, event in steps)
        steps.sort(key=lambda step: (step[0] * by_time, step[1].resource_version, step[1].ordinal))
        self._current = _first_incarnation(key, [event for _, event in steps])
        self._has_begun = self._current.uid == key
        self._groups[self._current.uid] = self._current
        version = now = 0
        for time, event in steps:
            version, now = max(version, event.resource_version), max(now, time)
            if event.uid in self._groups or isinstance(event.fact, facts.GroupSubmitted):
                self._group_changed(event, version, now)
            else:
                self._pod_changed(event, version, now)
            if self._has_begun:
                self._stand(self._current, version, now)

    def stories(self, priority_of: Callable[[str], int | None]) -> Iterator[WorkloadRows]:
        for each in self._groups.values():
            identity, owner, queue = each.identity, each.identity.owner, each.spec.queue
            row = WorkloadRow(
                each.uid,
                identity.namespace,
                identity.name,
                identity.created,
                *((owner.kind, owner.name, owner.uid) if owner else (None, None, None)),
                local_queue=queue,
                queue=queue,
                priority=priority_of(each.spec.priority_class),
                phase=each.public[0],
                since=each.public[1],
                reconstructed=each.reconstructed,
            )
            yield WorkloadRows(row, each.spans, each.evictions)

    def pods(self) -> Iterator[PodRow]:
        for pod in self._pods.values():
            spec, said = json.encode(pod.spec).decode(), json.encode(pod.said).decode()
            node = pod.bound.node if pod.bound and not pod.is_gone else None
            yield PodRow(
                pod.uid,
                pod.group_uid,
                pod.joined.name,
                spec,
                said,
                pod.joined_in,
                pod.waited_until,
                node,
                pod.is_leaving,
            )

    def _group_changed(self, event: Event, version: int, time: int) -> None:
        fact = event.fact
        if isinstance(fact, facts.GroupSubmitted):
            self._has_begun = True
            if event.uid not in self._groups:
                self._current.is_deleted = True  # Even if that went unseen: a name has one object at a time.
                self._stand(self._current, version, time)
                self._current = self._groups[event.uid] = _Incarnation(event.uid, fact.identity, self._current.spec)
                for pod in self._pods.values():
                    pod.group_uid = event.uid if pod.counts_as else pod.group_uid
        group = self._groups[event.uid]
        group.reconstructed |= event.reconstructed
        if isinstance(fact, facts.GroupSpecified):
            group.spec = fact
        elif isinstance(fact, facts.GroupPhaseChanged):
            group.phase = fact.phase
        elif isinstance(fact, Deleted):
            group.is_deleted = True

    def _pod_changed(self, event: Event, version: int, time: int) -> None:
        fact = event.fact
        if isinstance(fact, facts.PodJoined):
            pod = self._pods[event.uid] = _Pod(event.uid, fact, version, self._current.uid)
        else:
            self._count(pod := self._pods[event.uid], -1)
        match fact:
            case facts.PodSpecified():
                pod.spec = fact
            case facts.PodLeftPending():
                pod.said = fact
            case facts.PodNominated() if fact.node:
                self.nominations.append(NominationRow(pod.uid, version, time, fact.node))
            case facts.PodBound():
                pod.bound = fact
            case facts.PodEvicted():
                self._evict(pod, event, fact.at, fact.action or self._announced(pod.uid))
            case facts.PodTerminating():
                pod.is_leaving = True
            case facts.PodEnded():
                pod.is_gone, pod.has_succeeded = True, fact.succeeded
            case Deleted():
                # An Event comes before the eviction, which may fail. It counts only if the pod then vanished unseen.
                if event.reconstructed and not pod.eviction and (action := self._announced(pod.uid)):
                    self._evict(pod, event, time, action, is_bound=True)
                pod.is_gone, pod.has_succeeded = True, False
            case _:
                pass
        self._count(pod, 1)
        if pod.counts_as[:1] != ["unbound"]:
            pod.waited_until = min(pod.waited_until, version)
        if pod.eviction and (pod.is_leaving or pod.is_gone):
            rows, index = pod.eviction[0].evictions, pod.eviction[1]
            rows[index] = rows[index]._replace(outcome="released", released_at=rows[index].released_at or time)

    def _count(self, pod: _Pod, sign: int) -> None:
        for name in pod.counts_as:
            self._sums[name].update({key: sign * n for key, n in (comparable(pod.spec.requests) | {PODS: 1}).items()})

    def _evict(self, pod: _Pod, event: Event, time: int, action: str | None, is_bound: bool = False) -> None:
        group, ran = self._current, max(0, time - pod.bound.at) if pod.bound else None
        is_preemption = action is None or action in PREEMPTING_ACTIONS
        pod.eviction = group, len(group.evictions)
        row = EvictionRow(
            eviction_id(pod.uid, time, ()),
            group.uid,
            event.resource_version,
            time,
            "Preempted" if is_preemption else action or "",
            outcome="draining",
            reconstructed=event.reconstructed,
            time_is_bound=is_bound,
            queue=group.spec.queue,
            held=_packed(pod.spec.requests),
            ran_seconds=None if is_bound else ran,
            lost_seconds=ran,
            was_admitted=True,
            preemption_reason=action if is_preemption else None,
            pod_uid=pod.uid,
            pod_name=pod.joined.name,
            node=pod.bound.node if pod.bound else None,
        )
        group.evictions.append(row)

    def _stand(self, each: _Incarnation, version: int, time: int) -> None:
        spec, (allocated, unbound, gated, succeeded) = (
            each.spec,
            (dict(sorted((+n).items())) for n in self._sums.values()),
        )
        group = PodGroup(
            spec.queue, each.phase, spec.min_member, spec.min_resources, spec.priority_class,
            allocated, unbound, gated, succeeded.get(PODS, 0),
        )  # fmt: skip
        phase, asked = "deleted" if each.is_deleted else _phase(group), json.encode(group).decode()
        last = each.spans[-1] if each.spans and each.spans[-1].to_version == FOREVER else None
        if phase != each.public[0]:
            each.run += phase == "running"
            each.public = phase, time
        elif last is None or last.asked == asked:
            return
        if last:
            each.spans.pop()
            if (last.from_version, last.from_time) != (version, time):
                each.spans.append(last._replace(to_version=version, to_time=time))
        if phase in ("waiting", "running"):
            identity, extent = each.identity, (version, FOREVER, time, FOREVER)
            held = _packed(allocated) if allocated else None
            standing = phase, identity.namespace, spec.queue, identity.created, 0, 0, each.run
            queue = spec.queue if held else None
            each.spans.append(SpanRow(each.uid, len(each.spans), *extent, *standing, queue, None, held, asked))


def _phase(group: PodGroup) -> Phase:
    """Volcano also calls a group Completed when its pods were evicted."""
    if group.allocated:
        return "running"
    is_done = group.phase == "Completed" or group.succeeded >= max(1, group.min_member)
    return "finished" if is_done and not group.unbound else "waiting"


def _packed(amounts: dict[str, int]) -> str:
    return pack({("", name): amount for name, amount in comparable(amounts).items()})


def _first_incarnation(key: str, events: list[Event]) -> _Incarnation:
    """Pods may be seen before their PodGroup, or without it. Then they tell what they can of it."""
    pod = next((event.fact for event in events if isinstance(event.fact, facts.PodJoined)), None)
    told = facts.GroupSpecified((pod and pod.queue) or "default")
    spec = next((event.fact for event in events if isinstance(event.fact, facts.GroupSpecified)), told)
    for event in events:
        if isinstance(event.fact, facts.GroupSubmitted):
            return _Incarnation(event.uid, event.fact.identity, spec)
    assert pod is not None
    return _Incarnation(key, Identity(pod.namespace, pod.group, pod.created), spec, "Unknown", reconstructed=True)


def _timed(events: list[Event], clock: Clock) -> Iterator[tuple[int, Event]]:
    """One object's events, each with the time at which it took effect."""
    latest = 0
    for event in (event for write in writes(events) for event in write):
        fact = event.fact
        if isinstance(fact, facts.GroupSubmitted | facts.PodJoined):
            latest = fact.created if isinstance(fact, facts.PodJoined) else fact.identity.created
        elif isinstance(fact, DatedFact):
            latest = max(latest, fact.at)
        elif event.resource_version > events[0].resource_version or isinstance(
            fact, facts.PodEnded | facts.GroupPhaseChanged
        ):
            is_vague = event.time_source == "inferred" and (not event.reconstructed or isinstance(fact, Deleted))
            latest = max(latest, event.time, clock(event.resource_version) if is_vague else 0)
        yield latest, event
