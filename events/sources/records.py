"""Turns a file as it was saved into JSON records: any mix of JSON and YAML documents, or the rows of a log."""

import csv
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

from .json_records import as_one_document, json_documents, one_line_record
from .limits import MAX_RECORD
from .lines import Lines, Piece, Unreadable, is_damage

_YAML_START = re.compile(r"\s*(?:[\w.-]+:(?:\s|$)|- )")
_SKIPPED = re.compile(r"\s*(?:$|#|---|\.\.\.|%YAML)")
# CloudWatch begins each line with its time when it exports to S3, and `aws logs tail` adds the stream's name.
_TIMED_LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d\S* (?:(?!\{)(?P<stream>\S+) )?")
# What the consoles of CloudWatch and Log Analytics download.
_CSV_HEADER = re.compile(r'(?=[^,;\t]*+([,;\t]))(?:[\w@" .\[\]-]*+\1)*"?(?:@?message|log_s|AuditId)"?(?:\1|$)')
_ARCHIVE = "an archive that is cut short, piped in or inside another archive. Save it whole, and give its name"
_FOR_PEOPLE = {"Name:": "`kubectl describe` output", "NAME ": "kubectl's table", "NAMESPACE ": "kubectl's table"}


class WrongSort(Exception):
    """The file is something other than Kubernetes objects. The text says what."""

    def __init__(self, sort: str, has_advice: bool = False) -> None:
        super().__init__(sort)
        self.has_advice = has_advice


def read_records(stream: BinaryIO) -> Iterator[Piece]:
    lines, started = None, False
    try:
        lines = Lines(stream)
        if lines.head.startswith(b"PK\3\4") or lines.head[257:262] == b"ustar":
            raise WrongSort(_ARCHIVE, has_advice=True)
        for line in lines:
            if lines.continued:
                continue
            if record := as_one_document(lines.number, line.lstrip()):
                yield record
            elif line.lstrip().startswith(("{", "[")):
                yield from json_documents(line.lstrip(), lines)
            elif _SKIPPED.match(line):
                continue
            elif not started and (sort := next(filter(line.startswith, _FOR_PEOPLE), None)):
                raise WrongSort(f"{_FOR_PEOPLE[sort]}, which leaves out what is needed")
            elif timed := _TIMED_LINE.match(line):
                event = {"logStream": timed["stream"], "message": line[timed.end() :]}
                yield one_line_record(lines.number, json.dumps(event))
            elif not started and (header := _CSV_HEADER.match(line)):
                lines.put_back(line)
                yield from _csv_rows(lines, delimiter=header[1])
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


def _csv_rows(lines: Lines, delimiter: str) -> Iterator[Piece]:
    csv.field_size_limit(MAX_RECORD)
    try:
        for row in csv.DictReader(lines, delimiter=delimiter, strict=True):
            columns = {name.removesuffix(" [UTC]"): value for name, value in row.items() if name}
            if any(value and value.strip() for value in columns.values()):
                yield one_line_record(lines.number, json.dumps(columns))
    except csv.Error as error:
        yield Unreadable(lines.number, f"the CSV cannot be read past here: {error}")
