"""Cuts JSON into records by its brackets, however it is laid out. A list is streamed, one item at a time.

No parser does this: one would wait on a pipe for more than the document, or give up at the first damaged item.
"""

import re
from collections.abc import Iterator

import msgspec

from .limits import MAX_DEPTH, MAX_RECORD, TOO_DEEP, TOO_LARGE, is_too_deep
from .lines import Lines, ListEnd, Piece, Record, Unreadable
from .objects import decode_object

DAMAGED = "the JSON is cut short or damaged"
# The next bracket outside a string, or a quote that is never closed, or else the end.
_NEXT_MARK = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.)*+")*+([\[\]{}"]|\Z)')
# The keys of the lists that may be of any length: Kubernetes' own, and those of the clouds' log exports.
_LIST_KEY = re.compile(r'"(?:items|entries|events|records|results)"\s*:\s*\[\Z')
_CLOSED_BY = {"{": "}", "[": "]"}


class _Damage(Exception):
    """The rest of the document cannot be told apart. The text says why."""


def json_documents(first_line: str, lines: Lines) -> Iterator[Piece]:
    """Reads on until a line ends outside any document."""
    scanner = _Scanner(lines.number)
    try:
        yield from scanner.scan(first_line, lines.number)
        while scanner.is_open or lines.is_mid_line:
            line = next(lines, None)
            if line is None and not scanner.is_open:
                return
            if line is None or (line[0] == "{" and not lines.continued and not scanner.expects_value):
                if line:
                    lines.put_back(line)
                yield from scanner.cut_short()
                return
            yield from scanner.scan(line, lines.number)
    except _Damage as damage:
        yield Unreadable(scanner.line_to_report, str(damage))
        if lines.number > scanner.first_line:
            _skip_document(lines)


def one_line_record(line: int, text: str) -> Record | Unreadable:
    if len(text) > MAX_RECORD:
        return Unreadable(line, TOO_LARGE)
    return Unreadable(line, TOO_DEEP) if is_too_deep(text) else Record(line, text)


def as_one_document(line: int, text: str) -> Record | None:
    """Nearly every line of a watch is one, and is gone through only once."""
    if text[:1] != "{" or len(text) > MAX_RECORD or not text.endswith(("}\n", "}")) or is_too_deep(text):
        return None
    try:
        return Record(line, text, decoded=decode_object(text))
    except ValueError:  # It may be whole all the same, and no Kubernetes object.
        return Record(line, text) if _is_valid(text) else None


