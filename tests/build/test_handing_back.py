"""The lock, its exports, the diff and the plain commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_index import source_files
from uv import find_uv_bin

SPEC = "app==1.0  # the paper's\nnative==1.0\n"
HERE = ("--python", "{}.{}".format(*sys.version_info))
STATE = "import native, lib; print(native.built_with, lib.version)"


@pytest.fixture
def repaired(drifted, brittle_source, build):
    return build(SPEC, *HERE)


def test_sync_needs_no_cache_and_no_search(repaired, index, stackmend, activated, tmp_path):
    index.wheel("lib", "2.5", "old_name = 1")
    index.wheel("tool", "2.5", "def compile(): pass")
    ran = stackmend("sync", "--env", "again", "--json", env={"STACKMEND_CACHE_DIR": str(tmp_path / "empty")})
    assert json.loads(ran.stdout)["verdict"] == "verified"
    assert activated(STATE, env="again") == "2.0 2.1"


def test_the_plain_commands_give_the_same_result(repaired, index, activated, tmp_path):
    (tmp_path / ".venv").unlink()
    path = os.pathsep.join([str(Path(find_uv_bin()).parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = {**os.environ, "PATH": path, "UV_DEFAULT_INDEX": index.url, "UV_CACHE_DIR": str(tmp_path / "uv")}
    variables["UV_PYTHON_DOWNLOADS"] = "never"
    subprocess.run(["sh", "-ec", "\n".join(repaired["commands"])], cwd=tmp_path, env=variables, check=True)
    assert activated(STATE) == "2.0 2.1"


@pytest.mark.parametrize("export", ["pylock.toml", "stackmend.pins.txt"])
def test_uv_installs_the_exports(drifted, build, index, tmp_path, export):
    build("app==1.0\n", *HERE)
    uv = [find_uv_bin(), "--no-config", "--no-cache", "pip", "install", "--python", sys.executable, "--target", "there"]
    subprocess.run([*uv, "--default-index", index.url, "--require-hashes", "-r", export], cwd=tmp_path, check=True)
    assert (tmp_path / "there/lib-2.1.dist-info").is_dir()


def test_the_spec_changes_only_with_write(drifted, stackmend, tmp_path):
    spec = tmp_path / "requirements.txt"
    spec.write_bytes(original := "app==1.0  # café\r\n".encode("utf-16"))
    assert "+lib<3" in stackmend("build", spec).stdout
    assert spec.read_bytes() == original
    stackmend("build", spec, "--write")
    assert spec.read_bytes() == "app==1.0  # café\r\nlib<3\r\n".encode("utf-16")
    assert json.loads(stackmend("build", spec, "--json").stdout)["verdict"] == "verified"


def test_a_second_build_keeps_versions_and_repairs_unless_it_upgrades(repaired, index, build, activated):
    index.wheel("other", "9.0")
    index.wheel("new", "1.0")
    assert build(SPEC + "new\n")["summaries"] == repaired["summaries"]
    assert activated("import other; print(other.version)") == "2.1"
    build(SPEC + "new\n", "--upgrade")
    assert activated("import other; print(other.version)") == "9.0"


def test_a_repair_that_is_no_longer_needed_goes(repaired, index, build):
    index.wheel("app", "2.0", "import lib", requires=["lib"])
    assert build("app==2.0\n")["verdict"] == "verified"


def test_nothing_is_done_twice_until_the_environment_is_touched(repaired, build, stackmend, tmp_path):
    again = build(SPEC, *HERE)
    assert (again["unchanged"], again["summaries"]) == (True, repaired["summaries"])
    assert json.loads(stackmend("sync", "--json").stdout)["unchanged"]
    installed = next(tmp_path.glob(".venv/lib/*/site-packages/other"))
    installed.rename(installed.with_name("gone"))
    assert not json.loads(stackmend("sync", "--json").stdout)["unchanged"]
    assert next(tmp_path.glob(".venv/lib/*/site-packages/other/__init__.py"))


def test_a_git_requirement_is_locked_to_its_commit(index, build, stackmend, activated, tmp_path):
    def commit(version):
        for name, text in source_files("mine", version).items():
            (repository / name).write_text(text)
        for words in (["init", "-q"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm."]):
            subprocess.run(["git", *words], cwd=repository, check=True)

    (repository := tmp_path / "repository").mkdir()
    commit("1.0")
    assert build(f"mine @ git+{repository.as_uri()}\n")["verdict"] == "verified"
    commit("2.0")
    stackmend("sync", "--env", "again", env={"STACKMEND_CACHE_DIR": str(tmp_path / "empty")})
    assert activated("import mine; print(mine.version)", env="again") == "1.0"


def test_the_terminal_report(drifted, stackmend, tmp_path):
    (tmp_path / "requirements.txt").write_text("app==1.0\n")
    ran = stackmend("build", "--test", "true")
    assert "✗ app 1.0 does not import" in ran.stderr
    assert "\x1b" not in ran.stdout + ran.stderr
    lines = [line.strip() for line in ran.stdout.splitlines()]
    assert lines[0].startswith("✓ Repaired in")
    assert lines[0].endswith("Your pin is kept.")
    assert lines[2] == "add lib<3"
    assert lines[-3:] == ["Checked: dependencies, 1 import, your test.", "Lock: stackmend.lock", ". .venv/bin/activate"]


def test_lines_with_one_fault_are_told_once(index, stackmend, tmp_path):
    for name in "abc":
        index.wheel(name, "1.0")
    freeze = "".join(f"{name} @ file:///gone/{name}-1.0-py3-none-any.whl\n" for name in "abc")
    (tmp_path / "requirements.txt").write_text(freeze)
    (told,) = [line for line in stackmend("build").stderr.splitlines() if line.startswith("✗")]
    assert told.startswith("✗ requirements.txt:1 cannot be used as written: it points to a path")
    assert told.endswith("(and 2 more like it)")
