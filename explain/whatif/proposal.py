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
    told: SchedulerConfigured | None
    settings: list[str]
    recorded: Mapping[Identity, Configured] = {}  # each object, as it last was

    def against(self, recorded: Iterable[Configured]) -> "Proposal":
        """A manifest that says what was recorded changes nothing."""
        known = {spec.identity: spec for spec in recorded if not isinstance(spec, SchedulerConfigured)}
        return self._replace(manifests=[m for m in self.manifests if known.get(m.identity) != m], recorded=known)

    def replacing(self, specs: Iterable[Configured]) -> list[Configured]:
        """An object is replaced for as long as it existed. A new one is there from the start."""
        found = {spec.identity: spec for spec in specs if not isinstance(spec, SchedulerConfigured)}
        edited = {m.identity: m for m in self.manifests if m.identity in found or m.identity not in self.recorded}
        return list((found | edited).values())

    def described(self, scheduler: str) -> list[str]:
        told = self.told
        return [
            *(f"{m.name} {'replaced' if m.identity in self.recorded else 'added'}" for m in self.manifests),
            *([f"the rules of {scheduler} {told.version}"] if told and told.version else []),
            *(["another configuration"] if told and told.options else []),
            *self.settings,
        ]


class Setting(NamedTuple):
    """`NAME.FIELD[.RESOURCE][@FLAVOR]=VALUE`, or `FIELD=VALUE` for the scheduler as a whole."""

    text: str
    name: str | None
    field: str
    resource: str | None
    flavor: str | None
    value: str

    @classmethod
    def read(cls, text: str, of_queues: Collection[str], of_scheduler: Collection[str]) -> "Setting":
        """Names and resources hold dots too, so the known fields tell where each begins."""
        key, is_whole, value = (each.strip() for each in text.partition("="))
        if is_whole and key in of_scheduler:
            return cls(text, None, key, None, None, value)
        fields = "|".join(map(re.escape, sorted(of_queues, key=len, reverse=True)))
        found = re.fullmatch(rf"(.+?)(?:\.spec)?(?:\.preemption)?\.({fields})(?:\.([^@]+))?(?:@(.+))?", key[:600])
        if not (found and is_whole):
            known = f"QUEUE.FIELD=VALUE, with a FIELD of {listing(of_queues, 99, 'or')}"
            whole = f"FIELD=VALUE, with {listing(of_scheduler, 99, 'or')}"
            raise QueuewhyError(f"{text[:80]!r} sets nothing. Write {known}. For the scheduler, write {whole}.")
        return cls(text, found[1], found[2], found[3], found[4], value)

    def refuse(self, why: str) -> QueuewhyError:
        return QueuewhyError(f"{self.text[:80]!r} cannot be set: {why}.")

    @property
    def is_unset(self) -> bool:
        return self.value.lower() in ("", "none", "null")

    def choice(self, *allowed: str) -> str:
        for each in allowed:
            if each.lower() == self.value.lower():
                return each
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
