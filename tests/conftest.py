import math
import os
import re
import shutil
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from queuewhy.events import reader
from support.aggregation import AggregatingServer
from support.apiserver import ApiServer
from support.identity import IdentityProvider
from support.postgres import Pair, Postgres, programs_on_path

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


@pytest.fixture(autouse=True, scope="session")
def nothing_ambient(tmp_path_factory):
    """No test may find a database, a service or a cluster that it did not make."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if re.fullmatch(r"QUEUEWHY_(?!TEST_).*|KUBERNETES_.*|PG.*|(?i:.*_proxy)", name):
                patch.delenv(name)
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("nowhere") / "kubeconfig"))
        yield


@pytest.fixture(autouse=True, scope="session")
def one_process_for_each_ingest():
    """The other workers have a use for the other cores. A command in a process of its own still takes them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "LEAST_BYTES", math.inf)
        yield


def need_an_api_server():
    for name in ("kube-apiserver", "etcd", "kubectl"):
        program(name, "install conda-forge's kubernetes-server, kubernetes-client and etcd, and put them on PATH")
    program("openssl", "apt-get install openssl")


def api_server(folder):
    need_an_api_server()
    return ApiServer(folder)


@pytest.fixture(scope="module")
def aggregating_server(tmp_path_factory):
    """It takes client certificates, and can pass requests on to an aggregated API."""
    need_an_api_server()
    with AggregatingServer(tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture(scope="module")
def identity_provider(tmp_path_factory):
    program("openssl", "apt-get install openssl")
    with IdentityProvider(tmp_path_factory.mktemp("provider")) as started:
        yield started


@pytest.fixture(scope="module")
def oidc_server(identity_provider, tmp_path_factory):
    """It takes that provider's ID tokens, if they are of its own organisation."""
    need_an_api_server()
    with ApiServer(tmp_path_factory.mktemp("server"), *identity_provider.api_server_flags) as started:
        yield started


@pytest.fixture(scope="session")
def oauth2_proxy_program():
    return program("oauth2-proxy", "install conda-forge's oauth2-proxy, and put it on PATH")


@pytest.fixture(scope="session")
def chart_programs():
    program("helm", "install conda-forge's kubernetes-helm, and put it on PATH")
    program("kubectl", "install conda-forge's kubernetes-client, and put it on PATH")
    for name in ("prometheus", "promtool"):
        program(name, "apt-get install prometheus")


@pytest.fixture
def server(tmp_path):
    with api_server(tmp_path) as started:
        yield started


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture(scope="session")
def postgres_programs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", programs_on_path())
        return Path(program("initdb", "apt-get install postgresql")).resolve().parent


@pytest.fixture(scope="session")
def postgres(postgres_programs):
    with Postgres(postgres_programs) as started:
        yield started


@pytest.fixture(scope="module")
def pair(postgres_programs):
    """A PostgreSQL that a module's tests may crash, or fail over."""
    with Pair(postgres_programs) as started:
        yield started


@pytest.fixture
def shared(postgres):
    """The address of an empty database."""
    return postgres.new_database()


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
