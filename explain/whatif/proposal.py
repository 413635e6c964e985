"""What an administrator wants to try."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from ...events.errors import QueuewhyError
from ...events.facts.configuration import Configured, SchedulerConfigured
from ...events.quantity import to_amount
from ..formats import listing

_LARGEST = 2**31 - 1
Identity = tuple[str, str, str]


class Proposal(NamedTuple):
    manifests: list[Configured]
    override: SchedulerConfigured | None  # another version or configuration of the scheduler
    settings: list[str]
    recorded: Mapping[Identity, Configured] = {}  # each object, as it last was

    def against(self, recorded: Iterable[Configured]) -> "Proposal":
        """Remembers what was recorded, and drops the manifests that say the same, since they change nothing."""
        objects = _by_identity(recorded)
        changing = [manifest for manifest in self.manifests if objects.get(manifest.identity) != manifest]
        return self._replace(manifests=changing, recorded=objects)

    def replacing(self, specs: Iterable[Configured]) -> list[Configured]:
        """An object is replaced for as long as it existed. One that never did is there from the start."""
        objects = _by_identity(specs)
        for manifest in self.manifests:
            if manifest.identity in objects or manifest.identity not in self.recorded:
                objects[manifest.identity] = manifest
        return list(objects.values())

    def described(self, scheduler: str) -> list[str]:
        changes = [
            f"{manifest.name} {'replaced' if manifest.identity in self.recorded else 'added'}"
            for manifest in self.manifests
        ]
        if self.override and self.override.version:
            changes.append(f"the rules of {scheduler} {self.override.version}")
        if self.override and self.override.options:
            changes.append("another configuration")
        if self.override and self.override.gates is not None:
            changes.append("other feature gates")
        return [*changes, *self.settings]


def _by_identity(specs: Iterable[Configured]) -> dict[Identity, Configured]:
    return {spec.identity: spec for spec in specs if not isinstance(spec, SchedulerConfigured)}


class Setting(NamedTuple):
    """`NAME.FIELD[.RESOURCE][@FLAVOR]=VALUE`, or `FIELD=VALUE` for the scheduler as a whole."""

    text: str
    name: str | None
    field: str
    resource: str | None
    flavor: str | None
    value: str

    @classmethod
    def read(cls, text: str, queue_fields: Collection[str], scheduler_fields: Collection[str]) -> "Setting":
        """Names and resources hold dots too, so the known fields tell where each begins."""
        key, equals, value = (part.strip() for part in text.partition("="))
        if equals and key in scheduler_fields:
            return cls(text, None, key, None, None, value)
        any_field = "|".join(map(re.escape, sorted(queue_fields, key=len, reverse=True)))
        match = re.fullmatch(rf"(.+?)(?:\.spec)?(?:\.preemption)?\.({any_field})(?:\.([^@]+))?(?:@(.+))?", key[:600])
        if not (match and equals):
            for_queue = f"QUEUE.FIELD=VALUE, with a FIELD of {listing(queue_fields, 99, 'or')}"
            for_scheduler = f"FIELD=VALUE, with {listing(scheduler_fields, 99, 'or')}"
            raise QueuewhyError(
                f"{text[:80]!r} sets nothing. Write {for_queue}. For the scheduler, write {for_scheduler}."
            )
        name, field, resource, flavor = match.groups()
        return cls(text, name, field, resource, flavor, value)

    def refuse(self, why: str) -> QueuewhyError:
        return QueuewhyError(f"{self.text[:80]!r} cannot be set: {why}.")

    @property
    def is_unset(self) -> bool:
        return self.value.lower() in ("", "none", "null")

    def choice(self, *allowed: str) -> str:
        for option in allowed:
            if option.lower() == self.value.lower():
                return option
        raise self.refuse(f"the value must be {listing(allowed, 99, 'or')}")

    def switch(self) -> bool:
        return self.choice("true", "false", "on", "off") in ("true", "on")

    def integer(self) -> int:
        if not re.fullmatch(r"-?[0-9]{1,10}", self.value) or abs(int(self.value)) > _LARGEST:
            raise self.refuse("the value must be a whole number of 32 bits")
        return int(self.value)

    def amount(self, resource: str) -> int:
        try:
            amount = to_amount(resource, self.value)
        except ValueError as error:
            raise self.refuse(str(error)) from None
        if amount < 0:
            raise self.refuse("the value must not be negative")
        return amount
