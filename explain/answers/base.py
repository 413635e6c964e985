"""What all answers are made of."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal, Self, cast

from pydantic import BaseModel, ConfigDict, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

Time = datetime
Quantity = str
# For a key that must stay empty in a tenant's answer. Its published schema allows a string, and is kept for programs.
AlwaysNull = Annotated[None, WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "null"}]})]


class Part(BaseModel):
    """A piece of an answer. Where a field declares one type, it refuses a subclass that holds more."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        extra="forbid",
        revalidate_instances="subclass-instances",
        defer_build=True,
    )


class Answer(Part):
    """A whole document, as `-o json` writes it."""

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
        refuse_strangers(self, self.namespace)
        return self


def refuse_strangers(part: Part, namespace: str) -> None:
    if any(workload.namespace != namespace for workload in _workloads_in(part)):
        raise ValueError("a tenant's answer may hold only workloads of its own namespace")


def _workloads_in(value: object) -> Iterator[Workload]:
    if isinstance(value, Workload):
        yield value
    elif isinstance(value, Part):
        for field_value in vars(value).values():
            yield from _workloads_in(field_value)
    elif isinstance(value, list):
        for item in cast(list[object], value):
            yield from _workloads_in(item)
