"""Applies a proposal to every setup of a period."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....events.errors import QueuewhyError
from ....events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ....events.facts.kueue import queues as facts
from ....events.facts.values import Quota
from ....rules.kueue.gates import GATES
from ....rules.kueue.lint import POLICY_VALUES
from ....rules.kueue.replay.script import Script
from ....rules.kueue.setup import Setup
from ....rules.kueue.versions import FINAL_SHARE, INITIAL_SHARE
from ...formats import listing
from ...whatif.proposal import Proposal, Setting

# These map the fields that `--set` takes to the attributes of our facts. A choice lists its values too.
_QUOTAS = {"nominalQuota": "nominal", "borrowingLimit": "borrowing_limit", "lendingLimit": "lending_limit"}
_FUNGIBILITY = "MayStopSearch", "TryNextFlavor"
_CHOICES = POLICY_VALUES | {
    "borrowWithinCohort": POLICY_VALUES["borrowWithinCohort.policy"],
    "whenCanBorrow": ("when_can_borrow", *_FUNGIBILITY),
    "whenCanPreempt": ("when_can_preempt", *_FUNGIBILITY),
}
# No release of Kueue has these, so setting one makes the what-if hypothetical.
_UNSHIPPED = {
    "reclaimWithinCohort.maxPriorityThreshold": "reclaim_threshold",
    "withinClusterQueue.maxPriorityThreshold": "within_threshold",
}
_THRESHOLDS = {"borrowWithinCohort.maxPriorityThreshold": "threshold"} | _UNSHIPPED
_WEIGHT = "weight", "fairSharing.weight"
_PARENT = "cohort", "cohortName", "parentName"
_QUEUE_OR_COHORT_FIELDS = (*_QUOTAS, *_WEIGHT, *_PARENT)
_STRATEGIES = "fairSharing.preemptionStrategies"
_SCHEDULER_FIELDS = ("fairSharing", _STRATEGIES, *GATES)


class Changes:
    """A proposal that has been read and checked. `described` lists its changes for the answer."""

    def __init__(self, proposal: Proposal) -> None:
        self._proposal = proposal
        queue_fields = (*_QUEUE_OR_COHORT_FIELDS, *_CHOICES, *_THRESHOLDS)
        self._settings = [
            Setting.read(text.removeprefix("featureGates."), queue_fields, _SCHEDULER_FIELDS)
            for text in proposal.settings
        ]
        self.is_hypothetical = any(setting.field in _UNSHIPPED and not setting.is_unset for setting in self._settings)
        all_recorded = Setup(proposal.recorded.values())
        self._check(all_recorded)
        added_cohorts = [f"a new cohort named {name}" for name in self._added_cohorts(all_recorded)]
        self.described = proposal.described("Kueue") + added_cohorts

    def applied(self, script: Script) -> Script:
        override = self._proposal.override
        classes = [spec for spec in self._proposal.manifests if isinstance(spec, facts.PriorityClassConfigured)]
        return script._replace(
            setups=[(time, self.applied_to_setup(setup)) for time, setup in script.setups],
            hint=None if override and override.version else script.hint,
            priorities={spec.name: spec.value for spec in classes},
        )

    def applied_to_setup(self, setup: Setup) -> Setup:
        override = self._proposal.override
        specs = self._specs(setup)
        options = setup.options
        if override and (override.options or override.gates is not None):
            options = setup.under(override).options
        options = replace(options, api_version=setup.options.api_version)
        for setting in self._settings:
            if setting.name is None:
                options = _set_on_scheduler(setting, options)
            else:
                specs = [_set_on_node(setting, spec) if _is_meant(setting, spec) else spec for spec in specs]
        scheduler = SchedulerConfigured("kueue", (override and override.version) or setup.version, options)
        return Setup([scheduler, *specs], dict(_queue_reports(setup, specs)))

    def _check(self, setup: Setup) -> None:
        for spec in self._proposal.manifests:
            if isinstance(spec, facts.LocalQueueConfigured) and not spec.namespace:
                raise QueuewhyError(f"The LocalQueue {spec.name} has no namespace.")
        nodes = _nodes(self._specs(setup))
        for setting in self._settings:
            if setting.name is not None:
                _check_target(setting, [node for node in nodes if _is_meant(setting, node)])
        self.applied_to_setup(setup)  # A bad value is refused now, before the slow part.

    def _added_cohorts(self, setup: Setup) -> list[str]:
        nodes = _nodes(self._specs(setup))
        cohorts = {node.parent for node in nodes} | {node.name for node in nodes if not node.is_queue}
        parents = [setting.value for setting in self._settings if setting.field in _PARENT and not setting.is_unset]
        return [parent for parent in parents if parent not in cohorts]

    def _specs(self, setup: Setup) -> list[Configured]:
        """A cohort that was only a name becomes an object when something is set on it."""
        specs = self._proposal.replacing(setup.specs)
        nodes = _nodes(specs)
        implicit_cohorts = {node.parent for node in nodes if node.parent} - {node.name for node in nodes}
        set_on = implicit_cohorts.intersection(setting.name for setting in self._settings)
        return [*specs, *(facts.CohortConfigured(name) for name in sorted(set_on))]


def differ(script: Script, proposed: Script) -> bool:
    """Whether a proposal changes anything, or only says what held throughout the period."""

    def contents(setup: Setup) -> object:
        objects = {spec.identity: spec for spec in setup.specs if not isinstance(spec, SchedulerConfigured)}
        return objects, setup.version, setup.options

    pairs = zip(script.setups, proposed.setups, strict=True)
    return any(contents(before) != contents(after) for (_, before), (_, after) in pairs)


def _nodes(specs: list[Configured]) -> list[facts.QuotaConfigured]:
    """The ClusterQueues and Cohorts, which are the nodes of a cohort tree."""
    return [spec for spec in specs if isinstance(spec, facts.QuotaConfigured)]


def _queue_reports(setup: Setup, specs: list[Configured]) -> Iterator[tuple[str, QueueReported]]:
    """A queue stays as active as it was reported, unless the change touches something that can make it inactive."""
    flavors = {spec.name for spec in specs if isinstance(spec, facts.FlavorConfigured)}
    for queue in specs:
        if not isinstance(queue, facts.QueueConfigured):
            continue
        before = setup.queues.get(queue.name)
        missing_flavors = _missing_flavors(queue, flavors)
        is_untouched = (
            before is not None
            and missing_flavors == _missing_flavors(before, set(setup.flavors))
            and (queue.stop_policy, queue.checks) == (before.stop_policy, before.checks)
        )
        if not is_untouched:
            yield queue.name, QueueReported("FlavorNotFound" if missing_flavors and setup.flavors else None)
        elif queue.name in setup.reports:
            yield queue.name, setup.reports[queue.name]


def _missing_flavors(queue: facts.QueueConfigured, existing: set[str]) -> set[str]:
    return {flavor.name for group in queue.groups for flavor in group.flavors} - existing


def _is_meant(setting: Setting, spec: Configured) -> bool:
    """`*` means every ClusterQueue."""
    if isinstance(spec, facts.QueueConfigured):
        return setting.name in ("*", spec.name)
    return (
        isinstance(spec, facts.CohortConfigured)
        and setting.name == spec.name
        and setting.field in _QUEUE_OR_COHORT_FIELDS
    )


def _check_target(setting: Setting, nodes: list[facts.QuotaConfigured]) -> None:
    """Refuses a setting unless it is clear which of the `nodes`, and which of their quotas, it is for."""
    if not nodes:
        kinds = "ClusterQueue or Cohort" if setting.field in _QUEUE_OR_COHORT_FIELDS else "ClusterQueue"
        raise setting.refuse(f"no {kinds} of that name was recorded")
    if setting.name != "*" and len(nodes) > 1:
        raise setting.refuse("a ClusterQueue and a Cohort have that name, so use a manifest")
    if setting.field not in _QUOTAS:
        if setting.resource or setting.flavor:
            raise setting.refuse("only a quota or a limit has a resource and a flavor")
        return
    flavors = [flavor for node in nodes for group in node.groups for flavor in group.flavors]
    keys = {(flavor.name, resource) for flavor in flavors for resource in flavor.quotas}
    if sum(_is_for_quota(setting, flavor, resource) for flavor, resource in keys) != 1:
        choices = listing(sorted(f"{setting.field}.{resource}@{flavor}" for flavor, resource in keys), 12, "or")
        raise setting.refuse(f"name one of {choices}" if keys else "it has no quota, so use a manifest")


def _is_for_quota(setting: Setting, flavor: str, resource: str) -> bool:
    return setting.flavor in (None, flavor) and setting.resource in (None, resource)


def _set_on_scheduler(setting: Setting, options: facts.KueueOptions) -> facts.KueueOptions:
    if setting.field == "fairSharing":
        return replace(options, fair_sharing=setting.switch())
    if setting.field == _STRATEGIES:
        items = [setting._replace(value=name.strip()) for name in setting.value.split(",")]
        return replace(options, strategies=tuple(item.choice(FINAL_SHARE, INITIAL_SHARE) for item in items))
    return replace(options, gates=options.gates | {setting.field: setting.switch()})


def _set_on_node(setting: Setting, spec: Configured) -> Configured:
    assert isinstance(spec, facts.QuotaConfigured)
    field = setting.field
    if field in _QUOTAS:
        groups = [
            replace(group, flavors=tuple(_set_on_flavor(setting, flavor) for flavor in group.flavors))
            for group in spec.groups
        ]
        return replace(spec, groups=tuple(groups))
    if field in _PARENT:
        return replace(spec, parent=None if setting.is_unset else setting.value)
    if field in _WEIGHT:
        return replace(spec, weight=setting.amount("cpu") / 1000)  # A weight has thousandths, as cpu has.
    assert isinstance(spec, facts.QueueConfigured)
    if field in _THRESHOLDS:
        change = {_THRESHOLDS[field]: None if setting.is_unset else setting.integer()}
    else:
        attribute, *values = _CHOICES[field]
        change = {attribute: setting.choice(*values)}
        if change == {"borrow": "Never"}:
            return replace(spec, policy=replace(spec.policy, borrow="Never", threshold=None))  # It would do nothing.
    return replace(spec, policy=replace(spec.policy, **change))


def _set_on_flavor(setting: Setting, flavor: facts.FlavorQuota) -> facts.FlavorQuota:
    def changed(resource: str, quota: Quota) -> Quota:
        if not _is_for_quota(setting, flavor.name, resource):
            return quota
        is_lifted = setting.is_unset and setting.field != "nominalQuota"
        return replace(quota, **{_QUOTAS[setting.field]: None if is_lifted else setting.amount(resource)})

    return replace(flavor, quotas={name: changed(name, quota) for name, quota in flavor.quotas.items()})
