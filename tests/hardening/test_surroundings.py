"""Odd places, other users, and text that looks like code."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hardening.gate import version_in
from tiny_index import TinyIndex


def test_paths_with_spaces_accents_and_shell_signs(index, stackmend, tmp_path):
    index.sdist("lib", "1.0")
    (folder := tmp_path / "thèse d'été $(touch pwned) #1").mkdir()
    (folder / "-r.txt").write_text("lib\n")
    variables = {"STACKMEND_CACHE_DIR": str(tmp_path / "cache à moi")}
    ran = stackmend("build", "--env", "my `env`", "--", "-r.txt", cwd=folder, env=variables)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    script = f"PS1=x\n{ran.stdout.splitlines()[-1]}\npython -c 'import lib' && deactivate && ! python -c 'import lib'"
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True)
    assert not list(tmp_path.rglob("pwned"))


def test_a_packages_output_stays_text(index, stackmend, tmp_path):
    index.sdist("lib", "1.0", setup=r"raise RuntimeError('\x1b]0;title\x07 \x1b[2J [bold]$(touch pwned)')")
    (tmp_path / "requirements.txt").write_text("lib\n")
    ran = stackmend("build")
    assert "[bold]$(touch pwned)" in ran.stdout
    assert "\x1b" not in ran.stdout + ran.stderr
    assert not list(tmp_path.rglob("pwned"))


def test_a_build_requirement_is_never_an_option(index, build):
    index.sdist("lib", "1.0", build_requires=["--target=pwned"], static_metadata=True)
    assert "not all requirements" in json.dumps(build("lib\n")["findings"])


def test_a_build_cannot_write_to_the_real_home(index, build, tmp_path):
    index.sdist("lib", "1.0", setup="open(os.path.expanduser('~/litter'), 'w')")
    (home := tmp_path / "home").mkdir()
    assert build("lib\n", env={"HOME": str(home)})["verdict"] == "verified"
    assert list(home.iterdir()) == []


def test_a_cache_on_another_file_system(index, build, tmp_path):
    if not os.access("/dev/shm", os.W_OK) or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second file system")
    index.sdist("lib", "1.0")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as cache:
        assert build("lib\n", env={"STACKMEND_CACHE_DIR": cache})["verdict"] == "verified"
    assert version_in(tmp_path / ".venv", "lib") == "1.0"


def test_an_ordinary_user_with_a_read_only_home():
    # root drops to nobody, but may still read: this Python may be under root's own home.
    drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--securebits=+no_setuid_fixup"]
    as_user = [] if os.getuid() else [*drop, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    with tempfile.TemporaryDirectory() as name:
        (work := Path(name)).chmod(0o777)
        (work / "home").mkdir(mode=0o555)
        (work / "requirements.txt").write_text("lib\n")
        (index := TinyIndex(work / "index")).sdist("lib", "1.0")
        variables = {"PATH": os.environ["PATH"], "HOME": str(work / "home"), "TMPDIR": name, **index.variables()}

        def run(*arguments):
            command = [*as_user, sys.executable, "-m", "stackmend", *arguments, "--json"]
            return json.loads(subprocess.run(command, cwd=work, env=variables, stdout=subprocess.PIPE).stdout)

        assert run("build")["verdict"] == "verified"
        assert (work / "stackmend.lock").stat().st_uid != 0
        refused = run("sync", "--env", "home/env")
        assert refused["verdict"] == "blocked"
        assert "Permission denied" in refused["findings"][0]["summary"]
