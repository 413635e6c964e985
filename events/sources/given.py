"""Finds the scheduler that a version or configuration is about, where no file of the same command showed that."""

from collections.abc import Sequence

from ..errors import QueuewhyError
from ..log import EventLog
from ..schedulers import SCHEDULERS
from .configuration import GivenScheduler
from .files import FileReport
from .routing import Router


def record_unclaimed(log: EventLog, given: GivenScheduler, reports: Sequence[FileReport]) -> None:
    """What it has to say goes into the last report."""
    readable = [report for report in reports if report.is_of_right_sort]
    if not readable or any(len(given.candidates_among(report.sources)) == 1 for report in readable):
        return
    last = readable[-1]
    in_files = [name for name in SCHEDULERS if any(name in report.sources for report in readable)]
    in_log = [stream.scheduler for stream in log.streams() if stream.cluster == last.cluster]
    if len(in_files) == 1 and not given.is_certain and not given.candidates_among(in_log):
        configured = given.about(in_files[0])
        last.warnings.append(
            f"{given.version} is taken for the version of {SCHEDULERS[configured.name].title}, the only scheduler "
            "recorded, although no such release is known."
        )
    else:
        try:
            configured = given.choose(in_log)
        except QueuewhyError as error:
            last.problems.append(str(error))
            return
    recorder = Router().recorders(log, last.cluster)[configured.name]
    recorder.configure(configured)
    recorder.flush()
