"""The command that asks about a job before it is submitted."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options
from .output import show

if TYPE_CHECKING:
    from ..events.sources.job_files import JobManifest


@click.command()
@click.option("-f", "--file", metavar="FILE", required=True, help="The job's manifest (- is standard input).")
@click.option("-n", "--namespace", help="Where it would be submitted. Default: the manifest's.")
@options.records
@options.output()
def preview(file: str, namespace: str | None, db: Path, cluster: str | None, output: str) -> None:
    """Say whether a job would start, preempt, wait or never fit, if it were submitted now.

    FILE holds a Job, JobSet, Pod, RayJob, PyTorchJob or Workload. Nothing is created.
    """
    from ..explain import connect

    manifest = job_in(file)
    if not (namespace := namespace or manifest.object.metadata.namespace):
        raise click.UsageError("The manifest names no namespace. Give one with -n.")
    with connect(db, log=options.shared_log(), cluster=cluster) as records:
        show(records.tenant(namespace).preview(io.BytesIO(manifest.json)), output)


def job_in(file: str) -> "JobManifest":
    from ..events.sources.job_files import read_job_file
    from .inputs import streams

    (manifest,) = (read_job_file(stream, title) for title, stream in streams([file]))
    return manifest
