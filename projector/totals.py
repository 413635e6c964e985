"""The rows of the daily totals, which a pruning leaves in place of the details."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import json

from ..events.event import Event
from ..events.facts.totals import Charge, UseTotalled
from .tables import Index, Table


class TotalRow(NamedTuple):
    uid: str  # of the event
    number: int
    since: int
    until: int
    namespace: str
    charge: str  # as JSON

    def read_charge(self) -> Charge:
        return json.decode(self.charge, type=Charge)


TOTALS = Table("model_totals", TotalRow, key=("uid", "number"), indexes=(Index("by_time", ("until",)),))


def total_rows(event: Event) -> Iterator[TotalRow]:
    fact = event.fact
    assert isinstance(fact, UseTotalled)
    for number, charge in enumerate(fact.charges):
        yield TotalRow(event.uid, number, fact.since, fact.until, fact.namespace, json.encode(charge).decode())
