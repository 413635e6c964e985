"""Everything that an administrator has configured, at one moment."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from ...events.facts.configuration import Configured, QueueReported, SchedulerConfigured
from ...events.facts.kueue import queues as facts
from .quota.tree import Forest
from .selectors import matches
from .versions import HINTS, Behaviour, behaviours, version_range

_NAME_LABEL = "kubernetes.io/metadata.name"


class Setup:
    def __init__(self, specs: Iterable[Configured], reports: Mapping[str, QueueReported] | None = None) -> None:
        """`reports` has the queues' conditions, by name."""
        self.specs = specs = list(specs)
        self.reports = reports or {}
        self.queues = {spec.name: spec for spec in specs if isinstance(spec, facts.QueueConfigured)}
        self.flavors = {spec.name: spec for spec in specs if isinstance(spec, facts.FlavorConfigured)}
        self.local_queues = {
            (spec.namespace, spec.name): spec for spec in specs if isinstance(spec, facts.LocalQueueConfigured)
        }
        told = next((spec for spec in specs if isinstance(spec, SchedulerConfigured)), None)
        self.version = told.version if told else None
        given = told.options if told and isinstance(told.options, facts.KueueOptions) else None
        self.options_given = given is not None
        # Kueue writes a share into a queue's status only under fair sharing.
        self.shows_shares = any(report.has_share for report in self.reports.values()) if self.reports else None
        self.options = given or facts.KueueOptions(fair_sharing=bool(self.shows_shares))
        self._forests: dict[bool, Forest] = {}

    @property
    def fair_sharing_known(self) -> bool:
        if self.shows_shares is None:
            return self.options_given
        return self.shows_shares == self.options.fair_sharing

    def behaviours(self, hint: str | None = None) -> tuple[Behaviour, ...]:
        """The likeliest first. `hint` is a message's wording or an API version.

        A hint that disagrees with the stated version may date from before an upgrade, so both count.
        """
        hinted = HINTS.get(hint or self.options.api_version, HINTS["v1beta1"])
        if hint == "v1beta1":  # Newer versions serve it too.
            hinted = HINTS.get(self.options.api_version, hinted)
        ranges = [version_range(self.version)] if self.version else [hinted]
        if hint and not hinted[0] <= ranges[0][0] < hinted[1] and ranges[0][0] < HINTS["v1beta1"][1]:
            ranges.append(hinted)
        options = [self.options]
        if not self.fair_sharing_known:
            options.append(replace(self.options, fair_sharing=not self.options.fair_sharing))
        return tuple(each for one in options for versions in ranges for each in behaviours(versions, one))

    def forest(self, behaviour: Behaviour) -> Forest:
        limits = behaviour.lending_limits
        if limits not in self._forests:
            self._forests[limits] = Forest((s for s in self.specs if isinstance(s, facts.QuotaConfigured)), limits)
        return self._forests[limits]

    def queue_of(self, namespace: str, local_queue: str) -> str | None:
        found = self.local_queues.get((namespace, local_queue))
        return found.queue if found else None

    def is_active(self, queue: str) -> bool:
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
