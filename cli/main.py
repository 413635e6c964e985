"""The `queuewhy` command."""

import gc

import click

from . import backtest, checks, demo, log, preview, questions, recording, report, serve, webhooks, whatif
from .failures import ErrorReportingCommand
from .options import database


class _ErrorReportingGroup(ErrorReportingCommand, click.Group):
    pass


@click.group(
    cls=_ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="queuewhy")
@database
def main(db: object) -> None:
    """Records what Kueue or Volcano did, and explains it afterwards.

    Try `queuewhy demo` first. Exit codes: 0 done, 1 failed or not found, 2 wrong usage, 3 a check found something.
    """
    gc.set_threshold(200_000)  # Every command makes many objects, and hardly a cycle.
    click.get_current_context().call_on_close(gc.freeze)  # Spares a last collection on the way out.


for command in (
    recording.ingest,
    questions.why,
    preview.preview,
    questions.evictions,
    questions.stats,
    questions.state,
    questions.schema,
    checks.audit,
    checks.lint,
    report.report,
    whatif.whatif,
    backtest.backtest,
    serve.serve,
    webhooks.webhooks,
    log.log,
    demo.demo,
):
    main.add_command(command)
