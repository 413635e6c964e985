"""Reads one JSON document. A list is streamed, so that only one item is in memory at a time."""

from collections.abc import Iterator
from typing import Any

import ijson  # pyright: ignore[reportMissingTypeStubs]
import msgspec

from .limits import MAX_DEPTH, MAX_RECORD, TOO_DEEP, TOO_LARGE, is_too_deep
from .lines import Lines, ListEnd, Piece, Record, Unreadable

_ijson: Any = ijson
_FEED = 16 * 1024


def json_document(first: str, lines: Lines) -> Iterator[Piece]:
    if len(first) <= MAX_RECORD and first.endswith(("}\n", "}")) and first[0] == "{":
        yield checked(lines.number, first)
    else:
        text = _text_of_document(first, lines)
        yield from _streamed(text, lines, "item" if first.lstrip()[0] == "[" else "items.item")
        for _ in text:  # Skips what is left of a document that could not be read.
            pass


def checked(line: int, text: str, in_list: bool = False) -> Record | Unreadable:
    return Unreadable(line, TOO_DEEP) if is_too_deep(text) else Record(line, text, in_list)


def _text_of_document(first: str, lines: Lines) -> Iterator[str]:
    """Every printer indents what is inside a document, so a brace in the first column ends it."""
    yield first
    is_array = first.strip() == "["
    for line in lines:
        if line[0] == "{" and not lines.continued and not is_array:
            lines.put_back(line)
            return
        yield line
        if line[0] in ("]" if is_array else "}]") and not lines.continued:
            return


def _streamed(text: Iterator[str], lines: Lines, prefix: str) -> Iterator[Piece]:
    start = lines.number
    items: list[object] = _ijson.sendable_list()
    parser = _ijson.items_coro(items, prefix, use_float=True, multiple_values=True)
    unread: list[str] = []  # the text since the last item
    size, is_list = 0, False
    try:
        for line in text:
            for offset in range(0, len(line), _FEED):
                unread.append(part := line[offset : offset + _FEED])
                size += len(part)
                if size > MAX_RECORD:
                    raise ValueError(TOO_LARGE)
                if _opens_too_many(part):
                    raise ValueError(TOO_DEEP)
                parser.send(part.encode())
                if items:
                    yield from _drained(items, lines.number)
                    unread, size, is_list = [], 0, True
        parser.close()
    except (_ijson.JSONError, ValueError, OverflowError) as error:
        yield from _drained(items, lines.number)
        why = str(error) if str(error) in (TOO_LARGE, TOO_DEEP) else "the JSON is cut short or damaged"
        yield Unreadable(lines.number if is_list else start, why)
    else:
        if is_list:
            yield ListEnd(lines.number)
        elif prefix != "item":
            yield checked(start, "".join(unread))


def _opens_too_many(part: str) -> bool:
    # The parser's cost grows with the square of the depth, so the worst input must not reach it.
    return sum(map(part.count, "{[")) - sum(map(part.count, "}]")) > 4 * MAX_DEPTH


def _drained(items: list[object], line: int) -> Iterator[Piece]:
    for item in items:
        try:
            yield checked(line, msgspec.json.encode(item).decode(), in_list=True)
        except RecursionError:
            yield Unreadable(line, TOO_DEEP)
    items.clear()
