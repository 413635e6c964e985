"""A program that was written against a release keeps working. released/README.md describes the pins."""

from pathlib import Path

import pytest
from pydantic import BaseModel
from pydantic.alias_generators import to_camel
from released import surface
from released.parts import PARTS
from released.samples import Samples

PINS = Path(__file__).parent / "released"
RELEASES = ["0.1.0"]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return Samples(tmp_path_factory.mktemp("samples"))


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("release", RELEASES)
def test_all_that_was_released_is_still_offered(samples, release, part):
    released = surface.read(PINS / release / f"{part}.txt")
    present = surface.collect(PARTS[part](samples))
    assert released
    assert list(surface.breaks(released, present)) == []


def models_in(value):
    if isinstance(value, BaseModel):
        yield value
        value = list(vars(value).values())
    elif isinstance(value, dict):
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else []:
        yield from models_in(item)


def test_answers_are_frozen_models_with_the_json_keys_in_snake_case(samples):
    models = {type(model): model for _, _, answer in samples.answers for model in models_in(answer)}
    assert models
    for model_type, model in models.items():
        attributes = [*model_type.model_fields, *model_type.model_computed_fields]
        assert set(model.model_dump()) <= set(map(to_camel, attributes)), model_type
        assert model_type.model_config["frozen"], model_type


def pinned(part):
    return surface.read(PINS / "0.1.0" / f"{part}.txt")


@pytest.mark.parametrize("part", PARTS)
def test_a_removal_is_reported(part):
    released, present = pinned(part), pinned(part)
    subject, _ = present.popitem()
    assert list(surface.breaks(released, present)) == [f"{subject} is gone"]


@pytest.mark.parametrize(
    ("part", "subject", "removed", "added", "reported"),
    [
        ("commands", "queuewhy why --output", ['"html"'], [], 'has lost "html"'),
        ("commands", "queuewhy why --output", ["default=text"], ["default=json"], "has lost default=text"),
        ("commands", "queuewhy why --output", [], ['"yaml"'], None),
        ("commands", "queuewhy why --db", ["env=QUEUEWHY_DB"], [], "has lost env=QUEUEWHY_DB"),
        ("commands", "queuewhy why --colour", [], ["string", "required"], "has become required"),
        ("commands", "queuewhy why --colour", [], ["string", "default=None"], None),
        ("commands", "queuewhy paint --colour", [], ["string", "required"], None),
        ("commands", "queuewhy report --out", ["required"], ["default=None"], None),
        ("exit-codes", "why", ["2"], ["1"], "has lost 2"),
        ("routes", "GET /api/v1/evictions limit", ["max=1000"], ["max=500"], "has a narrower range"),
        ("routes", "GET /api/v1/evictions limit", ["max=1000"], ["max=5000"], None),
        ("metrics", "queuewhy_verdicts_total", ["verdict"], ["outcome"], "has lost verdict"),
        ("schemas", "why(tenant).state", ['"draining"'], [], 'has lost "draining"'),
        ("answers", "volcano Tenant.report.jobs[]", ["pending"], [], "has lost pending"),
        ("python", "Administrator.why namespace", [], ["required"], "has become required"),
        ("views", "runs", ["01=cluster"], ["09=cluster"], "has lost 01=cluster"),
        ("views", "runs", [], ["09=flavor"], None),
    ],
)
def test_a_break_is_reported_and_an_addition_is_not(part, subject, removed, added, reported):
    released, present = pinned(part), pinned(part)
    present[subject] = present.get(subject, set()).difference(removed).union(added)
    assert list(surface.breaks(released, present)) == ([f"{subject} {reported}"] if reported else [])
