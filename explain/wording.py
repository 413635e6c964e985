"""Calls the macros of `templates/wording`, which give plain sentences for every format to lay out."""

import re
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from jinja2 import BytecodeCache, Environment, FileSystemBytecodeCache, FunctionLoader, StrictUndefined
from jinja2.bccache import Bucket

from ..events.schedulers import descriptor_of
from .formats import FILTERS, plain

Rows = list[tuple[str, str]]
_CACHE_FILES = "queuewhy-%s.cache"
_SPACE_BEFORE_MARK = re.compile(r" (?=[,.;:](?: |$))")
_SERVED = ContextVar("served", default=False)


class _TemplateCache(BytecodeCache):
    """Keeps compiled templates, since compiling takes longer than most answers. It does without if it cannot write."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, RuntimeError):
            FileSystemBytecodeCache(pattern=_CACHE_FILES).load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, RuntimeError):
            FileSystemBytecodeCache(pattern=_CACHE_FILES).dump_bytecode(bucket)


def environment(folder: str, autoescape: bool) -> Environment:
    def read_template(name: str) -> str:
        """SCHEDULER/FILE is in the folder that the scheduler's descriptor names."""
        scheduler, _, file = name.rpartition("/")
        parent = descriptor_of(scheduler).wording if scheduler else files("queuewhy.templates") / folder
        return (parent / file).read_text("utf-8")

    jinja = Environment(
        loader=FunctionLoader(read_template),
        autoescape=autoescape,
        bytecode_cache=_TemplateCache(),
        undefined=StrictUndefined,
        trim_blocks=autoescape,
        lstrip_blocks=autoescape,
    )
    jinja.filters.update(FILTERS)  # pyright: ignore[reportUnknownMemberType]
    jinja.globals["served"] = served  # pyright: ignore[reportUnknownMemberType, reportArgumentType]
    return jinja


def served() -> bool:
    """Whether the reader is on one of the service's pages, and so has links and controls but no command line."""
    return _SERVED.get()


@contextmanager
def serving() -> Generator[None]:
    """Words the answers that are made or rendered within it for the service's pages."""
    token = _SERVED.set(True)
    try:
        yield
    finally:
        _SERVED.reset(token)


@cache
def own_phrases() -> frozenset[tuple[str, str]]:
    """Each two words that stand side by side in a template. They tell a word of ours from a name that is like it."""
    texts = (template.read_text("utf-8").lower() for template in _templates_in(files("queuewhy.templates")))
    return frozenset(pair for text in texts for pair in re.findall(r"([\w-]+)\s+(?=([\w-]+))", text))


def _templates_in(folder: Traversable) -> list[Traversable]:
    below = (_templates_in(entry) if entry.is_dir() else [entry] for entry in folder.iterdir())
    return [entry for entries in below for entry in entries if entry.name.endswith(".j2")]


@cache
def _environment() -> Environment:
    return environment("wording", autoescape=False)


@cache
def _macro(name: str) -> Callable[..., str]:
    file, _, macro = name.partition(".")
    return getattr(_environment().get_template(f"{file}.j2").module, macro.replace("-", "_"))


def say(macro: str, *values: object, **named: object) -> str:
    """Gives the text of a macro, which is named as TEMPLATE.MACRO."""
    return _tidy(_macro(macro)(*values, **named))


def word(scheduler: str, key: str) -> str:
    """Gives a scheduler's own term for something that the shared pages and tables show."""
    return say(f"{scheduler}/words.word", key)


def rows(macro: str, *values: object) -> Rows:
    """The labelled sentences that a macro writes with `{% call row(label) %}`. Empty ones are left out."""
    sentences: Rows = []

    def row(label: str, caller: Callable[[], str]) -> str:
        if text := _tidy(caller()):
            sentences.append((label, text))
        return ""

    _macro(macro)(row, *values)
    return sentences


def _tidy(text: str) -> str:
    """Macros are laid out for reading, so they leave space before punctuation."""
    return plain(_SPACE_BEFORE_MARK.sub("", " ".join(text.split())))
