from functools import cache

import pytest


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
