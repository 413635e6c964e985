"""The file of webhooks, and the command that checks and tries it."""

import re
import socket
import ssl
from pathlib import Path
from typing import get_args

import pytest
from queuewhy.explain.answers.notices import NoticeKind
from queuewhy.service.hooks.config import Hook
from queuewhy.service.hooks.metrics import REGISTRY
from support.apiserver import certificate
from support.commands import run
from support.hooks import SECRET, Receiver

DOCS = (Path(__file__).parents[2] / "docs/notifications.md").read_text("utf-8")


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def file(tmp_path):
    return tmp_path / "hooks.yaml"


def test_the_documented_file_is_listed_without_its_secrets(file):
    file.write_text(re.search(r"```yaml\n(.*?)```", DOCS, re.DOTALL)[1])
    assert run("webhooks", file).stdout.splitlines() == [
        "platform: findings from warning up, as slack",
        "genomics: the namespace genomics-lab, as cloudevents",
    ]


def test_every_setting_metric_and_kind_is_documented():
    settings = [field.alias for field in Hook.model_fields.values()]
    metrics = [family.name + "_total" * (family.type == "counter") for family in REGISTRY.collect()]
    kinds = [f"queuewhy.job.{kind}" for kind in get_args(NoticeKind)]
    assert [name for name in (*settings, *metrics, *kinds) if f"`{name}`" not in DOCS] == []


BAD_FILES = {
    "": "has to hold a list under `hooks`",
    "hooks: [{name: a, url: URL}]": "hook 1: it needs either `namespace` or `findings: true`",
    "hooks: [{name: a, url: URL, namespace: a, findings: true}]": "and not both",
    "hooks: [{name: a, url: URL, namespace: a, severity: error}]": "`severity` goes with `findings`",
    "hooks: [{name: a, url: URL, findings: 'false'}]": "hook 1, `findings`: Input should be a valid boolean",
    "hooks: [{name: a, url: URL, findings: true, format: URL}]": "`format`: Input should be 'cloudevents' or 'slack'",
    "hooks: [{name: a, url: URL, findings: true, fromat: slack}]": "`fromat`: there is no such setting",
    "hooks: [{name: a, url: URL, findings: true, URL}]": "one of its keys: there is no such setting",
    "hooks: [{name: URL, url: URL, findings: true}]": "`name`: String should match",
    "hooks: [{name: a, findings: true}]": "`url`: it is missing",
    "hooks: [URL]": "hook 1: it has to be a map",
    "hooks: [{name: a, url: xURL, findings: true}]": "it has to be like https://HOST/PATH",
    "hooks: [{name: a, url: URL x, findings: true}]": "without spaces",
    "hooks: [{name: a, url: 'http://127.0.0.1:SECRET/', findings: true}]": "it has to be like",
    "hooks: [{name: a, url: 'http://me:SECRET@ADDRESS/', findings: true}]": "a password go in `headers`",
    'hooks: [{name: a, url: URL, findings: true, headers: {A: "SECRET\\nB: c"}}]': "a value of one line",
    "hooks: [{name: a, url: URL, findings: true}, {name: a, url: URL, namespace: b}]": "two have the name a",
    "hooks:\n- name: a\n  namespace: a\n  url: URL\n  name: b\n  url: URL": ":2: a key is there twice",
    "hooks:\n- url: 'URL": ":2: this is not YAML",
    "hooks: [{url: !!int URL}]": "this is not YAML",
    "hooks: [{url: !!bool URL}]": "this is not YAML",
    "hooks: \x00": "this is not YAML",
    "a: &a [1]\nhooks: *a": "has an alias",
    "[" * 100_000: "nested deeper",
    "#" * 2**21: "larger than the limit",
}


@pytest.mark.parametrize(("text", "said"), BAD_FILES.items(), ids=BAD_FILES.values())
def test_a_bad_file_is_refused_without_quoting_it(file, receiver, text, said):
    address = f"127.0.0.1:{receiver.server_port}"
    file.write_text(text.replace("URL", receiver.url("a")).replace("SECRET", SECRET).replace("ADDRESS", address))
    error = run("webhooks", file, code=1).stderr
    assert said in error
    assert SECRET.lower() not in error.lower()


def test_a_trial_says_what_became_of_it_and_follows_no_redirect(file, receiver):
    receiver.answers = {"moved": (302, {"Location": receiver.url("elsewhere")}), "locked": (403, {})}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hooks = {name: {"findings": True} for name in ("good", "moved", "locked", "closed", "spared")}
        hooks["closed"]["url"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/{SECRET}"
        receiver.write_hooks(file, **hooks)
        said = run("webhooks", file, *(f"--try={name}" for name in list(hooks)[:4]), code=1).output
    assert said.splitlines() == [
        "good: delivered.",
        "moved: not delivered. It answered 302, and redirects are not followed.",
        "locked: not delivered. It answered 403.",
        "closed: not delivered. It cannot be reached: Connection refused.",
    ]
    assert [request.hook for request in receiver.requests] == ["good", "moved", "locked"]
    assert receiver.got("good")[0]["type"] == "queuewhy.trial"
    assert "no hook named 'nope'" in run("webhooks", file, "--try", "nope", code=1).stderr


def test_a_receivers_certificate_has_to_be_trusted(file, tmp_path, monkeypatch):
    cert, key = certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    secure = Receiver()
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with secure:
        secure.write_hooks(file, a={"findings": True, "url": secure.url("a").replace("http:", "https:")})
        assert "certificate is not trusted" in run("webhooks", file, "--try", "a", code=1).output
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        run("webhooks", file, "--try", "a")
    assert len(secure.requests) == 1


def test_a_service_that_does_not_record_refuses_webhooks(file, db):
    file.write_text("hooks: []")
    assert "--webhooks needs the watch" in run("serve", "--no-watch", "--webhooks", file, "--db", db, code=2).stderr
