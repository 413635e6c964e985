"""Which scheduler a version is taken for."""

import pytest
from support.cluster import reclaimed
from support.commands import ask, run
from support.recordings import volcano

KUEUE, VOLCANO = "\n".join(reclaimed().lines), "\n".join(volcano("04").lines())


def versions(db):
    return {each["name"]: each["version"] for each in ask(db, "state")["schedulers"]}


@pytest.mark.parametrize(
    ("lines", "given", "expected", "warns"),
    [
        (KUEUE, "0.19.2", {"kueue": "v0.19.2"}, False),
        (VOLCANO, "v1.15.1", {"volcano": "v1.15.1"}, False),
        (VOLCANO, "v0.4.2", {"volcano": "v0.4.2"}, True),
        (KUEUE, "v1.0.0", {"kueue": "v1.0.0"}, True),
        (KUEUE, "kueue=v2.1", {"kueue": "v2.1"}, False),
        (KUEUE, "volcano=v1.15.1", {"kueue": None}, False),
    ],
    ids=["kueue", "volcano", "an old volcano", "a future kueue", "named", "another's"],
)
def test_a_version_goes_to_the_scheduler_in_the_input(db, lines, given, expected, warns):
    said = run("ingest", "--db", db, "--scheduler-version", given, stdin=lines).stderr
    assert (versions(db), "is taken for" in said) == (expected, warns)


def test_beside_another_scheduler_it_goes_to_the_one_that_has_such_releases(db, tmp_path):
    for name, lines in (("kueue", KUEUE), ("volcano", VOLCANO)):
        (tmp_path / name).write_text(lines)
    run("ingest", tmp_path / "volcano", tmp_path / "kueue", "--db", db, "--scheduler-version", "v0.19.2")
    assert versions(db) == {"kueue": "v0.19.2", "volcano": None}


@pytest.mark.parametrize("given", ["latest", "v7.0.0", "slurm=v1.2.3"])
def test_a_version_that_fits_no_scheduler_is_refused(db, given):
    assert "is not a version" in run("ingest", "--db", db, "--scheduler-version", given, stdin=KUEUE, code=1).stderr
