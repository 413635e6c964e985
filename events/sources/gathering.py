"""Records the files of a folder or an archive.

Each is recorded by itself, except that files of one object make one dump, and audit logs make one log.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from typing import BinaryIO

from .audit_order import HeldEntries
from .bundles import Files, UnreadableBundle, is_named_json_or_yaml
from .files import FileReport
from .lines import ListEnd
from .objects import Sighting
from .observation import version_of
from .records import WrongSort
from .routing import Router
from .sightings import NOT_AN_OBJECT, FromFile, Item, Unwrapper
from .spool import Spool

_NAMES_SHOWN = 3
RecordItems = Callable[[str, Iterator[Item], Unwrapper], FileReport]  # It is given their file's name first.


def record_bundle(name: str, files: Files, cluster: str, router: Router, record: RecordItems) -> list[FileReport]:
    bundle = _Bundle(name, cluster, router, record)
    try:
        for file, stream in files:
            bundle.read(file, stream)
    except UnreadableBundle as error:
        bundle.summary.problems.append(str(error))
    return bundle.finish()


class _Bundle:
    def __init__(self, name: str, cluster: str, router: Router, record: RecordItems) -> None:
        self._router, self._record = router, record
        self.summary = FileReport(name, cluster)
        self._reports: list[FileReport] = []
        self._objects = Spool[Item]()
        self._uids: dict[tuple[str, str, str, str], str] = {}  # of those objects, by their full names
        self._entries = HeldEntries(cluster)
        self._gathered = Unwrapper(router)  # It sums up the files that are not recorded by themselves.
        self._passed_over: list[str] = []

    def read(self, file: str, stream: BinaryIO) -> None:
        unwrapper = Unwrapper(self._router)
        others = self._entries.hold_among(unwrapper.read(stream), file)
        items = dropwhile(lambda item: isinstance(item, ListEnd), others)
        try:
            opening = list(islice(items, 2))
        except WrongSort as sort:
            if sort.has_advice:  # It may well hold what is wanted.
                self.summary.problems.append(f"{file} is {sort}.")
                return
            opening = []
        if len(opening) == 1 and isinstance(opening[0], Sighting):
            self._gather(file, opening[0])
            self._gathered.include(unwrapper)
            return
        report = self._record(file, chain(opening, items), unwrapper) if opening else FileReport(file, "")
        if report.objects:
            self._reports.append(report)
            return
        self._gathered.include(unwrapper)
        has_entries = self._entries.came_from(file)
        is_meant = has_entries or is_named_json_or_yaml(file)
        damage = [problem for problem in report.unread if is_meant and NOT_AN_OBJECT not in problem]
        self.summary.problems += damage
        self.summary.unreadable += len(damage)
        if not (damage or has_entries or unwrapper.manifests):
            self._passed_over.append(file)

    def finish(self) -> list[FileReport]:
        summary = self.summary
        if self._objects or self._entries or not self._reports:
            gathered = chain(self._entries.release(), self._objects.take())
            self._reports.append(self._record(summary.name, gathered, self._gathered))
        else:
            summary.account_for(self._gathered)
        if self._passed_over:
            names, more = self._passed_over[:_NAMES_SHOWN], len(self._passed_over) - _NAMES_SHOWN
            listed = ", ".join(names) + (f" and {more:,} more" if more > 0 else "")
            summary.warnings.append(f"Nothing that queuewhy records was found in {listed}.")
        return [*self._reports, summary]

    def _gather(self, file: str, sighting: Sighting) -> None:
        obj = sighting.object
        name = sighting.source, obj.kind, obj.metadata.namespace, obj.metadata.name
        if self._uids.setdefault(name, obj.metadata.uid) != obj.metadata.uid and not self.summary.warnings:
            self.summary.warnings.append(
                f"{file} has the name of another {obj.kind} in {self.summary.name}, and both are recorded as of one "
                "cluster. If they are of two, ingest each cluster's files apart, with --cluster."
            )
        version = 0
        with suppress(ValueError):  # It is reported when it is recorded.
            version = version_of(obj)
        for item in (FromFile(file), sighting):  # In the order of their writing, however the files are named.
            self._objects.add(item, version=version)
