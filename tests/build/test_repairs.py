"""Each kind of fault, through the real command and real uv."""

import json
import sys

import pytest
from tiny_index import source_files

from stackmend.system.pythons import find_pythons

HERE = "{}.{}".format(*sys.version_info)


def test_a_healthy_spec_is_left_alone(index, build, activated):
    index.wheel("lib", "1.0")
    index.sdist("app", "1.0", "import lib", requires=["lib"])
    report = build("app==1.0\n")
    assert (report["verdict"], report["changes"], len(report["attempts"])) == ("verified", [], 1)
    assert activated("import app, lib; print(lib.version)") == "1.0"


@pytest.mark.parametrize("test", ["script", "inline"])
def test_a_method_that_returns_more_than_it_did(index, build, tmp_path, test):
    for version, day, result in (("1.0", "2020-01-01", "1, 2"), ("2.0", "2024-01-01", "1, 2, 3")):
        index.wheel("arena", version, f"class Game:\n    def step(self):\n        return {result}", day=day)
    program = "import arena\ngame = arena.Game()\nstate, reward = game.step()"
    (script := tmp_path / "run.py").write_text(program)
    test = f"python -c '{program}'" if test == "inline" else f"python {script}"
    assert build("arena\n", "--test", test)["summaries"] == ["add arena<2"]


def test_its_own_exports_are_not_taken_for_more_specs(index, build, stackmend):
    index.wheel("lib", "1.0")
    build("lib\n")
    assert json.loads(stackmend("build", "--json").stdout)["findings"] == []


def test_drift_gets_the_one_widest_bound(drifted, build, activated):
    report = build("app==1.0\n")
    assert report["summaries"] == ["add lib<3"]
    assert "old_name" in report["changes"][0]["evidence"]
    assert activated("import lib, other; print(lib.version, other.version)") == "2.1 2.1"


def test_drift_that_only_the_test_shows(drifted, build):
    drifted.wheel("lazy", "1.0", "import lib\ndef run(): return lib.old_name", requires=["lib"], day="2020-06-01")
    assert build("lazy==1.0\n", "--test", "python -c 'import lazy; lazy.run()'")["summaries"] == ["add lib<3"]


def test_drift_with_no_pin_at_all(drifted, build):
    assert build("app\n")["summaries"] == ["add lib<3"]


def test_a_build_gets_the_tools_of_its_day(brittle_source, build, activated):
    assert build("native==1.0\n")["summaries"] == ["build native with tool<3"]
    assert activated("import native; print(native.built_with)") == "2.0"


def test_a_cached_wheel_does_not_fake_a_repair(brittle_source, build):
    build("native==1.0\n")
    assert build("native==1.0\n", "--upgrade", "--no-repair")["verdict"] == "unrepaired"


def test_an_undeclared_build_requirement_is_taken_at_the_users_pin(index, build, activated):
    index.wheel("arrays", "1.0")
    index.wheel("arrays", "2.0")
    index.sdist("ext", "1.0", setup="import arrays\nfiles['ext/__init__.py'] += 'against = %r' % arrays.version")
    assert build("arrays==1.0\next==1.0\n")["summaries"] == ["build ext with arrays"]
    assert activated("import ext; print(ext.against)") == "1.0"


def test_a_name_from_a_log_is_not_installed_on_its_word(index, build):
    index.wheel("stranger", "1.0")
    index.sdist("ext", "1.0", setup="import stranger")
    index.wheel("app", "1.0", "import stranger")
    assert [build(line)["verdict"] for line in ("ext\n", "app\n")] == ["unrepaired", "unrepaired"]


def test_several_faults_in_a_row(drifted, brittle_source, build):
    report = build("app==1.0\nnative==1.0\nos\npkg-resources==0.0.0\n")
    assert report["summaries"] == ["add lib<3", "build native with tool<3", "drop os", "drop pkg-resources"]


@pytest.mark.parametrize("static_metadata", [True, False])
def test_a_standard_module_whose_namesake_brings_a_failing_build(index, build, static_metadata):
    index.sdist("ancient", "1.0", setup="raise SystemExit('no')", static_metadata=static_metadata)
    index.wheel("wave", "1.0", None, requires=["ancient"])
    index.wheel("lib", "1.0")
    assert build("lib\nwave\n")["summaries"] == ["drop wave"]


def test_a_package_that_must_be_both_added_and_bounded(index, build):
    index.wheel("setuptools", "70.0", files={"pkg_resources/__init__.py": ""}, day="2024-05-01")
    index.wheel("setuptools", "82.0", day="2026-02-01")
    index.wheel("app", "1.0", "import pkg_resources")
    assert build("app==1.0\n", "--no-package-rules")["summaries"] == ["add setuptools<82"]


def test_lines_from_a_freeze(index, build):
    index.wheel("lib", "1.0")
    index.wheel("lib", "2.0")
    index.wheel("fast", "1.0")
    index.wheel("winonly", "1.0", tag="py3-none-win_amd64")
    report = build("lib @ file:///gone/lib-1.0-py3-none-any.whl\nfast==1.0+cu111\nwinonly==1.0\n")
    assert report["summaries"] == ["write fast==1.0", "write lib==1.0", 'write winonly==1.0; sys_platform == "win32"']
    assert "gpu-build-replaced" in [finding["rule"] for finding in report["findings"]]


