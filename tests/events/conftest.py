import pytest
from support.stores import Local, Shared


def empty_store(request, folder):
    if request.param == "sqlite":
        return Local(folder)
    return Shared(folder, request.getfixturevalue("postgres").new_database())


@pytest.fixture(params=["sqlite", "postgresql"])
def log(request, tmp_path):
    return empty_store(request, tmp_path / "log")


@pytest.fixture(params=["sqlite", "postgresql"])
def other(request, tmp_path):
    return empty_store(request, tmp_path / "other")
