"""Everything that an administrator has configured, at one moment."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from ...events.facts.cluster import NodeConfigured, PodPriorityConfigured
from ...events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ...events.facts.volcano import Plugin, QueueSpecified, VolcanoOptions

ROOT = "root"
_FIRST_WITH_UNLIMITED_ROOT = (1, 14, 2)


class Setup:
    def __init__(self, specs: Iterable[Configured], reports: Mapping[str, QueueReported] | None = None) -> None:
        self.specs = specs = list(specs)
        self.states = {name: report.inactive_reason for name, report in (reports or {}).items()}  # None is Open.
        self.queues = {spec.name: spec for spec in specs if isinstance(spec, QueueSpecified)}
        self.nodes = {spec.name: spec.allocatable for spec in specs if isinstance(spec, NodeConfigured)}
        self._classes = {spec.name: spec for spec in specs if isinstance(spec, PodPriorityConfigured)}
        told = next((spec for spec in specs if isinstance(spec, SchedulerConfigured)), None)
        given = told.options if told and isinstance(told.options, VolcanoOptions) else None
        self.version, self.options_given = told.version if told else None, given is not None
        self.options = given or _inferred(self.queues.values())
        capacity = self.plugin("capacity")
        self.is_tree = capacity is not None and capacity.switches.get("enableHierarchy", False)

    @cached_property
    def total(self) -> Counter[str]:
        total = Counter[str]()
        for allocatable in self.nodes.values():
            total.update(allocatable)
        return total

    @property
    def quota_plugin(self) -> str | None:
        return next((name for name in ("capacity", "proportion") if self.plugin(name)), None)

    @property
    def root_is_unlimited(self) -> bool:
        return not self.version or tuple(map(int, self.version[1:].split("."))) >= _FIRST_WITH_UNLIMITED_ROOT

    def plugin(self, name: str) -> Plugin | None:
        return next((plugin for tier in self.options.tiers for plugin in tier if plugin.name == name), None)

    def tiers(self, switch: str) -> list[list[str]]:
        """The plugins of each tier that have not been switched off for one kind of decision."""
        return [[plugin.name for plugin in tier if plugin.switches.get(switch, True)] for tier in self.options.tiers]

    def may(self, action: str) -> bool | None:
        return action in self.options.actions if self.options_given else None

    def priority(self, class_name: str) -> int | None:
        """None for a class that was not recorded."""
        if class_name:
            return found.value if (found := self._classes.get(class_name)) else None
        return next((each.value for each in self._classes.values() if each.is_default), 0)


def _inferred(queues: Iterable[QueueSpecified]) -> VolcanoOptions:
    """Only the capacity plugin reads `deserved` and `parent`. With neither, the stock install is assumed."""
    queues = list(queues)
    is_tree = any(queue.parent not in (None, ROOT) for queue in queues)
    if is_tree or any(queue.deserved for queue in queues):
        plugins = (Plugin("capacity", {"enableHierarchy": is_tree}),)
    else:
        plugins = Plugin("overcommit"), Plugin("proportion")
    return VolcanoOptions(("enqueue", "allocate", "backfill"), ((Plugin("priority"), Plugin("gang")), plugins))
