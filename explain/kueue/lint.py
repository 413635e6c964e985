"""Checks a configuration, and shows who may preempt each queue."""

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
    setup: Setup, told: SchedulerConfigured | None, used_priorities: Collection[int] = (), hint: str | None = None
) -> Lint:
    """What is `told` of the scheduler overrides what the setup has."""
    if told:
        told = told.or_else(setup.version, setup.options if setup.options_given else None)
        setup, hint = (
            Setup([told, *setup.specs], None if told.options else setup.reports),
            None if told.version else hint,
        )
    priorities = {*used_priorities, *(s.value for s in setup.specs if isinstance(s, PriorityClassConfigured))}
    behaviour = setup.behaviours(hint)[0]
    return Lint(
        scheduler=scheduler(setup),
        schedulers=[scheduler(setup)],
        findings=from_flaws("kueue/lint", flaws(setup, priorities, hint), setup.version),
        queues=[_threats(queue, behaviour) for queue in setup.forest(behaviour).queues.values()],
    )


def _threats(queue: ResourceNode, behaviour: Behaviour) -> QueueThreats:
    alike: dict[tuple[str, Reach, int | None], list[str]] = {}
    for threat in threats(queue, behaviour):
        alike.setdefault((threat.reason, threat.reach, threat.threshold), []).append(threat.preemptor.name)
    found = [Threat(queues=names, reason=key[0], reach=key[1], threshold=key[2]) for key, names in alike.items()]
    return QueueThreats(queue=queue.name, preemptable_by=sorted(found, key=lambda each: each.reason))
