"""Reads one YAML document. A list is cut into its items by their indentation, and each is parsed alone."""

import re
from collections.abc import Iterator
from typing import Any, cast

import msgspec
import yaml

from .limits import MAX_DEPTH, MAX_RECORD, MAX_YAML_NODES, TOO_DEEP, TOO_LARGE, TOO_MANY_NODES
from .lines import Lines, ListEnd, Piece, Record, Unreadable

_TOP_KEY = re.compile(r"(\w+):(?:\s|$)")
_LIST_ENTRY = re.compile(r" *-\s")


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


def yaml_document(first_line: str, lines: Lines) -> Iterator[Piece]:
    lines.put_back(first_line)
    outside_items = _Block(lines.number)  # the whole document, unless it is a list
    item: _Block | None = None  # the one that is being read
    top_keys: list[str] = []
    item_indent = None
    for line in lines:
        key_match = None if lines.continued else _TOP_KEY.match(line)
        top_key = key_match[1] if key_match else None
        # `kubectl get >> file` joins documents with no separator, so a repeated key starts a new one.
        if not lines.continued and (line.startswith(("---", "...", "{")) or top_key in top_keys):
            lines.put_back(line)
            break
        if top_key:
            top_keys.append(top_key)
        in_items = not top_keys or top_keys[-1] == "items"
        # An entry that is indented further belongs to a list inside the item.
        if in_items and (entry := _LIST_ENTRY.match(line)) and item_indent in (None, entry.end()):
            if item:
                yield item.parsed()
            item = _Block(lines.number, in_list=True)
            item_indent = entry.end()
        block = item if in_items and item else outside_items
        block.add(line)
    if item is None:
        yield outside_items.parsed()
    elif top_keys and "kind" not in top_keys:  # kubectl ends a list with its kind.
        yield Unreadable(lines.number, "the list is cut short")
    else:
        yield item.parsed()
        yield ListEnd(lines.number)


def _check_limits(text: str) -> None:
    """Counts nodes as if aliases were expanded, without expanding them."""
    node_count = 0
    size_of_anchor: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []  # the anchor of each, and the count at its start
    for event in cast(Any, yaml).parse(text, yaml.CSafeLoader):
        node_count += size_of_anchor.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, node_count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_at_start = open_collections.pop()
            size_of_anchor[anchor] = node_count - count_at_start
        elif isinstance(event, yaml.ScalarEvent) and event.anchor:
            size_of_anchor[event.anchor] = 1 + len(event.value) // 16  # A long text repeated is a bomb too.
        if len(open_collections) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if node_count > MAX_YAML_NODES:
            raise ValueError(TOO_MANY_NODES)
