"""The command that records files."""

import sys
from pathlib import Path

import click

from . import options
from .output import show_result, tell


@click.command()
@click.argument("files", nargs=-1, metavar="FILE...")
@options.database
@options.scheduler
@options.feature_gates
@options.record_labels
@click.option("--cluster", default="default", help="The name to record this cluster under.")
@options.output()
@click.pass_context
def ingest(
    context: click.Context,
    files: tuple[str, ...],
    db: Path,
    scheduler_config: str | None,
    scheduler_version: str | None,
    feature_gates: str | None,
    record_labels: tuple[str, ...],
    cluster: str,
    output: str,
) -> None:
    """Record kubectl dumps, watches and audit logs.

    FILE is JSON or YAML, plain or compressed. It may also be a folder, a tar or zip archive, or - for standard input.
    Nothing is ever recorded twice.
    """
    if not files and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("Name a FILE, or pipe one in.")
    from ..events.reader import reader_for

    reader = context.with_resource(reader_for(files))  # It starts before the slow imports below.
    from ..projector.ingestion import read_scheduler, record
    from ..projector.writing import open_writing
    from .inputs import check_readable, files_and_folders

    scheduler = read_scheduler(scheduler_config, scheduler_version, feature_gates)
    check_readable(files)
    with open_writing(db, options.shared_log()) as writing:
        inputs = files_and_folders(files or ["-"], recording=True)
        result = record(writing, inputs, cluster, scheduler, record_labels, reader)

    for file in result.files:
        for warning in file.warnings:
            tell(f"Warning: {warning}")
    for problem in result.problems:
        tell(problem)
    objects = sum(file.objects for file in result.files)
    unreadable = sum(file.unreadable for file in result.files)
    target = "the shared log" if options.shared_log() else db
    sentence = f"Read {objects:,} objects, and appended {result.appended:,} events to {target}."
    if unreadable:
        sentence += f" Records that could not be read: {unreadable:,}."
    show_result(
        output, sentence, appended=result.appended, objects=objects, unreadable=unreadable, problems=result.problems
    )
    context.exit(1 if result.problems else 0)
