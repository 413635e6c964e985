import pytest
from conftest import program


@pytest.fixture(scope="session")
def chart_programs():
    program("helm", "install conda-forge's kubernetes-helm, and put it on PATH")
    program("kubectl", "install conda-forge's kubernetes-client, and put it on PATH")
    for name in ("prometheus", "promtool"):
        program(name, "apt-get install prometheus")
