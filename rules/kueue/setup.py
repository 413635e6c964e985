"""Everything that an administrator has configured, at one moment."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from ...events.cached import cached_property
from ...events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ...events.facts.kueue import queues as facts
from ..selectors import matches
from .gates import unmodelled
from .quota.tree import Forest, ResourceNode
from .versions import HINTS, Behaviour, Range, behaviours, possible_gates, version_range

_NAME_LABEL = "kubernetes.io/metadata.name"
_BY_USAGE = "UsageBasedAdmissionFairSharing"
_FIRST_UNKNOWN = HINTS["v1beta1"].end


class Setup:
    """The queues, cohorts and flavors, with Kueue's version and options as far as they are known."""

    def __init__(self, specs: Iterable[Configured], reports: Mapping[str, QueueReported] | None = None) -> None:
        """`reports` has what Kueue wrote into each queue's status, by the queue's name."""
        self.specs = specs = list(specs)
        self.reports = reports or {}
        self.queues = {spec.name: spec for spec in specs if isinstance(spec, facts.QueueConfigured)}
        self.flavors = {spec.name: spec for spec in specs if isinstance(spec, facts.FlavorConfigured)}
        self.topology_flavors = frozenset(name for name, spec in self.flavors.items() if spec.topology)
        self.local_queues = {
            (spec.namespace, spec.name): spec for spec in specs if isinstance(spec, facts.LocalQueueConfigured)
        }
        given = (spec for spec in specs if isinstance(spec, SchedulerConfigured))
        self._given = scheduler = next(given, SchedulerConfigured("kueue"))
        self.version = scheduler.version
        options = scheduler.options if isinstance(scheduler.options, facts.KueueOptions) else None
        self.options_given = options is not None
        # Kueue writes a share into a queue's status only under fair sharing.
        self.shows_shares = any(report.has_share for report in self.reports.values()) if self.reports else None
        options = options or facts.KueueOptions(fair_sharing=bool(self.shows_shares))
        # Gates may be set by flag, so the configuration alone proves nothing of those that it leaves out.
        self.gates_known = scheduler.gates is not None
        self.gates = options.gates | (scheduler.gates or {})
        self.options = replace(options, gates=self.gates)
        self._forests: dict[bool, Forest] = {}  # with lending limits, and without

    def under(self, override: SchedulerConfigured) -> "Setup":
        """The same queues under another version, configuration or gates. The rest stays as it was."""
        reports = None if override.options else self.reports  # They show the recorded configuration.
        return Setup([override.or_else(self.version, self._given.options, self._given.gates), *self.specs], reports)

    @property
    def unmodelled_gates(self) -> tuple[str, ...]:
        """The gates that are known to be set so that Kueue may decide otherwise than our rules."""
        return unmodelled(self.gates)

    def unknown_fields(self, queue: ResourceNode, local_queue: tuple[str, str]) -> tuple[str, ...]:
        """Those of the objects that a workload goes through: its two queues, their cohorts and their flavors."""
        flavors = (self.flavors.get(flavor.name) for group in queue.spec.groups for flavor in group.flavors)
        by_kind = {
            "LocalQueue": [self.local_queues.get(local_queue)],
            "ClusterQueue": [self.queues[queue.name]],
            "Cohort": [node.spec for node in queue.lineage if isinstance(node.spec, facts.CohortConfigured)],
            "ResourceFlavor": list(flavors),
        }
        paths = (
            f"{kind}.spec.{field}"
            for kind, specs in by_kind.items()
            for spec in specs
            if spec
            for field in spec.unknown_fields
        )
        return tuple(dict.fromkeys(paths))

    @cached_property
    def queues_by_usage(self) -> frozenset[str]:
        """The queues that ask for admission fair sharing, unless Kueue is known to have it switched off."""
        is_configured = self.options.admission_fair_sharing or not self.options_given
        if not is_configured or self.gates.get("AdmissionFairSharing") is False:
            return frozenset()
        return frozenset(name for name, spec in self.queues.items() if spec.policy.admission_mode == _BY_USAGE)

    @property
    def fair_sharing_known(self) -> bool:
        """Kueue reads its configuration only when it starts, so the queues' status can disagree with the file."""
        if self.shows_shares is None:
            return self.options_given
        return self.shows_shares == self.options.fair_sharing

    def behaviours(self, hint: str | None = None) -> tuple[Behaviour, ...]:
        """Every way in which this Kueue may behave, the likeliest first.

        `hint` is a key of `HINTS`: the wording of a message that Kueue wrote, or the API version that it served.
        """
        possible_options = [self.options]
        if not self.fair_sharing_known:
            possible_options.append(replace(self.options, fair_sharing=not self.options.fair_sharing))
        ranges = self._possible_versions(hint)
        return tuple(
            behaviour
            for options in possible_options
            for versions in ranges
            for behaviour in behaviours(versions, options)
        )

    def behaviours_with(self, gate: str, hint: str | None = None) -> tuple[Behaviour, ...]:
        """The ways in which it behaves if this gate is on. There are none if we were told how the gate is set."""
        if self.gates_known or gate in self.gates:
            return ()
        options = replace(self.options, gates=self.gates | {gate: True})
        return tuple(
            behaviour for versions in self._possible_versions(hint) for behaviour in behaviours(versions, options)
        )

    def behaviours_under_any_gates(self, hint: str | None = None) -> tuple[Behaviour, ...]:
        """Every further way in which it may behave, if gates were set that we were not told of."""
        if self.gates_known:
            return ()
        possible = dict.fromkeys(
            behaviour
            for versions in self._possible_versions(hint)
            for gates in possible_gates(versions, self.gates)
            for behaviour in behaviours(versions, replace(self.options, gates=gates))
        )
        assumed = self.behaviours(hint)
        return tuple(behaviour for behaviour in possible if behaviour not in assumed)

    def _possible_versions(self, hint: str | None) -> list[Range]:
        # Newer versions serve v1beta1 too, so the configuration's own API version says more than that hint does.
        best_hint = hint if hint and hint != "v1beta1" else self.options.api_version
        hinted = HINTS.get(best_hint, HINTS["v1beta1"])
        if not self.version:
            return [hinted]
        stated = version_range(self.version)
        # A hint that disagrees with the stated version may date from before an upgrade, so both count.
        # No hint covers a version that is newer than all that we know, so there it disagrees with nothing.
        disagrees = hint and stated.start < _FIRST_UNKNOWN and not hinted.includes(stated.start)
        return [stated, hinted] if disagrees else [stated]

    def forest(self, behaviour: Behaviour) -> Forest:
        lending_limits = behaviour.lending_limits
        if lending_limits not in self._forests:
            nodes = (spec for spec in self.specs if isinstance(spec, facts.QuotaConfigured))
            self._forests[lending_limits] = Forest(nodes, lending_limits)
        return self._forests[lending_limits]

    def competing_roots(self, behaviour: Behaviour, queue: ResourceNode) -> list[ResourceNode]:
        """The trees whose workloads bear on a queue's. That is its own, unless it shares nodes with others."""
        if not self.topology_flavors:
            return [queue.root]
        queues = self.forest(behaviour).queues.values()
        on_nodes = (other for other in queues if any(flavor in self.topology_flavors for flavor, _ in other.quotas))
        roots = dict.fromkeys(other.root for other in on_nodes)
        return list(roots) if queue.root in roots else [queue.root]

    def queue_of(self, namespace: str, local_queue: str) -> str | None:
        """The ClusterQueue that a LocalQueue points at."""
        spec = self.local_queues.get((namespace, local_queue))
        return spec.queue if spec else None

    def is_active(self, queue: str) -> bool:
        """An inactive queue admits nothing and loses nothing, but its quota and use still count in its cohort.

        See `updateQueueStatus` in pkg/cache/scheduler/clusterqueue.go.
        """
        report = self.reports.get(queue)
        return self.queues[queue].stop_policy == "None" and not (report and report.inactive_reason)

    def selects(self, queue: str, namespace: str, labels: Mapping[str, str] | None = None) -> bool | None:
        """Whether the queue's namespaceSelector matches. None if that depends on `labels` that were not recorded."""
        if queue not in self.queues:
            return None
        terms = self.queues[queue].namespaces
        if terms is None:
            return False
        # Kubernetes gives every namespace its name as a label, so that one is always known.
        known_labels = {**(labels or {}), _NAME_LABEL: namespace}
        decidable = [term for term in terms if labels is not None or term.key == _NAME_LABEL]
        if not all(matches(term, known_labels) for term in decidable):
            return False
        return True if len(decidable) == len(terms) else None