def test_packages_of_another_system_that_require_each_other(index, build):
    for name, requires in (("bridge", []), ("cocoa", ["bridge"])):
        index.wheel(name, "1.0", requires=requires, tag="py3-none-macosx_11_0_arm64")
        index.sdist(name, "1.0", requires=requires, setup="raise SystemExit('macOS only')", static_metadata=True)
    marked = [f'write {name}==1.0; sys_platform == "darwin"' for name in ("bridge", "cocoa")]
    assert build("bridge==1.0\ncocoa==1.0\n")["summaries"] == marked


def test_a_placeholder_is_not_a_pass(index, build):
    index.wheel("sklearn", "0.0", None)
    index.wheel("scikit-learn", "1.0")
    assert build("sklearn\n")["summaries"] == ["write scikit-learn in place of sklearn"]


def test_an_archive_that_uv_rejects(index, build):
    index.sdist("ancient", "1.4", suffix=".tar.bz2")
    index.wheel("app", "1.0", "import ancient", requires=["ancient>=1"])
    assert build("app\n")["summaries"] == ["build ancient 1.4 from its old archive"]


def test_an_unpinned_package_that_no_longer_builds(index, build):
    index.wheel("lib", "1.0")
    index.sdist("lib", "2.0", setup="raise SystemExit('no')", day="2025-01-01")
    assert build("lib\n")["summaries"] == ["add lib<=1.0"]


def test_a_release_that_uv_went_too_far_back_for(index, build):
    index.wheel("arrays", "1.0")
    index.wheel("arrays", "2.0")
    index.sdist("jit", "1.0", requires=["arrays"], setup="raise SystemExit('no')", static_metadata=True)
    index.wheel("jit", "2.0", requires=["arrays<2"])
    assert build("arrays\njit\n")["summaries"] == ["add jit>=2.0"]


def test_packages_that_only_clash_in_one_process_are_healthy(index, build):
    index.wheel("first", "1.0")
    index.wheel("second", "1.0", "import sys\nassert 'first' not in sys.modules")
    assert build("first\nsecond\n")["verdict"] == "verified"


def test_a_needless_bound_is_overridden_and_called_a_risk(index, build, activated):
    index.wheel("lib", "1.0")
    index.wheel("lib", "2.0")
    index.wheel("app", "1.0", "import lib", requires=["lib<2"])
    report = build("app==1.0\nlib==2.0\n")
    assert report["summaries"] == ["ignore app's bound on lib (a risk)"]
    assert [finding["rule"] for finding in report["findings"]] == ["bound-overridden"]
    assert activated("import lib; print(lib.version)") == "2.0"


def with_a_downloading_dependency(index, code):
    failure = "import urllib.error; raise urllib.error.URLError('[Errno -2] Name or service not known')"
    index.sdist("fetcher", "1.0", setup=failure)
    index.wheel("app", "1.0", code, requires=["fetcher"])


def test_a_dependency_that_cannot_download_is_left_out_if_the_test_passes(index, build, stackmend):
    with_a_downloading_dependency(index, "")
    assert build("app\n")["verdict"] not in ("verified", "repaired")
    assert build("app\nfetcher\n", "--test", "true")["verdict"] not in ("verified", "repaired")
    report = build("app\n", "--test", "python -c 'import app'")
    assert report["summaries"] == ["leave out fetcher (a risk)"]
    assert [finding["rule"] for finding in report["findings"]] == ["dependency-left-out"]
    assert stackmend("sync", "--env", "again").returncode == 0


def test_a_left_out_dependency_that_is_missed_is_the_cause(index, build):
    with_a_downloading_dependency(index, "def run():\n    import fetcher")
    report = build("app\n", "--test", "python -c 'import app; app.run()'")
    assert report["verdict"] == "unrepaired"
    assert (report["findings"][0]["package"], report["findings"][0]["kind"]) == ("fetcher", "download")


def test_each_left_out_dependency_is_named_as_a_cause(index, build):
    failure = "import urllib.error; raise urllib.error.URLError('[Errno -2] Name or service not known')"
    for name in ("early", "late"):
        index.sdist(name, "1.0", setup=failure, static_metadata=True)
    index.wheel("app", "1.0", "def run():\n    import late", requires=["early", "late"])
    report = build("app\n", "--test", "python -c 'import app; app.run()'")
    assert sorted(item["package"] for item in report["findings"] if item["kind"] == "download") == ["early", "late"]


def test_the_python_that_the_pins_have_wheels_for(index, build):
    minors = {".".join(python.version.split(".")[:2]) for python in find_pythons()} - {HERE}
    if not minors:
        pytest.skip("this machine has one Python")
    other = max(minors)
    index.wheel("lib", "1.0", tag=f"cp{other.replace('.', '')}-none-any")
    assert build("lib==1.0\n", "--python", HERE)["summaries"] == [f"use Python {other}"]
    unasked = build("lib==1.0\n", "--upgrade")
    assert (unasked["verdict"], unasked["python"].rpartition(".")[0]) == ("verified", other)


