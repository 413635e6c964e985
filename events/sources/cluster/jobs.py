"""Reads a batch/v1 Job: its queue, whether it is suspended, its limits, and its conditions."""

from ...facts import cluster as facts
from ..objects import Condition, Shape, Sighting
from ..observation import Observation, identity_of, observed_facets
from ..pod_specs import Int32
from ..schedulers import scheduler_sources


class _PodSpec(Shape, frozen=True):
    priority_class_name: str = ""


class _Template(Shape, frozen=True):
    spec: _PodSpec = _PodSpec()


class _ConditionPattern(Shape, frozen=True):
    type: str = ""


class _FailureRule(Shape, frozen=True):
    action: str = ""
    on_pod_conditions: tuple[_ConditionPattern, ...] | None = None

    @property
    def ignores_disruptions(self) -> bool:
        return self.action == "Ignore" and _ConditionPattern("DisruptionTarget") in (self.on_pod_conditions or ())


class _FailurePolicy(Shape, frozen=True):
    rules: tuple[_FailureRule, ...] | None = None


class _Spec(Shape, frozen=True):
    template: _Template = _Template()
    suspend: bool | None = None
    active_deadline_seconds: int | None = None
    backoff_limit: Int32 | None = None
    pod_failure_policy: _FailurePolicy | None = None


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] | None = None


def observe_job(sighting: Sighting) -> Observation:
    job = sighting.object
    spec, conditions = job.spec_as(_Spec), job.status_as(_Status).conditions or ()
    memberships = filter(None, (source.read_membership(job) for source in scheduler_sources().values()))
    holding = (condition for condition in conditions if condition.holds)
    failure_rules = (spec.pod_failure_policy and spec.pod_failure_policy.rules) or ()
    facets = [
        facts.JobJoined(identity_of(job, sighting.label_keys), tuple(memberships)),
        facts.JobSpecified(
            suspended=bool(spec.suspend),
            deadline_seconds=spec.active_deadline_seconds,
            backoff_limit=spec.backoff_limit,
            has_failure_policy=bool(failure_rules),
            pod_priority_class=spec.template.spec.priority_class_name,
            ignores_disruptions=any(rule.ignores_disruptions for rule in failure_rules),
        ),
        facts.JobConditionsChanged(
            tuple(facts.JobCondition(condition.type, condition.reason, condition.since) for condition in holding)
        ),
    ]
    return observed_facets(sighting, facets, max((condition.since or 0 for condition in conditions), default=0))
