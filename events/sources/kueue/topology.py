"""Reads what a pod set asks of the topology, and what it was assigned, in either API version's encoding."""

from typing import Annotated

import msgspec

from ...facts.kueue.workloads import Domain, PodSlices, TopologyAssignment, TopologyRequest
from ..objects import Shape
from ..pod_specs import Count

_MOST_DOMAINS = 100_000


class _SliceConstraint(Shape, frozen=True):
    topology: str = ""
    size: Count = 0


class TopologyRequestShape(Shape, frozen=True):
    required: str | None = None
    preferred: str | None = None
    unconstrained: bool = False
    pod_set_group_name: str | None = None
    pod_set_slice_required_topology: str | None = None
    pod_set_slice_size: Count = 0
    podset_slice_required_topology_constraints: tuple[_SliceConstraint, ...] = ()

    def read(self) -> TopologyRequest | None:
        slices = [PodSlices(layer.topology, layer.size) for layer in self.podset_slice_required_topology_constraints]
        if not slices and self.pod_set_slice_required_topology:
            slices = [PodSlices(self.pod_set_slice_required_topology, self.pod_set_slice_size)]
        request = TopologyRequest(
            self.required, self.preferred, self.unconstrained, tuple(slices), self.pod_set_group_name
        )
        return None if request == TopologyRequest() else request


class _Domain(Shape, frozen=True):
    values: tuple[str, ...] = ()
    count: Count = 0


class _IndividualValues(Shape, frozen=True):
    roots: tuple[str, ...] = ()
    prefix: str = ""
    suffix: str = ""


class _LevelValues(Shape, frozen=True):
    universal: str = ""
    individual: _IndividualValues | None = None

    def read(self, domain_count: int) -> list[str]:
        if (individual := self.individual) is None:
            return [self.universal] * domain_count
        return [individual.prefix + root + individual.suffix for root in individual.roots]


class _PodCounts(Shape, frozen=True):
    universal: Count | None = None
    individual: tuple[Count, ...] = ()


class _Slice(Shape, frozen=True):
    """A run of domains, written column by column. It has nothing to do with slices of pods."""

    domain_count: Count = 0
    values_per_level: tuple[_LevelValues, ...] = ()
    pod_counts: _PodCounts = _PodCounts()

    def read(self) -> list[Domain]:
        """Mirrors `InternalFrom` in Kueue's pkg/util/tas/tas_assignment.go."""
        columns = [level.read(self.domain_count) for level in self.values_per_level]
        universal = self.pod_counts.universal
        counts = self.pod_counts.individual if universal is None else (universal,) * self.domain_count
        if any(len(column) != self.domain_count for column in (*columns, counts)):
            raise msgspec.ValidationError("a slice of its topologyAssignment does not have domainCount domains")
        return [Domain(tuple(values), count) for count, *values in zip(counts, *columns, strict=True)]


class TopologyAssignmentShape(Shape, frozen=True):
    levels: Annotated[tuple[str, ...], msgspec.Meta(max_length=16)] = ()
    domains: tuple[_Domain, ...] = ()  # in v1beta1
    slices: tuple[_Slice, ...] = ()  # in v1beta2

    def read(self) -> TopologyAssignment:
        # A few bytes can stand for any number of domains.
        if sum(part.domain_count for part in self.slices) > _MOST_DOMAINS:
            raise msgspec.ValidationError(
                f"its topologyAssignment has more than the limit of {_MOST_DOMAINS:,} domains"
            )
        if any(len(part.values_per_level) != len(self.levels) for part in self.slices):
            raise msgspec.ValidationError("a slice of its topologyAssignment does not have a value for each level")
        listed = [Domain(domain.values, domain.count) for domain in self.domains]
        return TopologyAssignment(self.levels, (*listed, *(domain for part in self.slices for domain in part.read())))
