"""Writes answers to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import click

from ..events.text import plain

if TYPE_CHECKING:
    from ..explain.answers.base import Answer

CHECK_FAILED = 3


def printable(message: object) -> str:
    """A message may quote its input, which must not steer the terminal."""
    return "\n".join(map(plain, str(message).split("\n")))


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def show(answer: "Answer", output: str) -> None:
    # Only the renderer that is needed is imported, which keeps the start quick.
    module_name = "data" if output in ("json", "csv") else output
    module = import_module(f"..explain.render.{module_name}", __package__)
    render: Callable[[Answer], str] = getattr(module, f"as_{output}")
    rendered = render(answer)
    click.echo(rendered.encode() if output == "html" else rendered)  # A page says that it is UTF-8.
    if output == "csv":
        for note in getattr(answer, "notes"):  # noqa: B009 (every answer with a CSV form has notes)
            tell(f"Note: {note.message}")


def show_result(output: str, sentence: str, **fields: object) -> None:
    """For commands that do something, and have no typed answer."""
    click.echo(json.dumps({"schemaVersion": 1, **fields}, indent=2) if output == "json" else printable(sentence))


@contextmanager
def progress_bar(title: str, is_long: bool = True) -> Generator[Callable[[float], None]]:
    """Only a terminal shows it. It is told the fraction that is done."""
    if not (is_long and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda done: bar.update(task, completed=done)
