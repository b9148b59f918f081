import json

import pytest


@pytest.fixture
def project(index, tmp_path):
    index.wheel("lib", "1.0")
    (tmp_path / "requirements.txt").write_text("lib\nos\n")
    return tmp_path / "stackmend.toml"


def test_the_command_line_beats_the_project_which_beats_the_site(project, stackmend, tmp_path, monkeypatch):
    monkeypatch.delenv("STACKMEND_CACHE_DIR")
    (site := tmp_path / "etc/site.toml").parent.mkdir()
    site.write_text('cache-dir = "shared"\nenv = "site-env"\nlock = "site.lock"\n[build]\nwithout = ["os"]\n')
    project.write_bytes('[build]\r\nenv = "my-env"\r\nlock = "my.lock"\r\n'.encode("utf-16"))
    report = json.loads(stackmend("build", "--lock", "x.lock", "--json", env={"STACKMEND_CONFIG": str(site)}).stdout)
    assert (report["verdict"], report["env"], report["lock"]) == (
        "verified",
        str(tmp_path / "my-env"),
        str(tmp_path / "x.lock"),
    )
    assert (tmp_path / "etc/shared/logs").is_dir()


@pytest.mark.parametrize(("value", "status"), [("true", 1), ("false", 0)])
def test_a_negative_flag(project, stackmend, value, status):
    project.write_text(f"[build]\nno-repair = {value}\n")
    assert stackmend("build").returncode == status


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\n[build]\npython = 3.10\n", "stackmend.toml:3: python must be in quotes"),
        ("\npyhton = '3.9'\n", "stackmend.toml:2: no command has an option --pyhton"),
        ("python = ''\n", "stackmend.toml:1: python is empty"),
        ("[build]\nwrite = true\n", "stackmend.toml:2: build has no option --write that can be set here"),
        ("[biuld]\n", "stackmend.toml:1: there is no command named biuld"),
        ("budget = 'soon'\n", "stackmend.toml:1: budget: 'soon' is not a valid"),
        ("env = \n", "stackmend.toml: this is not valid TOML: Invalid value (at line 1"),
    ],
)
def test_a_mistake_is_named(project, stackmend, text, complaint):
    project.write_text(text)
    ran = stackmend("build")
    assert ran.returncode == 2
    assert complaint in ran.stderr
