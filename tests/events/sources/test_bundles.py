"""Folders, tar archives and zip archives."""

import gzip
import io
import json
import shutil
import tarfile
import zipfile

import pytest
import yaml
from queuewhy.events.sources import bundles
from support.cluster import manifest, queue_manifest, reclaimed
from support.commands import ask, run
from support.recordings import fault_file, sample, unpacked

MUST_GATHER = fault_file("exports", "must-gather")
WATCH = "\n".join(reclaimed().lines)


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(MUST_GATHER) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    return tmp_path / "unpacked"


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("form", ["as it came", "folder", "tar", "xztar", "zip", "archive in a folder"])
def test_a_support_bundle_is_read_as_one_dump(db, folder, form):
    path = {"as it came": MUST_GATHER, "folder": folder, "archive in a folder": db.with_name("outer")}.get(form)
    path = path or shutil.make_archive(db.with_name("bundle"), form, folder)
    if form == "archive in a folder":
        path.mkdir()
        shutil.copy(MUST_GATHER, path)
    assert ask(db, "ingest", path)["objects"] == 11
    (eviction,) = ask(db, "evictions")["items"]
    assert (eviction["workload"]["job"], eviction["preemptor"]["job"]) == (
        "variant-calling-chr7",
        "chargeback-model-retrain",
    )
    assert "not-watched" not in [note["code"] for note in ask(db, "state")["notes"]]
    assert ask(db, "ingest", path)["appended"] == 0
    assert [queue["queue"] for queue in ask(db, "lint", path)["queues"]] == ["shared-gpu-pool"]


def test_the_names_of_its_files_do_not_matter(db, folder):
    files = sorted(folder.rglob("*.yaml"), reverse=True)
    ask(db, "ingest", zipped(db.with_name("a.zip"), {f"{n:02}": file.read_text() for n, file in enumerate(files)}))
    ask(other := db.with_name("other.db"), "ingest", folder)
    assert ask(db, "log", "verify") == ask(other, "log", "verify")


def test_other_files_are_passed_over_and_named(db, folder):
    (folder / "kueue.log").write_text('starting\n{"level": "info", "msg": "hello"}\n')
    (folder / "etcd.json").write_text('[{"Endpoint": "a"}]')
    (folder / ".hidden.json").write_text("{")
    said = run("ingest", folder, "--db", db).stderr
    assert said == f"Warning: Nothing that queuewhy records was found in {folder}/etcd.json, {folder}/kueue.log.\n"
    run("lint", folder)


def test_a_damaged_file_is_named_and_the_others_are_kept(db):
    path = zipped(
        db.with_name("a.zip"), {"cut\nError: forged.json": '{"kind": ', "watch.gz": gzip.compress(WATCH.encode())}
    )
    said = run("ingest", path, "--db", db, code=1).stderr
    assert said == f"{path}/cut\\nError: forged.json:1: the JSON is cut short or damaged\n"
    assert ask(db, "evictions")["total"] == 1


def test_a_bad_object_is_reported_with_its_own_file(db, folder):
    (queue,) = folder.rglob("shared-gpu-pool.yaml")
    queue.write_text(queue.read_text().replace("nominalQuota: ", "nominalQuota: lots #"))
    assert run("ingest", folder, "--db", db, code=1).stderr.startswith(f"{queue}:")


def test_the_database_in_the_folder_is_not_read(folder):
    assert run("ingest", folder, "--db", folder / "queuewhy.db").stderr == ""


@pytest.mark.parametrize("form", ["tar", "gztar", "zip"])
@pytest.mark.parametrize("kept", [100, 1024, 2560])
def test_an_archive_that_is_cut_short_is_an_error(db, folder, form, kept):
    with open(path := shutil.make_archive(db.with_name("bundle"), form, folder), "r+b") as file:
        file.truncate(kept)
    assert "bundle" in run("ingest", path, "--db", db, code=1).stderr
    run("lint", path, code=1)


def test_an_archive_that_unpacks_too_far_is_refused_unread(db):
    member = tarfile.TarInfo("zeros.json")
    member.size = 2**40
    db.with_name("a.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + bytes(4096))
    with zipfile.ZipFile(db.with_name("a.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.json", bytes(1024))
        archive.getinfo("zeros.json").file_size = 2**31 - 1
    for name in ("a.tar", "a.zip"):
        assert "limit of 500 times its size" in run("ingest", db.with_name(name), "--db", db, code=1).stderr


def test_too_many_files_are_refused(db, folder, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_FILES", 10)
    for path in (folder, MUST_GATHER):
        assert "holds more than the limit" in run("ingest", path, "--db", db, code=1).stderr


def test_an_archive_writes_no_file_and_follows_no_link(db):
    db.with_name("outside.json").write_text(WATCH)
    link, climber = tarfile.TarInfo("link.json"), tarfile.TarInfo(f"../..{db.parent}/written.json")
    link.type, link.linkname = tarfile.SYMTYPE, str(db.with_name("outside.json"))
    with tarfile.open(db.with_name("a.tar"), "w") as archive:
        archive.addfile(link)
        archive.addfile(climber, io.BytesIO())
    assert ask(db, "ingest", db.with_name("a.tar"), code=1)["objects"] == 0
    assert not db.with_name("written.json").exists()


def test_an_archive_in_an_archive_is_reported(db):
    path = zipped(db.with_name("a.zip"), {"inner.tar.gz": MUST_GATHER.read_bytes(), "watch.json": WATCH})
    assert "inner.tar.gz is an archive" in run("ingest", path, "--db", db, code=1).stderr


def test_a_file_that_a_browser_unpacked_may_keep_its_name(db):
    db.with_name("dump.json.gz").write_bytes(unpacked(sample("snapshot-preempted.json")))
    assert ask(db, "ingest", db.with_name("dump.json.gz"))["appended"] > 0


@pytest.mark.parametrize("name", ["queues.yaml", "."])
def test_manifests_are_sent_to_lint(tmp_path, name):
    (tmp_path / "queues.yaml").write_text(yaml.safe_dump_all([manifest("ResourceFlavor", "h100"), queue_manifest("a")]))
    answer = ask(tmp_path / "test.db", "ingest", tmp_path / name, code=1)
    (problem,) = answer["problems"]
    assert f"`queuewhy lint {tmp_path / name}`" in problem
    assert json.loads(run("lint", tmp_path / name, "-o", "json").stdout)["findings"] == []
