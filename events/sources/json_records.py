"""Reads one JSON document. A list is streamed, so that only one item is in memory at a time."""

from collections.abc import Iterator
from typing import Any

import ijson  # pyright: ignore[reportMissingTypeStubs]
import msgspec

from .limits import MAX_DEPTH, MAX_RECORD, TOO_DEEP, TOO_LARGE, is_too_deep
from .lines import Lines, ListEnd, Piece, Record, Unreadable

_ijson: Any = ijson
_CHUNK_SIZE = 16 * 1024
# Where ijson finds the items: in a bare array, and in a Kubernetes list.
_IN_ARRAY, _IN_LIST = "item", "items.item"


def json_document(first_line: str, lines: Lines) -> Iterator[Piece]:
    is_one_line = first_line[0] == "{" and first_line.endswith(("}\n", "}"))
    if is_one_line and len(first_line) <= MAX_RECORD:
        yield _record(lines.number, first_line)
    else:
        text = _text_of_document(first_line, lines)
        items_path = _IN_ARRAY if first_line.lstrip()[0] == "[" else _IN_LIST
        yield from _parse_in_chunks(text, lines, items_path)
        for _ in text:  # Skips what is left of a document that could not be read.
            pass


def _record(line: int, text: str, in_list: bool = False) -> Record | Unreadable:
    return Unreadable(line, TOO_DEEP) if is_too_deep(text) else Record(line, text, in_list)


def _text_of_document(first_line: str, lines: Lines) -> Iterator[str]:
    """Every printer indents what is inside a document, so a brace in the first column ends it."""
    yield first_line
    is_array = first_line.strip() == "["
    closing_brackets = "]" if is_array else "}]"
    for line in lines:
        if line[0] == "{" and not lines.continued and not is_array:
            lines.put_back(line)  # The next document begins, so this one was cut short.
            return
        yield line
        if line[0] in closing_brackets and not lines.continued:
            return


def _parse_in_chunks(text: Iterator[str], lines: Lines, items_path: str) -> Iterator[Piece]:
    """Yields each item as soon as it is whole. A document that turns out to have no items is one record."""
    start_line = lines.number
    items: list[object] = _ijson.sendable_list()  # The parser appends to this.
    parser = _ijson.items_coro(items, items_path, use_float=True, multiple_values=True)
    chunks: list[str] = []  # the text since the last item
    size = 0  # of those chunks
    is_list = False
    try:
        for line in text:
            for offset in range(0, len(line), _CHUNK_SIZE):
                chunk = line[offset : offset + _CHUNK_SIZE]
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_RECORD:
                    raise ValueError(TOO_LARGE)
                if _opens_too_many(chunk):
                    raise ValueError(TOO_DEEP)
                parser.send(chunk.encode())
                if items:
                    yield from _take_items(items, lines.number)
                    chunks, size = [], 0
                    is_list = True
        parser.close()
    except (_ijson.JSONError, ValueError, OverflowError) as error:
        yield from _take_items(items, lines.number)
        why = str(error) if str(error) in (TOO_LARGE, TOO_DEEP) else "the JSON is cut short or damaged"
        yield Unreadable(lines.number if is_list else start_line, why)
    else:
        if is_list:
            yield ListEnd(lines.number)
        elif items_path != _IN_ARRAY:
            yield _record(start_line, "".join(chunks))


def _opens_too_many(chunk: str) -> bool:
    # The parser's cost grows with the square of the depth, so the worst input must not reach it.
    opened = chunk.count("{") + chunk.count("[")
    closed = chunk.count("}") + chunk.count("]")
    return opened - closed > 4 * MAX_DEPTH


def _take_items(items: list[object], line: int) -> Iterator[Piece]:
    for item in items:
        try:
            yield _record(line, msgspec.json.encode(item).decode(), in_list=True)
        except RecursionError:
            yield Unreadable(line, TOO_DEEP)
    items.clear()
