"""Puts a job that has yet to be submitted to the scheduler that would queue it."""

import os
from collections.abc import Sequence
from typing import BinaryIO

from ..events.errors import NotFound, QueuewhyError
from ..events.sources.job_files import JobManifest, read_job_file
from ..projector.history import History
from ..projector.ingestion import StrPath, open_input
from .explainer import Explainer
from .formats import listing
from .wording import say


def read_job(manifest: StrPath | BinaryIO, title: str) -> JobManifest:
    """`title` is what messages call a stream."""
    if not isinstance(manifest, str | os.PathLike):
        return read_job_file(manifest, title)
    with open_input(manifest) as stream:
        return read_job_file(stream, os.fspath(manifest))


def previewer(explainers: Sequence[Explainer[History]], manifest: JobManifest, namespace: str) -> Explainer[History]:
    """Of those that can preview, the one that was recorded last."""
    named = manifest.object.metadata.namespace
    if named not in ("", namespace):
        raise QueuewhyError(f"The manifest is for the namespace {named[:63]!r}, and not for {namespace!r}.")
    if not any(explainer.history.extent for explainer in explainers):
        raise NotFound(say("notes.nothing_recorded"))
    able = [explainer for explainer in explainers if explainer.preview_type()]
    if not able:
        titles = listing(dict.fromkeys(explainer.history.scheduler_title for explainer in explainers))
        raise QueuewhyError(
            f"queuewhy cannot preview a job under {titles}. Once it is submitted, `why` says what keeps it waiting."
        )
    return able[-1]
