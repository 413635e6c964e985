"""Folds the PodGroups of one name, with their pods. A job that restarts gets a new PodGroup of the same name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import json

from ...events.event import Event
from ...events.facts import volcano as facts
from ...events.facts.base import Deleted, Fact
from ...events.facts.cluster import PodJoined
from ...events.facts.values import Amounts, Identity
from ...rules.volcano.evicting import PREEMPTING_ACTIONS
from ...rules.volcano.groups import PodGroup, comparable
from ..moment import FOREVER
from ..rows import EvictionRow, Phase, SpanRow, WorkloadRow, WorkloadRows, eviction_id, pack
from .pods import Pod, PodTotals, positive
from .steps import Step, membership_in


@dataclass
class _Group:
    """One of the PodGroups that have had the name."""

    uid: str
    identity: Identity
    spec: facts.GroupSpecified
    reported_phase: str = "Pending"  # Volcano's own
    deleted_version: int = FOREVER
    reconstructed: bool = False
    succeeded_at: int | None = None  # Enough of its pods had, and none was left. That completes a Job of Volcano's.
    phase: Phase = "unknown"
    since: int = 0
    run: int = 0
    spans: list[SpanRow] = field(default_factory=list[SpanRow])
    evictions: dict[str, EvictionRow] = field(default_factory=dict[str, EvictionRow])  # by the pod's UID


class Fold:
    def __init__(
        self,
        key: str,
        steps: list[Step],
        announced_action: Callable[[Pod], str | None],
        namespaces_created: Sequence[int],
    ) -> None:
        """`announced_action` gives what a Kubernetes Event reported for a pod.

        `namespaces_created` has the creation time of each namespace that has had the name in `key`.
        """
        self._announced_action, self._namespaces_created = announced_action, namespaces_created
        self._current = _first_group(key, [step.event for step in steps])
        self._groups = {self._current.uid: self._current}
        self._totals = PodTotals()
        self._evicted_from: dict[str, _Group] = {}  # by the pod's UID
        self.pods: dict[str, Pod] = {}

        has_begun = self._current.uid == key  # Pods that come before their PodGroup wait for it.
        version = now = 0
        for time, event in steps:
            version, now = max(version, event.resource_version), max(now, time)
            is_submission = isinstance(event.fact, facts.GroupSubmitted)
            if is_submission or event.uid in self._groups:
                self._follow_group(event, version, now)
            else:
                self._follow_pod(event, version, now)
            has_begun = has_begun or is_submission
            if has_begun:
                self._update_spans(self._current, version, now)

    def workloads(self, priority_of: Callable[[str], int | None]) -> Iterator[WorkloadRows]:
        for group in self._groups.values():
            row = WorkloadRow.of(group.uid, group.identity)._replace(
                local_queue=group.spec.queue,
                queue=group.spec.queue,
                priority=priority_of(group.spec.priority_class),
                phase=group.phase,
                since=group.since,
                reconstructed=group.reconstructed,
                deleted_version=group.deleted_version,
                ending="succeeded" if group.succeeded_at else None,
                ended_at=group.succeeded_at,
            )
            yield WorkloadRows(row, group.spans, list(group.evictions.values()))

    def _follow_group(self, event: Event, version: int, time: int) -> None:
        fact = event.fact
        if isinstance(fact, facts.GroupSubmitted) and event.uid not in self._groups:
            self._replace_group(_Group(event.uid, fact.identity, self._current.spec), version, time)
        group = self._groups[event.uid]
        group.reconstructed |= event.reconstructed
        if isinstance(fact, facts.GroupSpecified):
            group.spec = fact
        elif isinstance(fact, facts.GroupPhaseChanged):
            group.reported_phase = fact.phase
        elif isinstance(fact, Deleted):
            group.deleted_version = min(group.deleted_version, version)

    def _replace_group(self, successor: _Group, version: int, time: int) -> None:
        """A name has one object at a time, so the last one is gone even if that went unseen."""
        self._current.deleted_version = min(self._current.deleted_version, version)
        self._update_spans(self._current, version, time)
        self._current = self._groups[successor.uid] = successor
        for pod in self.pods.values():
            if any(pod.identity.created < made <= successor.identity.created for made in self._namespaces_created):
                self._change_pod(pod, Deleted(), version, time)  # It went with its namespace, and was another tenant's.
            elif pod.has_succeeded or not pod.has_stopped:
                pod.group_uid = successor.uid

    def _follow_pod(self, event: Event, version: int, time: int) -> None:
        fact = event.fact
        if isinstance(fact, PodJoined):
            self.pods[event.uid] = Pod(event.uid, fact.identity, self._current.uid, waited_from=version)
            self._totals.add(self.pods[event.uid])
            return
        pod = self.pods[event.uid]
        if isinstance(fact, facts.PodEvicted):
            self._evict(pod, event, fact.at, fact.action or self._announced_action(pod))
        # An Event comes before the eviction, which may fail. It counts only if the pod then vanished unseen.
        vanished_unseen = isinstance(fact, Deleted) and event.reconstructed and pod.uid not in self._evicted_from
        if vanished_unseen and (action := self._announced_action(pod)):
            self._evict(pod, event, time, action, time_is_bound=True)
        self._change_pod(pod, fact, version, time, is_time_exact=event.time_source != "inferred")
        if pod.has_stopped and (group := self._evicted_from.get(pod.uid)):
            eviction = group.evictions[pod.uid]
            group.evictions[pod.uid] = eviction._replace(outcome="released", released_at=eviction.released_at or time)

    def _change_pod(self, pod: Pod, fact: Fact, version: int, time: int, is_time_exact: bool = False) -> None:
        self._totals.remove(pod)
        pod.apply(fact, version, time, is_time_exact)
        self._totals.add(pod)

    def _evict(self, pod: Pod, event: Event, time: int, action: str | None, time_is_bound: bool = False) -> None:
        group = self._evicted_from[pod.uid] = self._current
        ran = max(0, time - pod.bound.at) if pod.bound else None
        is_preemption = action is None or action in PREEMPTING_ACTIONS
        group.evictions[pod.uid] = EvictionRow(
            id=eviction_id(pod.uid, time, ()),
            uid=group.uid,
            version=event.resource_version,
            time=time,
            reason="Preempted" if is_preemption else action or "",
            outcome="draining",
            reconstructed=event.reconstructed,
            time_is_bound=time_is_bound,
            queue=group.spec.queue,
            held=_packed(pod.spec.requests),
            ran_seconds=None if time_is_bound else ran,
            lost_seconds=ran,
            was_admitted=True,
            preemption_reason=action if is_preemption else None,
            pod_uid=pod.uid,
            pod_name=pod.identity.name,
            node=pod.bound.node if pod.bound else None,
        )

    def _update_spans(self, group: _Group, version: int, time: int) -> None:
        """Begins a new span if anything that the scheduler sees of the group has changed."""
        seen = self._as_the_scheduler_sees(group)
        phase, asked = _phase(seen) if group.deleted_version == FOREVER else "deleted", json.encode(seen).decode()
        if phase != "deleted":
            has_succeeded = phase == "finished" and (group.succeeded_at or seen.succeeded >= max(1, seen.min_member))
            group.succeeded_at = (group.succeeded_at or time) if has_succeeded else None
        open_span = group.spans[-1] if group.spans and group.spans[-1].to_version == FOREVER else None
        if phase != group.phase:
            group.run += phase == "running"
            group.phase, group.since = phase, time
        elif open_span is None or open_span.asked == asked:
            return
        if open_span:
            group.spans.pop()
            if (open_span.from_version, open_span.from_time) != (version, time):
                group.spans.append(open_span._replace(to_version=version, to_time=time))
        if phase in ("waiting", "running"):
            group.spans.append(_open_span(group, seen, asked, version, time))

    def _as_the_scheduler_sees(self, group: _Group) -> PodGroup:
        return PodGroup(
            queue=group.spec.queue,
            phase=group.reported_phase,
            min_member=group.spec.min_member,
            min_resources=group.spec.min_resources,
            priority_class=group.spec.priority_class,
            allocated=positive(self._totals.allocated),
            unbound=positive(self._totals.unbound),
            gated=positive(self._totals.gated),
            succeeded=self._totals.succeeded,
        )


def _open_span(group: _Group, seen: PodGroup, asked: str, version: int, time: int) -> SpanRow:
    return SpanRow(
        uid=group.uid,
        number=len(group.spans),
        from_version=version,
        to_version=FOREVER,
        from_time=time,
        to_time=FOREVER,
        phase=group.phase,
        namespace=group.identity.namespace,
        local_queue=seen.queue,
        created=group.identity.created,
        priority=0,
        boost=0,
        run=group.run,
        queue=seen.queue if seen.allocated else None,
        reserved_at=None,
        held=_packed(seen.allocated) if seen.allocated else None,
        asked=asked,
    )


def _phase(group: PodGroup) -> Phase:
    """Volcano also calls a group Completed when its pods were evicted."""
    if group.allocated:
        return "running"
    is_done = group.phase == "Completed" or group.succeeded >= max(1, group.min_member)
    return "finished" if is_done and not group.unbound else "waiting"


def _packed(amounts: Amounts) -> str:
    """Volcano has no flavors."""
    return pack({("", resource): amount for resource, amount in comparable(amounts).items()})


def _first_group(key: str, events: list[Event]) -> _Group:
    """Pods may be seen before their PodGroup, or without it. Then they tell what they can of it."""
    joining = next(filter(membership_in, events), None)
    membership = joining and membership_in(joining)
    by_its_pods = facts.GroupSpecified((membership and membership.queue) or "default")
    spec = next((event.fact for event in events if isinstance(event.fact, facts.GroupSpecified)), by_its_pods)
    for event in events:
        if isinstance(event.fact, facts.GroupSubmitted):
            return _Group(event.uid, event.fact.identity, spec)
    assert joining and membership and isinstance(joining.fact, PodJoined)
    pod = joining.fact.identity
    return _Group(key, Identity(pod.namespace, membership.workload, pod.created), spec, "Unknown", reconstructed=True)
