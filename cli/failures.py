"""How a command ends on an error."""

import sqlite3

import click

from ..events.disk import storage_problem
from ..events.errors import QueuewhyError
from .output import printable


class ErrorReportingCommand(click.Command):
    """Ends on an expected error with its message and exit code 1, and no traceback."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it.
        except (QueuewhyError, OSError) as error:
            raise click.ClickException(printable(storage_problem(error) or error)) from None
        except sqlite3.Error as error:
            problem = storage_problem(error) or f"The database cannot be used: {error}."
            raise click.ClickException(printable(problem)) from None
        except UnicodeEncodeError as error:
            raise click.ClickException(f"Some text cannot be written in {error.encoding}.") from None
