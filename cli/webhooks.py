"""The command that checks a file of webhooks, and tries them."""

from pathlib import Path

import click

from ..events.errors import QueuewhyError


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--try", "tried", multiple=True, metavar="NAME", help="Send this hook a message that says it is a trial.")
def webhooks(file: Path, tried: tuple[str, ...]) -> None:
    """Check a file for `serve --webhooks`, and list its hooks."""
    from ..service.hooks.config import read_hooks
    from ..service.hooks.messages import trial
    from ..service.hooks.posting import Undelivered, post

    hooks = {hook.name: hook for hook in read_hooks(file)}
    if unknown := [name for name in tried if name not in hooks]:
        raise QueuewhyError(f"{file} has no hook named {unknown[0]!r}.")
    if not tried:
        for name, hook in hooks.items():
            audience = f"the namespace {hook.namespace}" if hook.namespace else f"findings from {hook.severity} up"
            click.echo(f"{name}: {audience}, as {hook.format}")
    has_failed = False
    for name in tried:
        try:
            post(hooks[name], trial(hooks[name]))
            click.echo(f"{name}: delivered.")
        except Undelivered as error:
            click.echo(f"{name}: not delivered. {error}")
            has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)
