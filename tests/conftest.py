import os
import shutil
from functools import cache

import pytest
from playwright.sync_api import sync_playwright

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def program(name, how_to_get_it):
    """A test that lacks its program is skipped, except in CI."""
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("QUEUEWHY_TEST_EVERYTHING") else pytest.skip)(f"needs {name}: {how_to_get_it}")


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture(autouse=True)
def no_ambient_database(monkeypatch):
    monkeypatch.delenv("QUEUEWHY_DB", raising=False)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Gives the database of a recording, which tests only read."""

    @cache
    def database(recording):
        path = tmp_path_factory.mktemp("recorded") / "recorded.db"
        recording.ingest(path)
        return path

    return database
