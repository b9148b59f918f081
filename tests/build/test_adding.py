"""`add` resolves and checks new packages alone only where a whole build would end the same way."""

import json
import signal
import subprocess
import sys
import time

import pytest
from tiny_index import TinyIndex

DOCUMENTS = ("requirements.txt", "stackmend.lock", "pylock.toml", "stackmend.pins.txt")
LOOKS_FOR_EXTRA = "try:\n    import extra\nexcept ImportError:\n    pass\nelse:\n    extra.old_name"


@pytest.fixture
def add(stackmend):
    """Add, and return the JSON document with whether it took a build."""

    def run(*words):
        ran = stackmend("add", *words, "--json")
        return json.loads(ran.stdout) | {"took_a_build": "attempt 1" in ran.stderr}

    return run


def documents(folder):
    return [(folder / name).read_text() for name in DOCUMENTS]


def installed(folder):
    return sorted(path.stem for path in folder.glob(".venv/lib/*/site-packages/*.dist-info"))


def test_the_files_are_those_that_a_build_writes(drifted, build, add, stackmend, activated, tmp_path):
    drifted.wheel("extra", "1.0", "import bits, other", requires=["bits", "other>=2"])
    drifted.wheel("bits", "1.0")
    drifted.wheel("more", "1.0")
    build("app==1.0\n")
    reports = [add("extra==1.0"), add("More")]
    assert [report["took_a_build"] for report in reports] == [False, False]
    assert activated("import app, extra, more; print(extra.version)") == "1.0"
    added, spec = documents(tmp_path), (tmp_path / "requirements.txt").read_text()
    assert build(spec)["unchanged"]
    assert json.loads(stackmend("sync", "--locked", "--json").stdout)["findings"] == []
    assert stackmend("remove", "extra", "more").returncode == 0
    built = add("extra==1.0", "More", "--test", "true")
    assert built["took_a_build"]
    assert documents(tmp_path) == added
    assert all(reports[1][field] == built[field] for field in ("verdict", "python", "diff", "commands", "findings"))


def test_a_repository_keeps_its_date(index, add, stackmend, tmp_path):
    index.wheel("lib", "1.0", day="2020-01-01")
    index.wheel("extra", "1.0", day="2020-01-01")
    index.wheel("extra", "2.0", day="2024-01-01")
    (tmp_path / "requirements.txt").write_text("lib\n")
    (tmp_path / "train.py").write_text("import lib\n")
    assert stackmend("build", "--as-of", "2021-01-01").returncode == 0
    assert not add("extra")["took_a_build"]
    assert installed(tmp_path) == ["extra-1.0", "lib-1.0"]


@pytest.mark.parametrize(
    ("newest", "expected"),
    [
        ({"requires": ["lib>=2"]}, ["extra-1.0", "lib-1.0"]),
        ({"requires": ["lib[fast]"]}, ["bits-1.0", "extra-2.0", "lib-1.0"]),
        ({"code": "from lib import new_name"}, ["extra-1.0", "lib-1.0"]),
        ({"files": {"extra.pth": "import extra"}}, ["extra-2.0", "lib-1.0"]),
        ({"files": {"extra-2.0.dist-info/entry_points.txt": "[lib.plugins]\nx = extra"}}, ["extra-2.0", "lib-1.0"]),
        ({"files": {"shared.txt": "another"}}, ["extra-2.0", "lib-1.0"]),
        ({"requires": ["kernels-cu12"]}, ["extra-2.0", "kernels_cu12-1.0", "lib-1.0"]),
        ({"requires": ["native"]}, ["extra-2.0", "lib-1.0", "native-1.0"]),
    ],
    ids=["needs-newer", "needs-an-extra", "does-not-import", "hook", "plug-in", "overwrites", "for-gpus", "source"],
)
def test_a_package_that_bears_on_others_takes_a_build(index, build, add, tmp_path, newest, expected):
    index.wheel("lib", "1.0", requires=['bits; extra == "fast"'], files={"shared.txt": "one"})
    for name in ("bits", "extra", "kernels-cu12"):
        index.wheel(name, "1.0")
    index.sdist("native", "1.0", static_metadata=True)
    index.wheel("extra", "2.0", day="2024-01-01", **newest)
    build("lib==1.0\n")
    assert add("extra")["took_a_build"]
    assert installed(tmp_path) == expected
    assert (tmp_path / "requirements.txt").read_text() == "lib==1.0\nextra\n"


@pytest.mark.parametrize("spec", ["lib\n", "other\n"], ids=["by-a-line", "by-the-code"])
def test_a_package_that_an_import_looked_for_is_tried_with_it(index, add, stackmend, activated, tmp_path, spec):
    index.wheel("lib", "1.0", LOOKS_FOR_EXTRA)
    index.wheel("other", "1.0")
    index.wheel("extra", "1.0", "old_name = 1")
    index.wheel("extra", "2.0", day="2024-01-01")
    (tmp_path / "requirements.txt").write_text(spec)
    (tmp_path / "train.py").write_text("import lib\n")
    (tmp_path / "README.md").write_text("pip install lib\n")
    assert stackmend("build", "--as-of", "now").returncode == 0
    assert add("extra")["took_a_build"]
    assert activated("import lib, extra; print(extra.version)") == "1.0"


