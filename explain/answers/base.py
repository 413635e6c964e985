"""What all answers are made of."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, Self, cast

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

Time = datetime
Quantity = str


class Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        extra="forbid",
        defer_build=True,
    )


class Answer(Part):
    schema_version: Literal[1] = 1


class Workload(Part):
    namespace: str
    name: str
    uid: str
    job: str | None = None
    job_kind: str | None = None
    queue: str | None = None
    priority: int | None = None


class Amount(Part):
    flavor: str | None = None
    resource: str
    amount: Quantity


class Hours(Part):
    """Resource-hours, in cores for cpu, GiB for memory and storage, and pieces for the rest."""

    resource: str
    hours: float


class Note(Part):
    """Something that the recording does not show."""

    code: str
    message: str


class ForTenant(Answer):
    """An answer of this type cannot be made with a workload of another namespace anywhere in it."""

    viewer: Literal["tenant"] = "tenant"
    namespace: str

    @model_validator(mode="after")
    def _holds_no_stranger(self) -> Self:
        if any(workload.namespace != self.namespace for workload in _workloads(self)):
            raise ValueError("a tenant's answer may hold only workloads of its own namespace")
        return self


def _workloads(value: object) -> Iterator[Workload]:
    if isinstance(value, Workload):
        yield value
    elif isinstance(value, Part | list):
        for inner in vars(value).values() if isinstance(value, Part) else cast(list[object], value):
            yield from _workloads(inner)
