"""No verdict outlives its evidence, and nothing of the user's is lost."""

import contextlib
import functools
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest
from tiny_index import source_files
from uv import find_uv_bin

from stackmend.model.lock import Lock
from stackmend.store.activation import write_activation
from stackmend.store.environments import EnvironmentHome


@pytest.fixture
def sync(stackmend):
    return lambda *flags, **options: json.loads(stackmend("sync", "--json", *flags, **options).stdout)


def rules(report):
    return sorted(finding["rule"] for finding in report["findings"])


def installed(env, name):
    return next(env.glob(f"lib/*/site-packages/{name}"))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_no_op_needs_every_input_and_file_to_be_as_it_was(index, build, sync, tmp_path):
    wheel = shutil.copy(index.wheel("near", "1.0"), tmp_path)
    index.wheel("lib", "1.0")
    index.wheel("lib", "2.0")
    (constraints := tmp_path / "site.txt").write_text("")

    def is_no_op(*flags):
        return build(f"lib\n{wheel}\n", *flags, env={"PIP_CONSTRAINT": str(constraints)})["unchanged"]

    assert [is_no_op(), is_no_op(), sync()["unchanged"], sync()["unchanged"]] == [False, True, True, True]
    assert not is_no_op("--test", "true")
    assert not is_no_op()
    constraints.write_text("lib<2")
    assert not is_no_op()
    assert installed(tmp_path / ".venv", "lib-1.0.dist-info")
    shutil.copy(index.wheel("near", "1.0", "changed = True"), wheel)
    assert not is_no_op()
    assert "changed" in installed(tmp_path / ".venv", "near/__init__.py").read_text()
    installed(tmp_path / ".venv", "lib/__init__.py").unlink()
    assert not sync()["unchanged"]


def test_an_edit_reaches_no_other_environment_and_hand_work_is_named(index, build, sync, tmp_path):
    index.wheel("lib", "1.0")
    build("lib")
    with installed(tmp_path / ".venv", "lib/__init__.py").open("a") as file:
        file.write("edited = True")
    subprocess.run(
        [find_uv_bin(), "pip", "install", "-q", "-p", tmp_path / ".venv", index.wheel("mine", "3")], check=True
    )
    assert sync("--env", "fresh")["verdict"] == "verified"
    assert "edited" not in installed(tmp_path / "fresh", "lib/__init__.py").read_text()
    by_hand, edited = (finding["summary"] for finding in build("lib")["findings"])
    assert "mine==3" in by_hand
    assert "lib/__init__.py" in edited


def test_a_lock_goes_with_its_checkout_and_notices_a_changed_spec(index, stackmend, sync, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    write(first / "mine", source_files("mine", "1.0"))
    shutil.copy(index.wheel("near", "1.0"), first)
    (first / "requirements.txt").write_text("./mine\n./near-1.0-py3-none-any.whl\n")
    assert stackmend("build", "requirements.txt", cwd=first).returncode == 0
    assert str(first) not in (first / "stackmend.lock").read_text()
    first.rename(second)
    assert "environment-moved" in rules(
        json.loads(stackmend("verify", ".venv", "--quick", "--json", cwd=second).stdout)
    )
    (second / "requirements.txt").write_text("./near-1.0-py3-none-any.whl  # why\n./mine\n")
    report = sync("--locked", cwd=second)
    assert (report["verdict"], report["unchanged"], report["findings"]) == ("verified", False, [])
    (second / "requirements.txt").write_text("./mine\n")
    assert stackmend("sync", "--locked", cwd=second).returncode == 1
    report = sync(cwd=second)
    assert (report["verdict"], rules(report)) == ("verified", ["stale-lock"])


def test_a_token_is_stored_as_its_variable(index, build, stackmend, sync, tmp_path):
    (tmp_path / "made-up-token").symlink_to(index.wheel("lib", "1.0").parent)
    token = {"TOKEN": "made-up-token"}
    with served(tmp_path) as address:
        assert build(f"lib @ {address}/${{TOKEN}}/lib-1.0-py3-none-any.whl", env=token)["verdict"] == "verified"
        for name in ("stackmend.lock", "pylock.toml", "stackmend.pins.txt", ".venv/stackmend.lock"):
            assert "/${TOKEN}/" in (tmp_path / name).read_text()
        assert "TOKEN, which is not set" in stackmend("sync", "--env", "other").stderr
        assert sync("--env", "other", "--locked", env=token)["verdict"] == "verified"


def test_an_empty_spec_replaces_nothing(stackmend, tmp_path):
    (tmp_path / "requirements.txt").write_text("# nothing\n")
    ran = stackmend("build", "requirements.txt")
    assert (ran.returncode, (tmp_path / "stackmend.lock").exists()) == (2, False)
    assert "names no packages" in ran.stderr


BROKEN = "import gone_xyz"
NAMESPACE = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)"