def _is_valid(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def _skip_document(lines: Lines) -> None:
    """After damage the brackets mean nothing. Most printers indent, so a bracket at the margin is the end."""
    for line in lines:
        if not lines.continued and line[0] in "{}]":
            if line[0] == "{":
                lines.put_back(line)
            return


class _Text:
    """Text that is gathered in parts. Past the size limit it is only counted."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.size = 0
        self._parts: list[str] = []

    def add(self, part: str) -> None:
        self.size += len(part)
        if self.size <= MAX_RECORD:
            self._parts.append(part)

    def whole(self) -> str:
        self._parts = ["".join(self._parts)]
        return self._parts[0]

    def tail(self) -> str:
        """Enough to hold a key, and what follows it on lines of their own."""
        return "".join(self._parts[-8:])[-200:]

    def as_record(self, in_list: bool = False) -> Record | Unreadable:
        return Unreadable(self.line, TOO_LARGE) if self.size > MAX_RECORD else Record(self.line, self.whole(), in_list)


class _Scanner:
    """Follows the brackets of the lines that it is given, and yields each document or item as soon as it is whole."""

    def __init__(self, line: int) -> None:
        self.first_line = self._line = line
        self._brackets: list[str] = []  # those that are open
        self._document = _Text(line)  # without the items of its list
        self._item: _Text | None = None
        self._list_depth: int | None = None  # that of the items, while in the list
        self._has_items = False
        self._between = ""  # what came since the last item or document
        self._last_char = ""
        self._open_string = ""  # at the end of one part of a very long line
        self._at_margin: _Text | None = None  # from the last line that began with a brace

    @property
    def is_open(self) -> bool:
        return bool(self._brackets)

    @property
    def expects_value(self) -> bool:
        return self._last_char in ":[" or (self._last_char == "," and self._brackets[-1] == "[")

    @property
    def line_to_report(self) -> int:
        return self._line if self._has_items else self._document.line

    def scan(self, text: str, line: int) -> Iterator[Piece]:
        if text[0] == "{" and line > self._line:
            self._at_margin = _Text(line)
        if self._at_margin:
            self._at_margin.add(text)
        self._line = line
        text, self._open_string = self._open_string + text, ""
        start, end = 0, len(text)  # of what has yet to be kept
        brackets = self._brackets
        for match in _NEXT_MARK.finditer(text):
            mark = match[1]
            if not mark:
                break
            if mark == '"':
                end = match.start(1)
                self._keep_open_string(text[end:])
                break
            if mark in _CLOSED_BY:
                brackets.append(mark)
                depth = len(brackets)
                if depth > MAX_DEPTH:
                    raise _Damage(TOO_DEEP)
            else:
                depth = len(brackets)
                if not depth or _CLOSED_BY[brackets.pop()] != mark:
                    raise _Damage(DAMAGED)
            if depth <= (self._list_depth or 2):  # Nothing begins or ends deeper than that.
                self._keep(text[start : match.start(1)], depth - (mark in _CLOSED_BY))
                start = match.end()
                if mark in _CLOSED_BY:
                    self._open(mark, depth)
                else:
                    yield from self._close(mark, depth)
        self._keep(text[start:end], len(brackets))
        self._last_char = text.rstrip()[-1:] or self._last_char

    def cut_short(self) -> Iterator[Piece]:
        """A document that was cut where a value was due has taken the next one for that value."""
        yield Unreadable(self.line_to_report, DAMAGED)
        swallowed = self._at_margin and self._at_margin.as_record()
        if isinstance(swallowed, Record) and _is_valid(swallowed.json):
            yield swallowed

    def _keep_open_string(self, rest: str) -> None:
        if rest.endswith("\n") or not self.is_open:
            raise _Damage(DAMAGED)
        if len(rest) > MAX_RECORD:
            raise _Damage(TOO_LARGE)
        self._open_string = rest

    def _keep(self, text: str, depth: int) -> None:
        """`depth` counts the brackets that are open around the text."""
        if self._item:
            self._item.add(text)
        elif depth and self._list_depth is None:
            self._document.add(text)
            if self._document.size > MAX_RECORD:
                raise _Damage(TOO_LARGE)
        else:
            self._between += text.strip()
            if self._between not in ("", "," if depth else ""):
                raise _Damage(DAMAGED)

    def _open(self, bracket: str, depth: int) -> None:
        if depth == self._list_depth:
            self._item = _Text(self._line)
            self._item.add(bracket)
            return
        if depth == 1:
            self._document, self._has_items = _Text(self._line), False
        self._document.add(bracket)
        if bracket == "[" and (depth == 1 or _LIST_KEY.search(self._document.tail())):
            self._list_depth = depth + 1

    def _close(self, bracket: str, depth: int) -> Iterator[Piece]:
        self._between = ""
        if self._item:
            item, self._item, self._at_margin = self._item, None, None
            item.add(bracket)
            self._has_items = True
            yield item.as_record(in_list=True)
            return
        self._list_depth = None
        self._document.add(bracket)
        if depth > 1:
            return
        self._at_margin = None
        if self._has_items:
            if not _is_valid(self._document.whole()):
                yield Unreadable(self._line, DAMAGED)
            yield ListEnd(self._line)
        elif bracket == "}":
            yield self._document.as_record()
