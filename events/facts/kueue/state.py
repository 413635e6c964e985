"""What is known of one Workload: the sum of its facts."""

from typing import Self

from msgspec.structs import replace

from ..base import Deleted, Fact, Value
from ..values import Identity
from . import workloads as facts


class WorkloadState(Value, frozen=True):
    identity: Identity
    terms: facts.TermsChanged
    priority: facts.PriorityChanged
    size: facts.Resized
    activation: facts.ActivationChanged = facts.ActivationChanged()
    owners: facts.OwnersChanged = facts.OwnersChanged()
    computed: facts.RequestsComputed = facts.RequestsComputed()
    pending: facts.LeftPending = facts.LeftPending()
    checks: facts.ChecksChanged = facts.ChecksChanged()
    holds: facts.HoldsChanged = facts.HoldsChanged()
    dispatch: facts.Dispatched = facts.Dispatched()
    reclaimed: facts.PodsReclaimed = facts.PodsReclaimed()
    tally: facts.EvictionsTallied = facts.EvictionsTallied()
    requeue: facts.RequeueChanged = facts.RequeueChanged()
    reservation: facts.QuotaReserved | None = None
    topology: facts.TopologyAssigned = facts.TopologyAssigned()
    admitted: facts.Admitted | None = None
    readiness: facts.ReadinessChanged | None = None
    eviction: facts.Evicted | None = None  # the latest, even if it is over
    evicted: bool = False
    finished: facts.Finished | None = None
    deletion: facts.DeletionRequested | None = None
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
    facts.OwnersChanged: "owners",
    facts.HoldsChanged: "holds",
    facts.Dispatched: "dispatch",
    facts.DeletionRequested: "deletion",
    facts.PodsReclaimed: "reclaimed",
    facts.EvictionsTallied: "tally",
    facts.RequeueChanged: "requeue",
    facts.QuotaReserved: "reservation",
    facts.TopologyAssigned: "topology",
    facts.Admitted: "admitted",
    facts.ReadinessChanged: "readiness",
    facts.Finished: "finished",
}
_EFFECT_OF: dict[type[Fact], dict[str, object]] = {
    facts.QuotaReleased: {"reservation": None, "admitted": None, "topology": facts.TopologyAssigned()},
    facts.AdmissionWithdrawn: {"admitted": None},
    facts.EvictionCleared: {"evicted": False},
    facts.FinishErased: {"finished": None},
    Deleted: {"deleted": True},
}
