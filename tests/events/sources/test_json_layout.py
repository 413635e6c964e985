"""JSON means the same however it is laid out."""

import io
import json
import random
import re

import pytest
from queuewhy.events.sources import lines as lines_module
from queuewhy.events.sources.lines import Record, Unreadable
from queuewhy.events.sources.records import read_records
from support.commands import ask, run
from support.recordings import sample, unpacked

ITEMS = [{"kind": "A", "text": 'a "}" \\ [{', "items": [{}, [{"b": {}}]]}, {"kind": "B", "spec": {}}]
DOCUMENTS = [{"metadata": {}, "items": ITEMS, "kind": "List"}, ITEMS[1], ITEMS, {"kind": "List", "items": []}]
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\S')


def pieces(text):
    return list(read_records(io.BytesIO(text.encode())))


def values(text):
    """Lists are replaced by their items, whether they were streamed or not."""
    read = pieces(text)
    assert not any(isinstance(piece, Unreadable) for piece in read), (text, read)
    records = [json.loads(piece.json) for piece in read if isinstance(piece, Record)]
    return [item for record in records for item in (record["items"] if record["kind"] == "List" else [record])]


@pytest.mark.parametrize("longest_line", [None, 7], ids=["whole lines", "lines in parts"])
def test_any_white_space_between_any_tokens(monkeypatch, longest_line):
    if longest_line:
        monkeypatch.setattr(lines_module, "MAX_RECORD", longest_line)
    chance, tokens = random.Random(0), TOKEN.findall("".join(map(json.dumps, DOCUMENTS)))
    for _ in range(200):
        spaces = chance.sample(["", "", "", "\n", "\r\n", " ", "\n  ", "\n\t", "\n" * 20], 3)
        assert values("".join(token + chance.choice(spaces) for token in tokens)) == [*ITEMS, ITEMS[1], *ITEMS]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_document_cut_anywhere_costs_only_itself(indent):
    cut, whole = (
        json.dumps({"kind": "A", "a": [1, {"b": "c"}], "d": {}}, indent=indent),
        json.dumps(ITEMS[1], indent=indent),
    )
    for length in range(1, len(cut)):
        unreadable, *rest = pieces(f"{cut[:length]}\n{whole}\n{whole}\n")
        assert isinstance(unreadable, Unreadable)
        assert [json.loads(record.json) for record in rest] == [ITEMS[1]] * 2, cut[:length]


@pytest.mark.parametrize(
    "lay_out",
    [
        lambda dump: json.dumps(dump, indent=0),
        lambda dump: '{"kind": "List", "items": [\n' + ",\n".join(map(json.dumps, dump["items"])) + "\n]}",
    ],
    ids=["no indent", "an item on each line"],
)
def test_a_list_with_unindented_items_gives_the_same_log(tmp_path, lay_out):
    dump = sample("snapshot-preempted.json")
    run("ingest", dump, "--db", clean := tmp_path / "clean.db")
    run("ingest", "--db", flat := tmp_path / "flat.db", stdin=lay_out(json.loads(unpacked(dump))))
    assert ask(flat, "log", "verify") == ask(clean, "log", "verify")
