"""What is known of one object: the sum of its facts. Sources compare these, and projectors follow them."""

from typing import Self

from msgspec.structs import replace

from . import workload_facts as facts
from .fact import Deleted, Facet, Fact, Value
from .queue_facts import Configured, QueueReported


class WorkloadState(Value, frozen=True):
    identity: facts.Identity
    terms: facts.TermsChanged
    priority: facts.PriorityChanged
    size: facts.Resized
    activation: facts.ActivationChanged = facts.ActivationChanged()
    computed: facts.RequestsComputed = facts.RequestsComputed()
    pending: facts.LeftPending = facts.LeftPending()
    checks: facts.ChecksChanged = facts.ChecksChanged()
    reclaimed: facts.PodsReclaimed = facts.PodsReclaimed()
    tally: facts.EvictionsTallied = facts.EvictionsTallied()
    requeue: facts.RequeueChanged = facts.RequeueChanged()
    reservation: facts.QuotaReserved | None = None
    admitted: facts.Admitted | None = None
    readiness: facts.ReadinessChanged | None = None
    eviction: facts.Evicted | None = None  # the latest, even if it is over
    evicted: bool = False
    finished: facts.Finished | None = None
    deleted: bool = False

    @classmethod
    def start(cls, fact: facts.Submitted) -> Self:
        return cls(identity=fact.identity, terms=fact.terms, priority=fact.priority, size=fact.size)

    def apply(self, fact: Fact) -> Self:
        update: dict[str, object]
        if field := FIELD_OF.get(type(fact)):
            update = {field: fact}
        elif isinstance(fact, facts.Evicted):
            update = {"eviction": fact, "evicted": not fact.past}
        else:
            update = _EFFECT_OF[type(fact)]
        return replace(self, **update)


# Facts that simply replace the last one of their type.
FIELD_OF: dict[type[Fact], str] = {
    facts.TermsChanged: "terms",
    facts.PriorityChanged: "priority",
    facts.Resized: "size",
    facts.ActivationChanged: "activation",
    facts.RequestsComputed: "computed",
    facts.LeftPending: "pending",
    facts.ChecksChanged: "checks",
    facts.PodsReclaimed: "reclaimed",
    facts.EvictionsTallied: "tally",
    facts.RequeueChanged: "requeue",
    facts.QuotaReserved: "reservation",
    facts.Admitted: "admitted",
    facts.ReadinessChanged: "readiness",
    facts.Finished: "finished",
}
_EFFECT_OF: dict[type[Fact], dict[str, object]] = {
    facts.QuotaReleased: {"reservation": None, "admitted": None},
    facts.AdmissionWithdrawn: {"admitted": None},
    facts.EvictionCleared: {"evicted": False},
    facts.FinishErased: {"finished": None},
    Deleted: {"deleted": True},
}


class SettingState(Value, frozen=True):
    """A queue, cohort, flavor or priority class."""

    spec: Configured
    report: QueueReported | None = None
    deleted: bool = False

    def apply(self, fact: Fact) -> Self:
        if isinstance(fact, Deleted):
            return replace(self, deleted=True)
        return replace(self, report=fact) if isinstance(fact, QueueReported) else replace(self, spec=fact)


class FacetState(Value, frozen=True):
    """An object that is the latest of each of its facets, by their type."""

    facets: dict[str, Fact]
    deleted: bool = False

    def apply(self, fact: Fact) -> Self:
        if isinstance(fact, Deleted):
            return replace(self, deleted=True)
        return replace(self, facets=self.facets | {fact.type: fact})


State = WorkloadState | SettingState | FacetState


def advance(state: State | None, fact: Fact) -> State | None:
    if state is not None:
        return state.apply(fact)
    if isinstance(fact, facts.Submitted):
        return WorkloadState.start(fact)
    if isinstance(fact, Facet) and fact.begins:
        return FacetState({fact.type: fact})
    return SettingState(spec=fact) if isinstance(fact, Configured) else None
