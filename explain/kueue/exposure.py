"""Whether and how a workload that holds quota may be preempted."""

from ...rules.kueue.preemption.exposure import risks
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import Holding
from ..amounts import in_order
from .answers.explanations import Exposure, Risk
from .queues import quota_use


def exposure_of(snapshot: Snapshot, holding: Holding) -> Exposure:
    its_risks = [Risk(reason=risk.reason, reach=risk.reach, now=risk.now) for risk in risks(snapshot, holding)]
    held = in_order(holding.use)
    borrowed = [key for key in held if snapshot.ledger.borrowed(holding.queue, key)]
    quota = quota_use(snapshot, holding.queue, (borrowed or held)[:1])
    return Exposure(exposed=any(risk.now for risk in its_risks), risks=its_risks, quota=quota)
