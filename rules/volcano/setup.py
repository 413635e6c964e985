"""Everything that an administrator has configured, at one moment."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from ...events.cached import cached_property
from ...events.facts.cluster import NodeConfigured, PodPriorityConfigured
from ...events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ...events.facts.volcano import Plugin, QueueSpecified, VolcanoOptions
from .groups import summed

ROOT = "root"
_FIRST_WITH_UNLIMITED_ROOT = (1, 14, 2)
# These can keep an enqueued job waiting, by tests that our rules lack.
_UNMODELLED_AT_ALLOCATE = "deviceshare", "extender", "network-topology-aware", "nodegroup", "numa-aware", "tdm", "usage"


class Setup:
    """The queues, nodes and priority classes, with Volcano's version and plugins as far as they are known."""

    def __init__(self, specs: Iterable[Configured], reports: Mapping[str, QueueReported] | None = None) -> None:
        self.specs = specs = list(specs)
        # For each queue, its `status.state` if that is not Open.
        self.states = {name: report.inactive_reason for name, report in (reports or {}).items()}
        self.queues = {spec.name: spec for spec in specs if isinstance(spec, QueueSpecified)}
        self.nodes = {spec.name: spec.allocatable for spec in specs if isinstance(spec, NodeConfigured)}
        self._classes = {spec.name: spec for spec in specs if isinstance(spec, PodPriorityConfigured)}
        scheduler = next((spec for spec in specs if isinstance(spec, SchedulerConfigured)), None)
        self.version = scheduler.version if scheduler else None
        options = scheduler.options if scheduler and isinstance(scheduler.options, VolcanoOptions) else None
        self.options_given = options is not None
        self.options = options or _inferred_options(self.queues.values())
        # Every queue has a parent, `root` by default, but that counts only with this switch.
        capacity = self.plugin("capacity")
        self.is_tree = capacity is not None and capacity.switches.get("enableHierarchy", False)

    @cached_property
    def total(self) -> Counter[str]:
        """The cluster's size. Cordoned nodes count, as in `openSession` in pkg/scheduler/framework/session.go."""
        return summed(self.nodes.values())

    @property
    def quota_plugin(self) -> str | None:
        """The plugin that divides the cluster among the queues."""
        return next((name for name in ("capacity", "proportion") if self.plugin(name)), None)

    @property
    def root_is_unlimited(self) -> bool:
        """Older versions limit the root queue to the size of the cluster. An unknown version is taken to be recent."""
        if not self.version:
            return True
        numbers = tuple(int(number) for number in self.version.removeprefix("v").split("."))
        return numbers >= _FIRST_WITH_UNLIMITED_ROOT

    def plugin(self, name: str) -> Plugin | None:
        return next((plugin for tier in self.options.tiers for plugin in tier if plugin.name == name), None)

    @property
    def unmodelled_at_allocate(self) -> list[str]:
        return [name for name in _UNMODELLED_AT_ALLOCATE if self.plugin(name)]

    def tiers(self, switch: str) -> list[list[str]]:
        """The plugins of each tier that take part in one kind of decision.

        A switch is on by default. See `ApplyPluginConfDefaults` in pkg/scheduler/plugins/defaults.go.
        """
        return [[plugin.name for plugin in tier if plugin.switches.get(switch, True)] for tier in self.options.tiers]

    def may(self, action: str) -> bool | None:
        """Whether the scheduler runs this action. None if its configuration was not given."""
        return action in self.options.actions if self.options_given else None

    def priority(self, class_name: str) -> int | None:
        """A PodGroup's priority, or None if its class was not recorded.

        Volcano looks it up in every cycle, in `Snapshot` in pkg/scheduler/cache/cache.go.
        """
        if not class_name:
            return next((spec.value for spec in self._classes.values() if spec.is_default), 0)
        spec = self._classes.get(class_name)
        return spec.value if spec else None


def _inferred_options(queues: Collection[QueueSpecified]) -> VolcanoOptions:
    """Only the capacity plugin reads `deserved` and `parent`. With neither, the stock install is assumed."""
    is_tree = any(queue.parent not in (None, ROOT) for queue in queues)
    first_tier = Plugin("priority"), Plugin("gang")
    if is_tree or any(queue.deserved for queue in queues):
        second_tier = (Plugin("capacity", {"enableHierarchy": is_tree}),)
    else:
        second_tier = Plugin("overcommit"), Plugin("proportion")
    return VolcanoOptions(actions=("enqueue", "allocate", "backfill"), tiers=(first_tier, second_tier))
