"""Code that wants an API key before it does anything."""

import pytest

CLIENT = """
import os
key = os.environ["SERVICE_API_KEY"]
def call():
    raise RuntimeError("Error code: 401 - Incorrect API key provided")
"""
SHOW = "import os; print(os.environ.get('SERVICE_API_KEY'))"


@pytest.fixture(autouse=True)
def client(index, monkeypatch):
    monkeypatch.delenv("SERVICE_API_KEY", raising=False)
    index.wheel("client", "1.0", CLIENT)


def test_a_key_that_the_test_never_uses_gets_a_placeholder(build, activated, stackmend):
    report = build("client\n", "--test", "python -c 'import client'")
    assert report["summaries"] == ["set a placeholder for SERVICE_API_KEY (a risk)"]
    assert "placeholder-key" in [finding["rule"] for finding in report["findings"]]
    assert activated(SHOW) == "stackmend-placeholder"
    assert stackmend("sync", "--env", "again").returncode == 0
    assert activated(SHOW, env="again") == "stackmend-placeholder"
    plain = stackmend("build", "requirements.txt", "--verbose", "--test", "python -c 'import client'").stdout
    assert "|| export SERVICE_API_KEY=stackmend-placeholder" in plain
    assert "ENV SERVICE_API_KEY" not in stackmend("export", "--format", "dockerfile").stdout


def test_the_users_own_key_is_never_hidden(build, activated, monkeypatch, tmp_path):
    build("client\n", "--test", "python -c 'import client'")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for folder in (tmp_path, tmp_path / "elsewhere"):
        (folder / ".env").write_text("export SERVICE_API_KEY=from-the-file\n")
        assert activated(SHOW) == "None"
        (folder / ".env").unlink()
    monkeypatch.setenv("SERVICE_API_KEY", "mine")
    assert activated(SHOW) == "mine"


def test_a_key_that_is_really_needed_is_the_cause(build):
    report = build("client\n", "--test", "python -c 'import client; client.call()'")
    assert (report["verdict"], report["summaries"]) == ("test-failed", [])
    assert report["findings"][0]["rule"] == "api-key-not-set"
    assert len(report["attempts"]) == 2


def test_what_fails_behind_the_key_is_repaired(index, build):
    index.wheel("lib", "1.0", "old = 1")
    index.wheel("lib", "2.0", "")
    report = build("client\nlib\n", "--test", "python -c 'import client; from lib import old'")
    assert sorted(report["summaries"]) == ["add lib<2", "set a placeholder for SERVICE_API_KEY (a risk)"]


def test_no_placeholder_is_set_without_a_test(build):
    assert build("client\n")["summaries"] == []