def test_a_missing_extra_or_host_is_only_a_warning(index, build):
    index.wheel("plots", "1.0", "import canvas", requires=['canvas; extra == "draw"'])
    index.wheel("shell-plugin", "1.0", "import shell")
    report = build("plots\nshell-plugin\n")
    assert report["verdict"] == "verified"
    assert [finding["severity"] for finding in report["findings"]] == ["warning", "warning"]


def test_a_choice_of_back_ends_is_only_a_warning(index, build):
    code = (
        "try:\n import left\nexcept ImportError:\n try:\n  import right\n except ImportError:\n  raise OSError('none')"
    )
    index.wheel("shim", "1.0", code)
    report = build("shim\n")
    assert report["verdict"] == "verified"
    assert "needs one of left, right" in report["findings"][0]["summary"]


def test_a_folder_is_built_and_repaired(brittle_source, build, tmp_path):
    (tmp_path / "src").mkdir()
    for name, text in source_files("mine", "0.1", build_requires=["tool"], setup="import tool; tool.compile()").items():
        (tmp_path / "src" / name).write_text(text)
    assert build("./src\n")["summaries"] == ["build src with tool<3"]


def test_what_an_attempt_did_not_change_is_not_imported_again(drifted, build, drop_box):
    tally = drop_box / "tally"
    drifted.wheel("bystander", "1.0", f"open({str(tally)!r}, 'a').write('x')")
    report = build("bystander==1.0\napp==1.0\n")
    assert len(report["attempts"]) > 1
    assert tally.read_text() == "x"


@pytest.mark.online
def test_real_packages(build, activated):
    report = build("Flask==2.2.2\nvisitor==0.1.3\n", "--no-package-rules")
    assert report["summaries"] == ["add werkzeug<3"]
    assert activated("import flask, visitor; print(flask.__version__)") == "2.2.2"


def test_a_requirement_that_only_old_tools_took_is_put_right(index, build):
    setup = """
    if "lib>=1." + '"' in open("setup.cfg").read():
        raise SystemExit("error in ext setup command: 'install_requires' must be a string or list of strings")
    """
    index.sdist("ext", "1.0", setup=setup, static_metadata=True, files={"setup.cfg": '"lib>=1."'})
    assert build("ext==1.0\n")["summaries"] == ["build ext with its invalid requirements put right"]


def test_a_source_package_whose_metadata_uv_rejects_is_built_here(index, build):
    index.wheel("lib", "1.0")
    index.sdist("ext", "1.0", requires=["lib (>=1.)"])
    report = build("ext==1.0\n")
    assert report["verdict"] in ("verified", "repaired"), report["findings"]


def test_a_header_that_a_package_ships_is_found(index, build, stackmend):
    index.wheel("nanobind", "2.0", files={"nanobind/include/nanobind/attr.h": "int x;"})
    setup = """
    import subprocess
    open("a.c", "w").write("#include <nanobind/attr.h>")
    subprocess.check_call(["cc", "-c", "a.c"], env=os.environ | {"LC_ALL": "C"})
    """
    index.sdist("ext", "1.0", setup=setup, static_metadata=True)
    assert build("ext==1.0\n")["summaries"] == [
        "build ext with nanobind",
        "build ext with the headers in nanobind/include",
    ]
    assert stackmend("sync", "--env", "again").returncode == 0


def test_independent_builds_are_repaired_together(brittle_source, build):
    brittle_source.sdist(
        "second",
        "1.0",
        build_requires=["tool"],
        setup="import tool; tool.compile()",
        day="2020-06-01",
        static_metadata=True,
    )
    brittle_source.sdist(
        "third",
        "1.0",
        build_requires=["tool"],
        setup="import tool; tool.compile()",
        day="2020-06-01",
        static_metadata=True,
    )
    report = build("second==1.0\nthird==1.0\n", "--minimise", "0")
    assert [attempt["stage"] for attempt in report["attempts"]] == ["build", "done"]


def test_a_test_that_crashes_is_said_to_and_is_not_blamed(index, build):
    index.wheel("app", "1.0", "import ctypes\ndef run():\n    print(0.25, flush=True)\n    ctypes.string_at(0)")
    report = build("app==1.0\n", "--no-repair", "--test", "python -c 'import app; app.run()'")
    assert report["verdict"] == "unrepaired"
    assert "the test crashed" in report["findings"][0]["summary"]
    assert "Segmentation fault" in report["findings"][0]["evidence"][0]["text"]


@pytest.mark.parametrize(("pinned", "served"), [("1.0.post2", "1.0"), ("1.0", "1.0.post1")])
def test_a_pin_is_met_by_the_same_release_under_another_post_number(index, build, pinned, served):
    for version in (served, "1.1"):
        index.wheel("lib", version)
    assert build(f"lib=={pinned}\n")["summaries"] == [f"write lib=={served}"]
