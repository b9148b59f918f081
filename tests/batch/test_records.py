import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from batch.sample import BATCH, RESULTS, RUN

from stackmend.store.runs import RunFolder

VERSION_1 = Path(__file__).parent / "version-1"
FIRST = RUN.items[0]


@pytest.fixture
def folder(tmp_path):
    return RunFolder(shutil.copytree(VERSION_1, tmp_path / "out"))


def test_version_1_is_still_read(folder):
    assert folder.read_batch(folder.read_run()) == BATCH
    assert folder.read_names()["one"] == Path("/specs/one.txt")
    assert folder.read_submissions() == [["healthy", "mended", "one", "two"], ["above"]]


def test_what_is_written_is_read_back(tmp_path):
    folder = RunFolder(tmp_path)
    folder.write_run(RUN)
    for item in RUN.items:
        folder.write_result(item, RESULTS[item.name])
    assert folder.read_batch(folder.read_run()) == BATCH


@pytest.mark.parametrize("record", ["run.json", "results/one.json"])
def test_a_newer_version_is_refused(folder, stackmend, record):
    (folder.root / "records" / record).write_text(json.dumps({"version": 2}))
    ran = stackmend("batch", "--out", folder.root, "--status")
    assert ran.returncode == 2
    assert f"{record}: written by a newer stackmend" in ran.stderr


def test_a_result_that_is_damaged_or_for_another_spec_does_not_count(folder):
    assert folder.read_result(FIRST)
    assert folder.read_result(replace(FIRST, fingerprint="edited")) is None
    (folder.root / "records/results/healthy.json").write_text("")
    assert folder.read_result(FIRST) is None


def test_a_kept_log_has_the_same_lines_and_no_credentials(folder, tmp_path):
    (tmp_path / "log").write_bytes(b"10%\r20%\n\xff https://me:secret@host.example/x\nlast\n")
    lines = folder.read_log(folder.keep_log(FIRST, tmp_path / "log", "kept.log"))
    assert lines == ["10%\r20%", "\ufffd https://****@host.example/x", "last"]
    assert folder.keep_log(FIRST, tmp_path / "pruned", "kept.log") is None
