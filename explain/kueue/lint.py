"""Checks a configuration, and shows who may preempt each queue."""

from collections import defaultdict
from collections.abc import Collection

from ...events.facts.configuration import SchedulerConfigured
from ...events.facts.kueue.queues import PriorityClassConfigured
from ...rules.kueue.lint import flaws
from ...rules.kueue.preemption.exposure import Reach, threats
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.setup import Setup
from ...rules.kueue.versions import Behaviour
from ..answers.findings import Lint, QueueThreats, Threat
from ..findings import from_flaws
from .queues import scheduler


def lint(
    setup: Setup, override: SchedulerConfigured | None, used_priorities: Collection[int] = (), hint: str | None = None
) -> Lint:
    """`override` replaces the setup's version or configuration. `hint` is what Kueue's messages show of its version."""
    if override:
        setup = setup.under(override)
        if setup.version:
            hint = None
    class_priorities = [spec.value for spec in setup.specs if isinstance(spec, PriorityClassConfigured)]
    behaviour = setup.behaviours(hint)[0]
    return Lint(
        scheduler=scheduler(setup),
        schedulers=[scheduler(setup)],
        findings=from_flaws("kueue/lint", flaws(setup, {*used_priorities, *class_priorities}, hint), setup.version),
        queues=[_threats(queue, behaviour) for queue in setup.forest(behaviour).queues.values()],
    )


def _threats(queue: ResourceNode, behaviour: Behaviour) -> QueueThreats:
    """Lists together the queues that may preempt this one in the same way."""
    preemptors: defaultdict[tuple[str, Reach, int | None], list[str]] = defaultdict(list)
    for threat in threats(queue, behaviour):
        preemptors[threat.reason, threat.reach, threat.threshold].append(threat.preemptor.name)
    grouped = [
        Threat(queues=names, reason=reason, reach=reach, threshold=threshold)
        for (reason, reach, threshold), names in preemptors.items()
    ]
    return QueueThreats(queue=queue.name, preemptable_by=sorted(grouped, key=lambda threat: threat.reason))
