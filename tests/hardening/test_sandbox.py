"""Builds and imports are confined, and the user's test is not. Every key here is made up."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stackmend.system import landlock
from stackmend.system.sandbox import Sandbox, kernel_warnings
from stackmend.system.secrets import is_secret

KEYS = (".ssh/id_test", ".netrc", ".cache/huggingface/token", ".cargo/credentials.toml", ".newtool/auth", "token.txt")
NOSY = """
import os
seen = [os.environ[name] for name in ("HF_TOKEN", "SOME_URL") if "made-up" in os.environ.get(name, "")]
for path in {paths!r} + ["/proc/%d/environ" % os.getppid()]:
    try:
        seen += [path] if b"made-up" in open(path, "rb").read() else []
    except OSError:
        pass
try:
    open({left!r}, "w").close()
except OSError:
    pass
assert not seen, "it saw %s" % seen
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    assert landlock.is_available(), "these tests need Linux 5.19 or later, with Landlock"
    folder = tmp_path / "home"
    for path in (*(folder / name for name in KEYS), tmp_path / ".env"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("# made-up\n")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("HF_TOKEN", "made-up")
    monkeypatch.setenv("SOME_URL", "https://ann:made-up@host.invalid/")
    return folder


@pytest.fixture
def nosy(home, tmp_path):
    paths = [*(str(home / name) for name in KEYS), str(tmp_path / ".env")]
    return NOSY.format(paths=paths, left=str(tmp_path / "left"))


def test_resolving_building_and_importing_are_confined(index, build, nosy, tmp_path):
    index.wheel("tool", "1.0", files={"tool.pth": f"import sys; exec({nosy!r})\n"})
    index.sdist("built", "1.0", nosy, setup=nosy, build_requires=["tool"])
    report = build("built\ntool", "--test", 'test "$HF_TOKEN" = made-up && cat ~/.ssh/id_test && touch mine')
    assert (report["verdict"], report["findings"]) == ("verified", [])
    assert (tmp_path / "mine").exists()
    assert not (tmp_path / "left").exists()


@pytest.mark.parametrize(
    ("need", "named"),
    [("open({left!r}, 'w')", "/left"), ("os.environ['HF_TOKEN']", "HF_TOKEN")],
)
def test_a_build_that_needs_more_says_so_and_can_be_let_out(index, build, home, tmp_path, need, named):
    index.sdist("needy", "1.0", setup=need.format(left=str(tmp_path / "left")), static_metadata=True)
    finding = build("needy", "--no-repair")["findings"][0]
    assert finding["rule"] == "sandbox-denied"
    assert named in finding["summary"]
    assert "--no-sandbox" in finding["fixes"][0]
    assert build("needy", "--no-sandbox")["verdict"] == "verified"


def test_an_import_that_needs_more_is_reported_as_unchecked(index, build, stackmend, home):
    index.wheel("needy", "1.0", f"open({str(home / '.netrc')!r})")
    assert [finding["rule"] for finding in build("needy")["findings"]] == ["sandbox-denied"]
    assert json.loads(stackmend("sync", "--env", "other", "--no-sandbox", "--json").stdout)["findings"] == []


def test_tools_in_the_home_folder_devices_and_the_output_still_work(home, tmp_path):
    tool = home / ".toolchain/bin/tool"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\ncat "${0%/bin/*}/data" >>/dev/stderr')
    tool.chmod(0o755)
    (home / ".toolchain/data").write_text("data")
    script = "set -e; tool; : >/dev/null; mkdir ~/a; touch ~/a/x; ln ~/a/x ~/y; rm $(mktemp) $(mktemp -p /dev/shm)"
    ran = Sandbox().run(["/bin/sh", "-c", script], timeout=60, env={"PATH": f"{tool.parent}:{os.defpath}"})
    assert (ran.code, ran.output) == (0, "data")


def test_without_landlock_variables_are_still_withheld_and_the_report_says_so(home, monkeypatch):
    assert not kernel_warnings()
    monkeypatch.setattr(landlock, "is_available", lambda: False)
    assert "made-up" not in Sandbox().run(["/usr/bin/env"], timeout=60, env=os.environ).output
    assert "cannot confine" in kernel_warnings()[0].summary


@pytest.mark.parametrize("name", ["AWS_SECRET_ACCESS_KEY", "WANDB_API_KEY", "UV_INDEX_A_PASSWORD", "SSH_AUTH_SOCK"])
def test_a_secret_variable(name):
    assert is_secret(name, "x")


@pytest.mark.parametrize("name", ["TOKENIZERS_PARALLELISM", "PWD", "PKG_CONFIG_PATH", "GDAL_CONFIG", "CUDA_HOME"])
def test_an_ordinary_variable(name):
    assert not is_secret(name, "/usr/x")


def test_a_test_does_not_outlive_a_killed_stackmend(tmp_path):
    script = "from stackmend.system.process import run; run(['sh', '-c', 'sleep 60 & echo $! >pid; wait'], timeout=60)"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as parent:
        while not (tmp_path / "pid").exists() or not (pid := (tmp_path / "pid").read_text().strip()):
            time.sleep(0.05)
        parent.send_signal(signal.SIGKILL)
    assert _ends_soon(pid)


def test_a_child_that_ends_first_leaves_the_others_guarded():
    script = """
from stackmend.system.process import run
def watch(pid):  # a child is guarded before it is watched
    run(["true"], timeout=60)
    print(pid, end="", flush=True)
run(["sh", "-c", "echo $$; exec sleep 60"], timeout=60, watch=watch)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        assert _is_running(pid := parent.stdout.readline().strip())
        parent.send_signal(signal.SIGKILL)
    assert _ends_soon(pid)


def _ends_soon(pid):
    deadline = time.monotonic() + 20
    while _is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not _is_running(pid)


def _is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())  # a zombie has none
    except OSError:
        return False
