import random

import pytest
from kubernetes.utils import parse_quantity as official
from queuewhy.events.quantity import parse_quantity, to_amount, to_quantity


def test_agrees_with_the_official_client():
    chance = random.Random(1)
    suffixes = ["", "n", "u", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti", "e3", "E2"]
    for _ in range(500):
        text = chance.choice([str(chance.randrange(10**6)), f"{chance.random() * 100:.3f}"]) + chance.choice(suffixes)
        assert parse_quantity(text) == official(text), text


@pytest.mark.parametrize(
    ("resource", "text", "amount", "written"),
    [
        ("cpu", "1.5", 1500, "1500m"),
        ("cpu", "2000m", 2000, "2"),
        ("cpu", "100u", 1, "1m"),
        ("memory", "1024Mi", 2**30, "1Gi"),
        ("memory", "2G", 2 * 10**9, "2G"),
        ("nvidia.com/gpu", "1k", 1000, "1000"),
    ],
)
def test_amounts_are_rounded_up_as_kueue_does(resource, text, amount, written):
    assert (to_amount(resource, text), to_quantity(resource, amount)) == (amount, written)


@pytest.mark.parametrize("text", ["", "many", "1e999999", "1 Gi", "1GB"])
def test_refuses_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)
