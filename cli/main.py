"""The `queuewhy` command, and how it ends on an error."""

import sqlite3

import click

from ..events.errors import QueuewhyError
from . import checks, demo, log, questions, recording, report
from .options import database
from .output import printable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it.
        except (QueuewhyError, OSError) as error:
            raise click.ClickException(printable(error)) from None
        except sqlite3.Error as error:
            raise click.ClickException(printable(f"The database cannot be used: {error}.")) from None
        except UnicodeEncodeError as error:
            raise click.ClickException(f"Some text cannot be written in {error.encoding}.") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="queuewhy")
@database
def main(db: object) -> None:
    """Records what Kueue did, and explains it afterwards.

    Try `queuewhy demo` first. Exit codes: 0 done, 1 failed or not found, 2 wrong usage, 3 a check found something.
    """


for command in (
    recording.ingest,
    questions.why,
    questions.evictions,
    questions.stats,
    questions.state,
    questions.schema,
    checks.audit,
    checks.lint,
    report.report,
    log.log,
    demo.demo,
):
    main.add_command(command)
