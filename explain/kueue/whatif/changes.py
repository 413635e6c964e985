"""Applies a proposal to every setup of a period."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....events.errors import QueuewhyError
from ....events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ....events.facts.kueue import queues as facts
from ....events.facts.values import Quota
from ....rules.kueue.lint import POLICY_VALUES
from ....rules.kueue.replay.script import Script
from ....rules.kueue.setup import Setup
from ....rules.kueue.versions import FINAL_SHARE, GATES, INITIAL_SHARE
from ...formats import listing
from ...whatif.proposal import Proposal, Setting

_QUOTAS = {"nominalQuota": "nominal", "borrowingLimit": "borrowing_limit", "lendingLimit": "lending_limit"}
_SEARCH = "MayStopSearch", "TryNextFlavor"
_CHOICES = POLICY_VALUES | {
    "borrowWithinCohort": POLICY_VALUES["borrowWithinCohort.policy"],
    "whenCanBorrow": ("when_can_borrow", *_SEARCH),
    "whenCanPreempt": ("when_can_preempt", *_SEARCH),
}
_UNSHIPPED = {
    "reclaimWithinCohort.maxPriorityThreshold": "reclaim_threshold",
    "withinClusterQueue.maxPriorityThreshold": "within_threshold",
}
_THRESHOLDS = {"borrowWithinCohort.maxPriorityThreshold": "threshold"} | _UNSHIPPED
_WEIGHT, _PARENT = ("weight", "fairSharing.weight"), ("cohort", "cohortName", "parentName")
_OF_NODES = (*_QUOTAS, *_WEIGHT, *_PARENT)
_STRATEGIES = "fairSharing.preemptionStrategies"
_OF_SCHEDULER = ("fairSharing", _STRATEGIES, *GATES)


class Changes:
    def __init__(self, proposal: Proposal) -> None:
        self._proposal, self.described = proposal, proposal.described("Kueue")
        texts = (text.removeprefix("featureGates.") for text in proposal.settings)
        self._settings = [Setting.read(text, (*_OF_NODES, *_CHOICES, *_THRESHOLDS), _OF_SCHEDULER) for text in texts]
        self.is_hypothetical = any(each.field in _UNSHIPPED and not each.is_unset for each in self._settings)
        for spec in proposal.manifests:
            if isinstance(spec, facts.LocalQueueConfigured) and not spec.namespace:
                raise QueuewhyError(f"The LocalQueue {spec.name} has no namespace.")
        ever = Setup(proposal.recorded.values())
        specs = self._specs(ever)
        nodes = [spec for spec in specs if isinstance(spec, facts.QuotaConfigured)]
        cohorts = {name for node in nodes for name in (node.parent, None if node.is_queue else node.name)}
        for setting in (each for each in self._settings if each.name is not None):
            _check(setting, [spec for spec in specs if _is_meant(setting, spec)])
            if setting.field in _PARENT and not setting.is_unset and setting.value not in cohorts:
                self.described.append(f"a new cohort named {setting.value}")
        self.of(ever)

    def applied(self, script: Script) -> Script:
        told, manifests = self._proposal.told, self._proposal.manifests
        return script._replace(
            setups=[(time, self.of(setup)) for time, setup in script.setups],
            hint=None if told and told.version else script.hint,
            priorities={each.name: each.value for each in manifests if isinstance(each, facts.PriorityClassConfigured)},
        )

    def of(self, setup: Setup) -> Setup:
        told, specs = self._proposal.told, self._specs(setup)
        options = told.options if told and isinstance(told.options, facts.KueueOptions) else setup.options
        options = replace(options, api_version=setup.options.api_version)
        for setting in self._settings:
            if setting.name is None:
                options = _of_scheduler(setting, options)
            else:
                specs = [_of_node(setting, spec) if _is_meant(setting, spec) else spec for spec in specs]
        scheduler = SchedulerConfigured("kueue", (told and told.version) or setup.version, options)
        return Setup([scheduler, *specs], dict(_standing_reports(setup, specs)))

    def _specs(self, setup: Setup) -> list[Configured]:
        """A cohort that was only a name becomes an object when something is set on it."""
        specs = self._proposal.replacing(setup.specs)
        nodes = [spec for spec in specs if isinstance(spec, facts.QuotaConfigured)]
        named = {each.name for each in self._settings} & {node.parent for node in nodes} - {n.name for n in nodes}
        return [*specs, *(facts.CohortConfigured(name) for name in sorted(filter(None, named)))]


def _standing_reports(setup: Setup, specs: list[Configured]) -> Iterator[tuple[str, QueueReported]]:
    """A queue stays as active as it was, unless the change touches a cause."""

    def causes(queue: facts.QueueConfigured, flavors: set[str]) -> tuple[set[str], str, tuple[str, ...]]:
        return {f.name for g in queue.groups for f in g.flavors} - flavors, queue.stop_policy, queue.checks

    flavors = {spec.name for spec in specs if isinstance(spec, facts.FlavorConfigured)}
    for spec in (each for each in specs if isinstance(each, facts.QueueConfigured)):
        now, was = causes(spec, flavors), setup.queues.get(spec.name)
        if was is None or now != causes(was, set(setup.flavors)):
            yield spec.name, QueueReported("FlavorNotFound" if now[0] and setup.flavors else None)
        elif spec.name in setup.reports:
            yield spec.name, setup.reports[spec.name]


def _is_meant(setting: Setting, spec: Configured) -> bool:
    """`*` means every ClusterQueue."""
    if isinstance(spec, facts.QueueConfigured):
        return setting.name in ("*", spec.name)
    return isinstance(spec, facts.CohortConfigured) and setting.name == spec.name and setting.field in _OF_NODES


def _check(setting: Setting, meant: list[Configured]) -> None:
    nodes = [spec for spec in meant if isinstance(spec, facts.QuotaConfigured)]
    if not nodes:
        kinds = "ClusterQueue or Cohort" if setting.field in _OF_NODES else "ClusterQueue"
        raise setting.refuse(f"no {kinds} of that name was recorded")
    if setting.name != "*" and nodes[1:]:
        raise setting.refuse("a ClusterQueue and a Cohort have that name, so use a manifest")
    if setting.field not in _QUOTAS:
        if setting.resource or setting.flavor:
            raise setting.refuse("only a quota or a limit has a resource and a flavor")
        return
    keys = {(name, flavor.name) for n in nodes for g in n.groups for flavor in g.flavors for name in flavor.quotas}
    if len([key for key in keys if setting.resource in (None, key[0]) and setting.flavor in (None, key[1])]) != 1:
        choices = listing(sorted(f"{setting.field}.{name}@{flavor}" for name, flavor in keys), 12, "or")
        raise setting.refuse(f"name one of {choices}" if keys else "it has no quota, so use a manifest")


def _of_scheduler(setting: Setting, options: facts.KueueOptions) -> facts.KueueOptions:
    if setting.field == "fairSharing":
        return replace(options, fair_sharing=setting.switch())
    if setting.field == _STRATEGIES:
        named = (setting._replace(value=each.strip()) for each in setting.value.split(","))
        return replace(options, strategies=tuple(each.choice(FINAL_SHARE, INITIAL_SHARE) for each in named))
    return replace(options, gates=options.gates | {setting.field: setting.switch()})


def _of_node(setting: Setting, spec: Configured) -> Configured:
    assert isinstance(spec, facts.QuotaConfigured)
    field = setting.field
    if field in _QUOTAS:
        groups = (replace(g, flavors=tuple(_of_flavor(setting, each) for each in g.flavors)) for g in spec.groups)
        return replace(spec, groups=tuple(groups))
    if field in _PARENT:
        return replace(spec, parent=None if setting.is_unset else setting.value)
    if field in _WEIGHT:
        return replace(spec, weight=setting.amount("cpu") / 1000)  # A weight has thousandths, as cpu has.
    assert isinstance(spec, facts.QueueConfigured)
    if field in _THRESHOLDS:
        change = {_THRESHOLDS[field]: None if setting.is_unset else setting.integer()}
    else:
        change = {_CHOICES[field][0]: setting.choice(*_CHOICES[field][1:])}
    return replace(spec, policy=replace(spec.policy, **change))


def _of_flavor(setting: Setting, flavor: facts.FlavorQuota) -> facts.FlavorQuota:
    def changed(resource: str, quota: Quota) -> Quota:
        if setting.flavor not in (None, flavor.name) or setting.resource not in (None, resource):
            return quota
        is_lifted = setting.is_unset and setting.field != "nominalQuota"
        return replace(quota, **{_QUOTAS[setting.field]: None if is_lifted else setting.amount(resource)})

    return replace(flavor, quotas={name: changed(name, quota) for name, quota in flavor.quotas.items()})
