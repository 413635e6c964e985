import json
import sys

from click.testing import CliRunner
from queuewhy.cli import main

COMMAND = [sys.executable, "-c", "from queuewhy.cli import main; main(prog_name='queuewhy')"]


def run(*words, code=0, stdin=None):
    result = CliRunner().invoke(main, [str(word) for word in words], input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def ask(db, *words, code=0):
    return json.loads(run(*words, "--db", db, "-o", "json", code=code).stdout)


def read(db, *words, code=0):
    """The text of an answer, on one line."""
    return " ".join(run(*words, "--db", db, code=code).stdout.split())
