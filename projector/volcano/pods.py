"""Follows the pods of one PodGroup, and adds them up as the scheduler does."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import json

from ...events.facts import cluster
from ...events.facts.base import Deleted, Fact
from ...events.facts.values import Amounts, Identity
from ...events.facts.volcano import PodLeftPending
from ...rules.volcano.groups import PODS, comparable
from ..moment import FOREVER
from .tables import PipelinedRow, PodRow


@dataclass
class Pod:
    uid: str
    identity: Identity
    group_uid: str
    waited_from: int  # resourceVersions
    waited_until: int = FOREVER
    spec: cluster.PodSpecified = field(default_factory=lambda: cluster.PodSpecified({}))
    left_pending: PodLeftPending = field(default_factory=PodLeftPending)
    constraints: cluster.PodConstrained = field(default_factory=cluster.PodConstrained)
    bound: cluster.PodBound | None = None
    is_leaving: bool = False
    gone_at: int = FOREVER
    has_succeeded: bool = False
    nominated_node: str = ""
    nominated_at: int = 0
    pipelined: list[PipelinedRow] = field(default_factory=list[PipelinedRow])

    @property
    def has_stopped(self) -> bool:
        return self.is_leaving or self.gone_at != FOREVER

    def apply(self, fact: Fact, version: int, time: int, is_time_exact: bool = False) -> None:
        match fact:
            case cluster.PodSpecified():
                self.spec = fact
            case cluster.PodConstrained():
                self.constraints = fact
            case PodLeftPending():
                self.left_pending = fact
            case cluster.PodNominated():
                self.nominated_node, self.nominated_at = fact.node, time
            case cluster.PodBound():
                self.bound = fact
            case cluster.PodTerminating():
                self.is_leaving = True
            case cluster.PodEnded():
                self.gone_at, self.has_succeeded = min(self.gone_at, time), fact.succeeded
            case Deleted():  # It no longer counts towards its gang, even if it had succeeded.
                self.gone_at, self.has_succeeded = min(self.gone_at, time), False
            case _:
                pass
        if self.bound or self.has_stopped:
            self.waited_until = min(self.waited_until, version)
        is_volcanos_word = isinstance(fact, PodLeftPending | cluster.PodNominated)
        self._follow_pipelining(version, time, withdrawn_at=time if is_volcanos_word and is_time_exact else FOREVER)

    def _follow_pipelining(self, version: int, time: int, withdrawn_at: int) -> None:
        """Where Volcano's word on the pod was not recorded, its nomination stands in for that."""
        word = self.left_pending
        is_promised = word.waits_for_release or (bool(self.nominated_node) and not word.is_stated)
        is_pipelined = is_promised and self.waited_until == FOREVER
        node = None if word.waits_elsewhere else self.nominated_node or None
        if self.pipelined and (last := self.pipelined[-1]).to_version == FOREVER:
            if is_pipelined and (last.node, last.nominated_at) == (node, self.nominated_at):
                return
            self.pipelined.pop()
            if last.from_version < version:
                self.pipelined.append(last._replace(to_version=version, withdrawn_at=withdrawn_at))
        if is_pipelined:
            self.pipelined.append(PipelinedRow(self.uid, version, time, node, self.nominated_at))

    def as_row(self) -> PodRow:
        return PodRow(
            uid=self.uid,
            group_uid=self.group_uid,
            name=self.identity.name,
            spec=json.encode(self.spec).decode(),
            left_pending=json.encode(self.left_pending).decode(),
            constraints=json.encode(self.constraints).decode(),
            waited_from=self.waited_from,
            waited_until=self.waited_until,
        )


class PodTotals:
    """The requests of a group's pods, by where they stand. Each pod also counts as one of `PODS`."""

    def __init__(self) -> None:
        self.allocated, self.unbound, self.gated = Counter[str](), Counter[str](), Counter[str]()
        self.succeeded = 0

    def add(self, pod: Pod, sign: int = 1) -> None:
        amounts = {resource: sign * amount for resource, amount in comparable(pod.spec.requests).items()}
        amounts[PODS] = sign
        if pod.has_stopped:
            self.succeeded += sign * pod.has_succeeded
        elif pod.bound:
            self.allocated.update(amounts)
        else:
            self.unbound.update(amounts)
            if pod.spec.gated:
                self.gated.update(amounts)

    def remove(self, pod: Pod) -> None:
        self.add(pod, sign=-1)


def positive(total: Counter[str]) -> Amounts:
    """In a fixed order, so that equal totals give equal JSON."""
    return {resource: amount for resource, amount in sorted(total.items()) if amount > 0}
