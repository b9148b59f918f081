import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_index import source_files

NO_NETWORK = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
# Compiled against a library that this machine lacks, and loaded when the package is imported.
# Its RUNPATH, like that of pyenv's extensions, hides the interpreter's own search path from it.
SOUND_BUILD = """
import subprocess
open("sound.c", "w").write("#include <sndfile.h>\\nconst char *name(void) { return sf_version_string(); }")
subprocess.check_call("cc -shared -fPIC sound.c -o sound.so -lsndfile -Wl,--enable-new-dtags,-rpath,/x", shell=True)
files["sound/sound.so"] = open("sound.so", "rb").read()
"""
SOUND = """
import ctypes
name = ctypes.CDLL(__path__[0] + "/sound.so").name
name.restype = ctypes.c_char_p
"""


@pytest.fixture
def sync_offline(tmp_path):
    """With an empty cache, in a network namespace that has no route out."""
    if not shutil.which("unshare") or subprocess.run([*NO_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace")

    def run(wheelhouse="wheelhouse", **variables):
        command = [*NO_NETWORK, sys.executable, "-m", "stackmend", "sync", "--env", "again", "--offline", "--json"]
        environ = os.environ | {"STACKMEND_CACHE_DIR": str(tmp_path / "empty")} | variables
        ran = subprocess.run([*command, "--wheelhouse", wheelhouse], cwd=tmp_path, env=environ, capture_output=True)
        assert ran.stdout, ran.stderr
        return json.loads(ran.stdout)

    return run


@pytest.fixture
def online_index(index, served, monkeypatch):
    """So that a lock's addresses lead nowhere from inside the namespace."""
    monkeypatch.setenv("PIP_INDEX_URL", served(index.folder)[0] + "/simple")
    return index


def python_says(env, code):
    script = '. "$1/bin/activate" && python -c "$2"'
    return subprocess.run(["sh", "-c", script, "sh", env, code], check=True, capture_output=True, text=True).stdout


def repository_at(folder, name):
    folder.mkdir()
    for path, text in source_files(name, "1.0").items():
        (folder / path).write_text(text)
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)
    return f"{name} @ git+{folder.as_uri()}"


def test_wheels_builds_git_and_folders_come_back_offline(online_index, build, wheel, sync_offline, tmp_path):
    online_index.wheel("tool", "1.0", "old = True", day="2021-01-01")
    online_index.wheel("tool", "2.0", day="2026-01-01")
    online_index.wheel("beta", "1.0")
    online_index.sdist("alpha", "1.0", requires=["beta"], build_requires=["tool"], setup="from tool import old")
    repository_at(tmp_path / "folder", "mine")
    assert build(f"alpha\n./folder\n{repository_at(tmp_path / 'repo', 'cloned')}\n")["verdict"] == "repaired"

    gathered = wheel("--lock", "stackmend.lock", env={"STACKMEND_CACHE_DIR": str(tmp_path / "other")})
    assert {item["requirement"]: bool(item["log"]) for item in gathered["builds"]} == {
        "alpha==1.0": True,
        "beta==1.0": False,
        "cloned==1.0": True,
        "mine==1.0": True,
    }
    for gone in ("index", "repo", "folder", "other"):
        shutil.rmtree(tmp_path / gone)
    (tmp_path / "wheelhouse").rename(tmp_path / "carried over")
    assert sync_offline("carried over")["verdict"] == "verified"
    assert python_says(tmp_path / "again", "import alpha, beta, cloned, mine; print(cloned.version)") == "1.0\n"


def test_gathering_again_fetches_and_builds_nothing(index, build, wheel, tmp_path):
    index.wheel("beta", "1.0")
    index.sdist("alpha", "1.0", requires=["beta"])
    build("alpha\n")
    first = wheel("--lock", "stackmend.lock")["builds"]
    shutil.rmtree(index.folder)
    assert wheel("--lock", "stackmend.lock", env={"STACKMEND_CACHE_DIR": str(tmp_path / "empty")})["builds"] == first


def test_each_lock_gets_the_wheel_of_its_own_recipe(index, build, wheel, stackmend, tmp_path):
    setup = "import tool; files['alpha/__init__.py'] += 'tool = ' + tool.version"
    index.sdist("alpha", "1.0", build_requires=["tool"], setup=setup, static_metadata=True)
    for version in "12":
        index.wheel("tool", version)
        cache = {"STACKMEND_CACHE_DIR": str(tmp_path / f"cache-{version}")}
        build("alpha\n", "--lock", f"{version}.lock", env=cache)
        wheel("--lock", f"{version}.lock", env=cache)
    shutil.rmtree(index.folder)
    for version in "12":
        assert stackmend("sync", f"{version}.lock", "--wheelhouse", "wheelhouse", "--offline").returncode == 0
        assert python_says(tmp_path / ".venv", "import alpha; print(alpha.tool)") == f"{version}\n"


def test_what_is_missing_or_changed_is_named(online_index, build, wheel, sync_offline, stackmend):
    online_index.wheel("alpha", "1.0")
    online_index.wheel("beta", "1.0")
    build("alpha\n")
    stored = Path(wheel("--lock", "stackmend.lock")["builds"][0]["wheel"])
    build("alpha\nbeta\n")
    report = sync_offline()
    assert (report["verdict"], report["findings"][0]["summary"]) == ("blocked", "The wheelhouse lacks beta 1.0.")
    assert stackmend("sync", "--env", "online", "--wheelhouse", "wheelhouse").returncode == 0

    stored.write_bytes(stored.read_bytes()[::-1])
    assert any(f"hash mismatch: {stored}" in finding["summary"] for finding in sync_offline()["findings"])
    ran = stackmend("sync", "--env", "again", "--wheelhouse", "typo")
    assert (ran.returncode, ran.stderr) == (
        2,
        "error: typo: this is not a wheelhouse; make one with `stackmend wheel`\n",
    )


def test_a_download_with_the_wrong_hash_is_not_added(index, build, wheel, tmp_path):
    index.wheel("alpha", "1.0")
    build("alpha\n")
    index.wheel("alpha", "1.0", "replaced = True")
    assert wheel("--lock", "stackmend.lock")["verdict"] == "blocked"
    assert not list((tmp_path / "wheelhouse").rglob("*.whl"))


def test_an_editable_wheel_serves_sync_but_is_not_listed(index, build, wheel, sync_offline, tmp_path):
    repository_at(tmp_path / "folder", "mine")
    build("-e ./folder\n")
    wheel("--lock", "stackmend.lock")
    assert sync_offline()["verdict"] == "verified"
    assert not list((tmp_path / "wheelhouse/simple").rglob("*.whl*"))


@pytest.mark.online
def test_a_source_build_with_a_conda_library_comes_back_offline(
    online_index, build, wheel, sync_offline, other_python, tmp_path
):
    online_index.sdist("sound", "1.0", SOUND, setup=SOUND_BUILD, static_metadata=True)
    report = build("sound==1.0\n", "--python", other_python)
    if report["verdict"] == "verified":
        pytest.skip("this machine has libsndfile")
    assert "supply libsndfile from conda-forge" in report["summaries"]
    assert any(item.startswith("libsndfile=") for item in wheel("--lock", "stackmend.lock", "--with-python")["conda"])
    for gone in ("index", ".stackmend"):
        shutil.rmtree(tmp_path / gone)
    assert sync_offline()["verdict"] == "verified"
    assert "libsndfile-1." in python_says(tmp_path / "again", "import sound; print(sound.name())")

    (tmp_path / "again").unlink()
    (tmp_path / "bare").mkdir()
    for tool in ("sh", "bash", "env", "unshare", "cat", "grep"):
        (tmp_path / "bare" / tool).symlink_to(shutil.which(tool))
    no_python = dict.fromkeys(("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"), str(tmp_path / "bare"))
    assert sync_offline(**no_python)["verdict"] == "verified"
    assert python_says(tmp_path / "again", "import sound, sys; print(sys.base_prefix)").startswith(str(tmp_path))
