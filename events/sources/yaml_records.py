"""Reads one YAML document. A list is cut into its items by their indentation, and each is parsed alone."""

import re
from collections.abc import Iterator
from typing import Any, cast

import msgspec
import yaml

from .limits import MAX_DEPTH, MAX_RECORD, MAX_YAML_NODES, TOO_DEEP, TOO_LARGE, TOO_MANY_NODES
from .lines import Lines, ListEnd, Piece, Record, Unreadable

_TOP_KEY = re.compile(r"(\w+):(?:\s|$)")
_ENTRY = re.compile(r" *-\s")


class _Block:
    """Lines that are parsed together. Past the size limit they are only counted."""

    def __init__(self, line: int, in_list: bool = False) -> None:
        self._line, self._in_list = line, in_list
        self._text: list[str] = []
        self._size = 0

    def add(self, line: str) -> None:
        self._size += len(line)
        if self._size <= MAX_RECORD:
            self._text.append(line)

    def parsed(self) -> Record | Unreadable:
        if self._size > MAX_RECORD:
            return Unreadable(self._line, TOO_LARGE)
        text = "".join(self._text)
        try:
            _check_limits(text)
            value = yaml.load(text, yaml.CSafeLoader)
            json = msgspec.json.encode(value[0] if self._in_list else value)
        except yaml.MarkedYAMLError as error:
            if "nesting depth" in str(error.problem):  # Some builds of libyaml stop before we do.
                return Unreadable(self._line, TOO_DEEP)
            offset = error.problem_mark.line if error.problem_mark else 0
            return Unreadable(self._line + offset, f"the YAML is cut short or damaged: {error.problem}")
        except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            is_limit = str(error) in (TOO_DEEP, TOO_MANY_NODES)
            return Unreadable(self._line, str(error) if is_limit else "the YAML is damaged")
        return Record(self._line, json.decode(), self._in_list)


def yaml_document(first: str, lines: Lines) -> Iterator[Piece]:
    lines.put_back(first)
    head = _Block(lines.number)
    item: _Block | None = None
    keys: list[str] = []
    indent = None  # of the list's entries
    for line in lines:
        key = None if lines.continued else _TOP_KEY.match(line)
        # `kubectl get >> file` joins documents with no separator, so a repeated key starts a new one.
        if not lines.continued and (line.startswith(("---", "...", "{")) or (key and key[1] in keys)):
            lines.put_back(line)
            break
        if key:
            keys.append(key[1])
        in_items = not keys or keys[-1] == "items"
        if in_items and (entry := _ENTRY.match(line)) and indent in (None, entry.end()):
            if item:
                yield item.parsed()
            item, indent = _Block(lines.number, in_list=True), entry.end()
        (item if in_items and item else head).add(line)
    if item is None:
        yield head.parsed()
    elif keys and "kind" not in keys:  # kubectl ends a list with its kind.
        yield Unreadable(lines.number, "the list is cut short")
    else:
        yield item.parsed()
        yield ListEnd(lines.number)


def _check_limits(text: str) -> None:
    """Counts nodes as if aliases were expanded, without expanding them."""
    nodes = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in cast(Any, yaml).parse(text, yaml.CSafeLoader):
        nodes += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = nodes - start
        elif isinstance(event, yaml.ScalarEvent) and event.anchor:
            anchored[event.anchor] = 1 + len(event.value) // 16  # A long text repeated is a bomb too.
        if len(opened) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if nodes > MAX_YAML_NODES:
            raise ValueError(TOO_MANY_NODES)