@pytest.mark.parametrize("spec", ["meta", "host[more]", "nz-one", "undeclared", "-e ./mine"])
def test_a_package_that_cannot_be_used_is_not_verified(index, build, tmp_path, spec):
    index.wheel("broken", "1.0", BROKEN)
    index.wheel("meta", "1.0", None, requires=["broken"])
    index.wheel("host", "1.0", requires=['broken; extra == "more"'])
    index.wheel("nz-one", "1.0", None, files={"nz/__init__.py": NAMESPACE, "nz/one/__init__.py": BROKEN})
    index.wheel("undeclared", "1.0", "import of_the_caller")
    link = "files['mine.pth'] = os.path.abspath('src'); files[[*files][2]] += 'mine.pth,,'"
    write(tmp_path / "mine", source_files("mine", "1.0", None, setup=link, files={"src/mine/__init__.py": BROKEN}))
    write(tmp_path / "site", {"of_the_caller.py": ""})
    report = build(spec, "--no-repair", env={"PYTHONPATH": str(tmp_path / "site")})
    assert report["verdict"] == "unrepaired"
    assert "does not import" in json.dumps(report)


def test_a_broken_command_and_overwritten_files_are_warned_of(index, build):
    script = {"tool/cli.py": "", "tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool.cli:main"}
    index.wheel("tool", "1.0", files=script)
    index.wheel("cva", "1.0", None, files={"cv/__init__.py": "a = 1"})
    index.wheel("cvb", "1.0", None, files={"cv/__init__.py": "b = 1"})
    report = build("tool\ncva\ncvb")
    assert (report["verdict"], rules(report)) == ("verified", ["broken-command", "packages-overwrite"])


def test_the_only_command_may_belong_to_a_module_that_came_along(index, build):
    commands = "[console_scripts]\nconvert = legacy.convert:main"
    files = {"legacy/__init__.py": "", "legacy/convert.py": "import some_hub"}
    index.wheel("tool", "1.0", files=files | {"tool-1.0.dist-info/entry_points.txt": commands})
    assert rules(build("tool")) == []


@pytest.mark.parametrize(("broken", "warned"), [("hub", []), ("cli", ["broken-command"])])
@pytest.mark.parametrize(("main", "side"), [("tool", "tool-hub"), ("toolrun", "convert")])
def test_a_side_command_may_want_another_package(index, build, main, side, broken, warned):
    commands = f"[console_scripts]\n{main} = tool.cli:main\n{side} = tool.hub:main"
    files = {"tool/cli.py": "main = 1", "tool/hub.py": "main = 1", "tool-1.0.dist-info/entry_points.txt": commands}
    index.wheel("tool", "1.0", files=files | {f"tool/{broken}.py": "import some_hub"})
    assert rules(build("tool")) == warned


def test_pruning_spares_what_runs_or_was_renamed(tmp_path):
    home, lock = EnvironmentHome(tmp_path / "env"), Lock(python="3.11", platform="linux-x86_64")
    made = {}
    for name in ("idle", "running", "renamed", "current"):
        (made.setdefault(name, home.new_generation()) / "bin").mkdir(parents=True)
        home.publish(made[name], lock)
        if name == "renamed":
            home.path.rename(tmp_path / "env-old")
    with subprocess.Popen(["sh", "-c", "read _", made["running"] / "bin/tool"], stdin=subprocess.PIPE):
        home.prune(keep_previous=False)
    assert [name for name, path in made.items() if path.exists()] == ["running", "renamed", "current"]


def test_a_rebuild_imports_only_what_may_have_changed(index, build, drop_box):
    tally = drop_box / "tally"
    index.wheel("old", "1.0", f"open({str(tally)!r}, 'a').write('.')")
    index.wheel("new", "1.0")
    index.wheel("hook", "1.0", files={"hook.pth": "import sys"})
    counts = []
    for spec in ("old", "old\nnew", "old\nnew\nhook"):
        assert build(spec)["verdict"] == "verified"
        counts.append(len(tally.read_text()))
    assert counts == [1, 1, 2]


AWKWARD = "a 'b' \"c\" $d !e \\f"
SESSIONS = {
    "bash": '. "$env/bin/activate"; {}; deactivate; {}',
    "fish": 'source "$env/bin/activate.fish"; {}; deactivate; {}',
    "tcsh": 'source "$env/bin/activate.csh"\n{}\ndeactivate\n{}\n',
}


@pytest.mark.parametrize("shell", SESSIONS)
def test_activation_sets_the_variables_and_pip_and_is_undone(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    env = tmp_path / "an env"
    subprocess.run([find_uv_bin(), "venv", "-q", "-p", sys.executable, env], check=True)
    write_activation(env, [f"FLAG={AWKWARD}", "GONE"])
    script = SESSIONS[shell].format("env printenv FLAG GONE; pip --version", "env printenv FLAG GONE PATH")
    variables = {"env": str(env), "GONE": AWKWARD[::-1], "PATH": os.defpath, "HOME": str(tmp_path)}
    ran = subprocess.run([shell], input=script, env=variables, capture_output=True, text=True)
    flag, pip, gone, path = ran.stdout.splitlines()
    assert (flag, gone, path, ran.stderr) == (AWKWARD, AWKWARD[::-1], os.defpath, "")
    assert f"from {env}/" in pip


@contextlib.contextmanager
def served(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
