"""Turns the names in a page into links, so that one wording serves the terminal, a saved file and the site."""

import re
from html import escape, unescape
from typing import Literal, get_args

from ...explain.wording import own_phrases

Kind = Literal["incident", "job", "queue", "cohort", "namespace"]
Targets = dict[str, dict[Kind, str]]  # For each name, the address of each kind of thing that has it.

_LIKELIEST_FIRST: tuple[Kind, ...] = get_args(Kind)
_NOUNS_WITH_NO_PAGE = ("flavor", "class", "priorityclass", "node", "localqueue", "cluster", "container", "label")
_LEFT_AS_TEXT = ("a", "head", "h1", "svg", "code", "pre", "label", "button")
# The pages are our own, and their templates escape each angle bracket that is not part of a tag.
_TAG = re.compile(r"(<[^>]*>)")
_TAG_NAME = re.compile(r"</?(\w*)")
_MARKED = re.compile(r'<a data-key="([^"]*)">(.*?)</a>')
_ENTITY_OR_NAME = re.compile(r"&#?\w+;|\w(?:[\w./-]*\w)?")
_WORD_BEFORE, _WORD_AFTER = re.compile(r"([\w-]+)\s+$"), re.compile(r"\s+([\w-]+)")
_LOOK_BACK = 40


def with_links(page: str, targets: Targets) -> str:
    """Links the words that a template marked with `link`, and then every name that has a target."""

    def marked(mark: re.Match[str]) -> str:
        address = _address(targets, unescape(mark[1]), "")
        return _anchor(mark[2], address) if address else mark[2]

    position = _Position()
    pieces = _TAG.split(_MARKED.sub(marked, page))
    for index, piece in enumerate(pieces):
        if piece.startswith("<"):
            position.pass_tag(piece)
        elif position.is_in_heading:
            position.headings[-1] += piece
        elif not position.unlinked_depth:
            pieces[index] = _linked_text(piece, targets, position.column_noun)
    return "".join(pieces)


class _Position:
    """Where in the page a piece of text stands. In a table, its column's heading says what it names."""

    def __init__(self) -> None:
        self.unlinked_depth = 0
        self.headings: list[str] = []  # of the columns of the present table
        self.is_in_heading = False  # of a column, and one that is a noun
        self._column = -1

    def pass_tag(self, tag: str) -> None:
        name = match[1] if (match := _TAG_NAME.match(tag)) else ""
        is_opening = not tag.startswith("</")
        self.is_in_heading = 'scope="col"' in tag
        if name in _LEFT_AS_TEXT:
            self.unlinked_depth += 1 if is_opening else -1
        elif name == "table":
            self.headings = []
        elif name == "tr":
            self._column = -1
        elif name in ("th", "td") and is_opening:
            self._column += 1
            if len(self.headings) == self._column:
                self.headings.append("")

    @property
    def column_noun(self) -> str:
        return self.headings[self._column].rpartition(" ")[2] if 0 <= self._column < len(self.headings) else ""


def _linked_text(text: str, targets: Targets, column_noun: str) -> str:
    """A queue may be called `default` or `batch`, but "by default" and "the batch scheduler" do not name it."""

    def linked(match: re.Match[str]) -> str:
        name = match[0]
        if name not in targets:
            return _linked_path(name, targets)
        before = _word(_WORD_BEFORE.search(text, max(0, match.start() - _LOOK_BACK), match.start()))
        after = _word(_WORD_AFTER.match(text, match.end()))
        noun = before or column_noun
        is_number = name.isdecimal() and "incident" not in targets[name]
        is_ours = is_number or not own_phrases().isdisjoint([(before, name), (name, after)])
        if is_ours and noun not in _LIKELIEST_FIRST:
            return name
        address = _address(targets, name, noun)
        return _anchor(name, address) if address else name

    return _ENTITY_OR_NAME.sub(linked, text)


def _word(match: re.Match[str] | None) -> str:
    return match[1].lower() if match else ""


def _linked_path(path: str, targets: Targets) -> str:
    """A queue with the cohorts above it, such as research/vision/vision-cq."""
    *cohorts, queue = path.split("/")
    steps = [(name, targets.get(name, {}).get("cohort")) for name in cohorts]
    steps.append((queue, targets.get(queue, {}).get("queue")))
    return "/".join(_anchor(name, address or "") for name, address in steps) if all(dict(steps).values()) else path


def _address(targets: Targets, name: str, noun: str) -> str | None:
    """`noun` is the word that says what kind of thing is meant, if any does."""
    if noun in _NOUNS_WITH_NO_PAGE:
        return None
    addresses = targets.get(name, {})
    kinds = sorted(addresses, key=lambda kind: (kind != noun, _LIKELIEST_FIRST.index(kind)))
    return addresses[kinds[0]] if kinds else None


def _anchor(html: str, address: str) -> str:
    return f'<a href="{escape(address)}">{html}</a>'
