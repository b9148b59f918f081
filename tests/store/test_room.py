"""The cache stays within its limit, and an install does not fill the disk."""

import shutil
import sys
from pathlib import Path

import pytest

from stackmend.attempt.context import open_workspace
from stackmend.attempt.room import make_room
from stackmend.model.errors import Blocked, InputError
from stackmend.model.lock import Lock, Package
from stackmend.model.progress import ignore
from stackmend.store.cache import cache_limit

WANTED = [Package(name="wanted", version="1.0")]


@pytest.fixture
def work(tmp_path, monkeypatch, index):
    monkeypatch.setenv("STACKMEND_CACHE_DIR", str(tmp_path / "cache"))
    with open_workspace(Lock(python="3.11", platform="linux-x86_64"), ignore) as opened:
        yield opened


def test_the_oldest_unused_downloads_go_first(work, index, tmp_path, monkeypatch):
    uv, names = work.backends.uv, ("in-use", "wanted", "older", "newer")
    uv.create_venv(Path(sys.executable), tmp_path / "env")
    for name in names:
        index.wheel(name, "1.0", "#" * 100_000)
        assert uv.install([name], tmp_path / "env/bin/python", 60).ok
    uv.uninstall(names[1:], tmp_path / "env/bin/python")
    monkeypatch.setenv("STACKMEND_CACHE_LIMIT", "0.00015")
    make_room(work, WANTED)
    kept = {path.name.partition("-")[0] for path in work.backends.cache.glob("uv/archive-v*/*/*.dist-info")}
    assert kept == {"in_use", "wanted", "newer"}


def test_what_one_install_spared_counts_against_the_limit_at_the_next(work, index, tmp_path, monkeypatch):
    uv, usage = work.backends.uv, shutil.disk_usage(work.scratch)
    index.wheel("wanted", "1.0", "#" * 300_000)
    uv.create_venv(Path(sys.executable), tmp_path / "env")
    assert uv.install(["wanted"], tmp_path / "env/bin/python", 60).ok
    uv.uninstall(["wanted"], tmp_path / "env/bin/python")
    monkeypatch.setenv("STACKMEND_CACHE_LIMIT", "0.00015")
    for packages, free, kept in ((WANTED, 10**11, 1), ([], 10**11 - 20_000, 0)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        make_room(work, packages)
        assert len(list(work.backends.cache.glob("uv/archive-v*/*/*.dist-info"))) == kept


def test_an_install_that_cannot_fit_is_stopped_before_it_starts(work, monkeypatch):
    usage = shutil.disk_usage(work.scratch)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    make_room(work, WANTED, lambda _: 10**8)
    with pytest.raises(Blocked, match=r"need about 6\.0 GB.* has 1\.0 GB"):
        make_room(work, WANTED, lambda _: 2 * 10**9)


@pytest.mark.parametrize("text", ["lots", "-1", "nan", "500MB"])
def test_a_limit_that_is_no_number_of_gigabytes_is_refused(monkeypatch, text):
    monkeypatch.setenv("STACKMEND_CACHE_LIMIT", text)
    with pytest.raises(InputError, match="gigabytes"):
        cache_limit()
