"""Turns a file as it was saved into JSON records, whatever mix of JSON and YAML documents it holds."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from .json_records import json_document
from .lines import Lines, Piece, Unreadable, is_damage

_YAML_START = re.compile(r"\s*(?:[\w.-]+:(?:\s|$)|- )")
_SKIPPED = re.compile(r"\s*(?:$|#|---|\.\.\.|%YAML)")
_FOR_PEOPLE = {"Name:": "`kubectl describe` output", "NAME ": "kubectl's table", "NAMESPACE ": "kubectl's table"}


class WrongSort(Exception):
    """The file is something other than Kubernetes objects. The text says what."""


def read_records(stream: BinaryIO) -> Iterator[Piece]:
    lines, started = None, False
    try:
        for line in (lines := Lines(stream)):
            if lines.continued:
                continue
            if line[0] == "{" or line.lstrip().startswith(("{", "[")):
                yield from json_document(line.lstrip(), lines)
            elif _SKIPPED.match(line):
                continue
            elif not started and (sort := next(filter(line.startswith, _FOR_PEOPLE), None)):
                raise WrongSort(_FOR_PEOPLE[sort])
            elif _YAML_START.match(line):
                from .yaml_records import yaml_document  # PyYAML is slow to import.

                yield from yaml_document(line, lines)
            else:
                yield Unreadable(lines.number, "this is neither JSON nor YAML")
            started = True
    except EOFError:
        yield Unreadable(lines.number + 1 if lines else 1, "the compressed file is cut short")
    except Exception as error:
        if not is_damage(error):
            raise
        yield Unreadable(lines.number + 1 if lines else 1, f"the file cannot be read past here: {error}")