def test_what_an_added_package_looked_for_counts_too(index, build, add, activated):
    index.wheel("other", "1.0")
    index.wheel("lib", "1.0", LOOKS_FOR_EXTRA)
    index.wheel("extra", "1.0", "old_name = 1")
    index.wheel("extra", "2.0", day="2024-01-01")
    build("other\n")
    assert [add(name)["took_a_build"] for name in ("lib", "extra")] == [False, True]
    assert activated("import lib, extra; print(extra.version)") == "1.0"


def test_a_constraint_on_a_new_package_holds(index, build, add, tmp_path):
    for name, version in [("lib", "1.0"), ("bits", "1.0"), ("bits", "2.0")]:
        index.wheel(name, version)
    index.wheel("extra", "1.0", requires=["bits"])
    (tmp_path / "constraints.txt").write_text("bits<2\n")
    build("-c constraints.txt\nlib\n")
    add("extra")
    assert installed(tmp_path) == ["bits-1.0", "extra-1.0", "lib-1.0"]


def test_an_edited_spec_is_built_with_the_addition(index, build, add, tmp_path):
    for name in ("lib", "bits", "extra"):
        index.wheel(name, "1.0")
    build("lib\n")
    (tmp_path / "requirements.txt").write_text("lib\nbits\n")
    add("extra")
    assert installed(tmp_path) == ["bits-1.0", "extra-1.0", "lib-1.0"]


@pytest.mark.parametrize("damaged", ["lib", "extra"])
def test_a_damaged_file_is_found_after_an_addition(index, build, add, activated, tmp_path, damaged):
    for name in ("lib", "extra", "more"):
        index.wheel(name, "1.0")
    build("lib\n")
    assert not add("extra")["took_a_build"]
    next(tmp_path.glob(f".venv/lib/*/site-packages/{damaged}/__init__.py")).unlink()
    assert add("more")["took_a_build"]
    assert activated("import lib, extra, more; print(lib.version, extra.version)") == "1.0 1.0"


def test_a_new_package_is_imported_with_activation_and_the_variables_of_this_shell(index, build, add, monkeypatch):
    index.wheel("lib", "1.0")
    code = "import os, sys\nassert os.environ['VIRTUAL_ENV'] == sys.prefix and os.environ['SHELL_OF'] == 'add'"
    index.wheel("extra", "1.0", f"{code}\nassert 'HF_TOKEN' not in os.environ")
    build("lib\n", env={"SHELL_OF": "build"})
    monkeypatch.setenv("SHELL_OF", "add")
    monkeypatch.setenv("HF_TOKEN", "made-up")
    report = add("extra")
    assert (report["verdict"], report["took_a_build"]) == ("verified", False)


def test_a_simple_addition_imports_nothing_that_only_a_build_needs(index, build, stackmend):
    index.wheel("lib", "1.0")
    index.wheel("extra", "1.0")
    build("lib\n")
    lines = stackmend("add", "extra", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "stackmend.commands.addition" in imported
    slow = {"cattrs", "requests", "stackmend.repair", "stackmend.backends.conda.client", "stackmend.specs.docker"}
    assert not imported & slow


def test_a_failure_offers_no_option_that_add_lacks(index, build, add):
    index.wheel("lib", "1.0")
    build("lib\n")
    report = add("nowhere")
    assert (report["verdict"], report["next"]) == ("unsatisfiable", [])


def test_a_namesake_is_not_built_where_the_spec_has_a_source_for_the_name(index, add, stackmend, drop_box, tmp_path):
    index.wheel("lib", "1.0")
    index.sdist("extra", "9.0", setup=f"open({str(drop_box / 'built')!r}, 'w').close()")
    own = TinyIndex(tmp_path / "own").wheel("extra", "1.0")
    project = '[project]\nname = "mine"\nversion = "1"\ndependencies = ["lib"]\n'
    (tmp_path / "pyproject.toml").write_text(f'{project}[tool.uv.sources]\nextra = {{ path = "{own}" }}\n')
    assert stackmend("build", "pyproject.toml").returncode == 0
    add("extra")
    assert (installed(tmp_path), list(drop_box.iterdir())) == (["extra-1.0", "lib-1.0"], [])


def test_a_line_that_was_never_built_can_be_removed(index, build, stackmend, tmp_path):
    index.wheel("lib", "1.0")
    build("lib\n")
    (tmp_path / "requirements.txt").write_text("lib\nextra\n")
    assert stackmend("remove", "extra").returncode == 0
    assert (tmp_path / "requirements.txt").read_text() == "lib\n"


def test_an_interrupt_during_the_import_changes_nothing(index, build, stackmend, drop_box, tmp_path):
    index.wheel("lib", "1.0")
    index.wheel("extra", "1.0", f"import time\nopen({str(drop_box / 'begun')!r}, 'w').close()\ntime.sleep(60)")
    build("lib\n")
    before = documents(tmp_path), installed(tmp_path)
    with subprocess.Popen([sys.executable, "-m", "stackmend", "add", "extra"], cwd=tmp_path) as adding:
        while adding.poll() is None and not (drop_box / "begun").exists():
            time.sleep(0.05)
        adding.send_signal(signal.SIGINT)
    assert (adding.returncode, documents(tmp_path), installed(tmp_path)) == (130, *before)
    assert build("lib\n")["unchanged"]
