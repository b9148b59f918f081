"""Specs that name a server which this machine cannot reach."""

import json
import shlex
import socket

import pytest


@pytest.fixture
def server(index, monkeypatch):
    """An address on this machine at which nothing listens."""
    index.wheel("lib", "1.0")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def build_folder(stackmend, tmp_path):
    def run(requirements):
        (tmp_path / "paper").mkdir(exist_ok=True)
        (tmp_path / "paper/requirements.txt").write_text(requirements)
        (tmp_path / "paper/train.py").write_text("import lib\n")
        return json.loads(stackmend("build", "--json", cwd=tmp_path / "paper").stdout)

    return run


@pytest.mark.parametrize("line", ["git+http://me:hunter22@{}/lab/tools.git@main", "--extra-index-url http://{}/simple"])
def test_the_build_is_blocked_and_the_way_on_works(server, line, build_folder, stackmend, tmp_path):
    report = build_folder(f"{line.format(server)}\nlib\n")
    assert report["verdict"] == "blocked"
    [command] = report["next"]
    assert "--without" in command
    assert "hunter22" not in command
    assert stackmend(*shlex.split(command)[1:], cwd=tmp_path / "paper").returncode == 0
    assert stackmend("sync", "--locked", cwd=tmp_path / "paper").returncode == 0


def test_a_repository_goes_on_without_a_page_of_gpu_builds_and_a_named_spec_does_not(server, build_folder, build):
    requirements = f"-f http://{server}/whl/torch_stable.html\nlib==1.0+cu111\n"
    report = build_folder(requirements)
    assert [change["summary"] for change in report["changes"]] == ["write lib==1.0"]
    assert "wheel-page-out-of-reach" in [finding["rule"] for finding in report["findings"]]
    assert build(requirements)["verdict"] == "blocked"


def test_an_address_that_the_spec_lacks_is_refused(server, stackmend, tmp_path):
    (tmp_path / "requirements.txt").write_text("lib\n")
    ran = stackmend("build", "requirements.txt", "--without", f"http://{server}/simple")
    assert (ran.returncode, "has no such address" in ran.stderr) == (2, True)
