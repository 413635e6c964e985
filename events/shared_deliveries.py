"""Keeps what each webhook has been told beside a shared log, so that the next leader knows it too."""

from collections.abc import Collection, Mapping
from threading import RLock

from .postgres import SharedLog


class SharedDeliveries(SharedLog):
    """It has a connection of its own, and so never makes the recorder wait."""

    def __init__(self, address: str) -> None:
        super().__init__(address)
        self._turn = RLock()

    def noted(self, hook: str) -> dict[str, int]:
        with self._turn:
            return dict(self._rows("SELECT key, time FROM queuewhy_deliveries WHERE hook = %s", hook))

    def note(self, hook: str, times: Mapping[str, int], forgotten: Collection[str] = ()) -> None:
        statement = """
            WITH forgotten AS (DELETE FROM queuewhy_deliveries WHERE hook = %s AND key = ANY(%s::text[]))
            INSERT INTO queuewhy_deliveries SELECT %s, * FROM unnest(%s::text[], %s::bigint[])
            ON CONFLICT (hook, key) DO UPDATE SET time = excluded.time RETURNING key"""
        with self._turn:
            self._rows(statement, hook, list(forgotten), hook, list(times), list(times.values()))

    def close(self) -> None:
        with self._turn:
            super().close()
