"""A folder brings its code with it. The packages are tiny, but have the names that the tables know."""

import json
import os
import platform
import socket
import subprocess

import pytest
from tiny_index import source_files


@pytest.fixture
def folder(tmp_path, index):
    (path := tmp_path / "paper").mkdir()
    return path


@pytest.fixture
def build(stackmend, folder):
    def run(files, *flags, day=None):
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True, parents=True)
            (folder / name).write_text(text)
        if day:
            when = {"GIT_AUTHOR_DATE": f"{day}T12:00:00", "GIT_COMMITTER_DATE": f"{day}T12:00:00"}
            script = "git init -q && git add . && git -c user.name=a -c user.email=a@example.invalid commit -qm code"
            subprocess.run(script, shell=True, cwd=folder, env=os.environ | when, check=True)
        ran = stackmend("build", "--json", *flags, cwd=folder)
        assert ran.stdout, ran.stderr
        report = json.loads(ran.stdout)
        return report | {"summaries": sorted(change["summary"] for change in report["changes"])}

    return run


def unmet(report):
    return [(item["name"], item["file"], item["line"]) for item in report["code"]["unmet"]]


def test_a_healthy_current_repository_gets_no_change(index, build):
    index.wheel("pyyaml", "6.0", None, files={"yaml/__init__.py": "load = 1"})
    index.wheel("lib", "1.0", requires=["pyyaml"])
    report = build({"requirements.txt": "lib\n", "train.py": "import lib, yaml\nyaml.load"})
    assert (report["verdict"], report["code"], len(report["attempts"])) == (
        "verified",
        {"files": 1, "ready": 1, "unmet": []},
        1,
    )


def test_an_import_is_added_and_written_but_no_script_is_run(index, build, folder):
    index.wheel("pyyaml", "6.0", None, files={"yaml/__init__.py": ""})
    report = build({"train.py": "open('started', 'w')\nimport yaml\n"}, "--write")
    assert [(change["summary"], change["reason"]) for change in report["changes"]] == [
        ("add pyyaml", "train.py:2 imports it")
    ]
    assert (folder / "requirements.txt").read_text().split() == ["pyyaml"]
    assert not (folder / "started").exists()


def test_a_name_that_went_bounds_its_package_before_anything_is_installed(index, build):
    index.wheel("werkzeug", "2.3.8", files={"werkzeug/urls.py": "url_quote = 1"})
    index.wheel("werkzeug", "3.0.0", files={"werkzeug/urls.py": ""})
    report = build({"requirements.txt": "werkzeug\n", "app.py": "from werkzeug.urls import url_quote\n"})
    assert report["summaries"] == ["add werkzeug<3"]
    assert [attempt["stage"] for attempt in report["attempts"]] == ["gaps", "done"]


@pytest.mark.parametrize(
    ("spec", "call", "source", "summaries", "warns"),
    [
        ("openai\n", "OpenAI()", ".", ["add httpx<0.28"], False),
        ("openai\n", "APIError", ".", [], False),
        ("openai\nhttpx==0.28.0\n", "OpenAI()", ".", [], True),
        ("openai\nmodern\n", "OpenAI()", ".", [], True),
        ("openai\n", "APIError", "requirements.txt", [], True),
    ],
    ids=["called", "not-called", "pinned", "in-conflict", "spec-alone"],
)
def test_a_call_that_is_known_to_fail_caps_the_dependency(index, forge, build, spec, call, source, summaries, warns):
    index.wheel("openai", "1.30.0", "OpenAI = APIError = dict", requires=["httpx"])
    index.wheel("modern", "1.0", requires=["httpx>=0.28"])
    for version in ("0.27.2", "0.28.0"):
        index.wheel("httpx", version)
    report = build({"requirements.txt": spec, "ask.py": f"import openai\nopenai.{call}\n"}, source)
    assert (report["verdict"] in ("verified", "repaired"), report["summaries"]) == (True, summaries)
    assert any(finding["rule"] == "fails-on-first-use" for finding in report["findings"]) == warns


def test_a_name_that_exists_only_beside_another_package_brings_it(index, build):
    misc = "import importlib.util\nif importlib.util.find_spec('PIL'):\n    imsave = print"
    index.wheel("scipy", "1.0.0", files={"scipy/misc.py": misc})
    index.wheel("pillow", "5.0", None, files={"PIL/__init__.py": ""})
    report = build({"requirements.txt": "scipy\n", "draw.py": "from scipy.misc import imsave\n"})
    assert (report["summaries"], unmet(report)) == (["add pillow"], [])


@pytest.fixture
def leftover(index):
    """`app/old.py`, which nothing imports, uses a name that Werkzeug 3 dropped."""
    index.wheel("werkzeug", "2.3.8", "def run(): 1 / 0", files={"werkzeug/urls.py": "url_quote = 1"}, day="2023-01-01")
    index.wheel("werkzeug", "3.0.0", "def run(): pass", files={"werkzeug/urls.py": ""}, day="2023-10-01")
    return {
        "requirements.txt": "werkzeug\n",
        "main.py": "import app.serve\n",
        "app/serve.py": "import werkzeug\nwerkzeug.run()\n",
        "app/old.py": "from werkzeug.urls import url_quote\n",
    }


def test_a_file_that_may_be_loaded_by_name_gets_its_names(leftover, build):
    assert build(leftover)["summaries"] == ["add werkzeug<3"]


def test_a_leftover_does_not_overrule_the_readme(leftover, build):
    report = build(leftover | {"README.md": "    pip install werkzeug==3.0.0\n"}, day="2023-11-01")
    assert "add werkzeug<3" not in report["summaries"]
    assert unmet(report) == [("werkzeug.urls.url_quote", "app/old.py", 1)]


def test_a_script_does_overrule_the_readme(leftover, build):
    files = leftover | {"README.md": "    pip install werkzeug==3.0.0\n", "main.py": "import app.old\n"}
    assert "add werkzeug<3" in build(files, day="2023-11-01")["summaries"]


def test_a_leftover_does_not_overrule_the_test(leftover, build):
    report = build(leftover, "--test", "python main.py")
    assert (report["verdict"], unmet(report)) == ("verified", [("werkzeug.urls.url_quote", "app/old.py", 1)])


def test_a_name_that_no_table_has_is_found_in_the_environment(drifted, build):
    report = build(
        {"requirements.txt": "lib\n", "train.py": "import lib\nlib.old_name\n"}, "--as-of", "now", day="2022-03-01"
    )
    assert (report["summaries"], unmet(report)) == (["add lib<3"], [])


def test_old_code_starts_from_its_day_and_leaves_git_clean(drifted, build, folder, activated):
    report = build({"requirements.txt": "lib\nother==2.1\n", "train.py": "import lib\n"}, day="2022-03-01")
    assert report["summaries"] == ["as of 2022-03-01"]
    assert activated("import lib, other; print(lib.version, other.version)", "paper/.venv") == "2.0 2.1"
    status = subprocess.run(["git", "status", "--porcelain"], cwd=folder, capture_output=True, text=True).stdout
    assert sorted(status.split()[1::2]) == ["pylock.toml", "stackmend.lock", "stackmend.pins.txt"]
    assert build({}, "--as-of", "now", "--upgrade")["verdict"] == "verified"


@pytest.mark.parametrize("static_metadata", [True, False])
def test_a_wheel_that_came_after_the_day_is_taken_for_a_release_of_that_day(index, build, activated, static_metadata):
    index.wheel("app", "1.0", requires=["lib"])
    index.sdist("lib", "1.0", setup="raise SystemExit('no compiler')", static_metadata=static_metadata)
    index.wheel("lib", "1.0", day="2022-06-01")
    index.wheel("lib", "2.0", day="2023-01-01")
    report = build({"requirements.txt": "app\n", "train.py": "import app\n"}, day="2022-03-01")
    assert (report["summaries"], len(report["attempts"])) == (["as of 2022-03-01"], 1)
    assert activated("import lib; print(lib.version)", "paper/.venv") == "1.0"


def test_old_code_gets_the_oldest_series_that_a_project_has_kept(index, build, activated):
    tag = f"py3-none-manylinux1_{platform.machine()}"
    for version in ("1.0.0", "1.0.1", "2.0.0"):
        index.wheel("lxml", version, f"version = '{version}'", tag=tag, day="2024-01-01")
    build({"requirements.txt": "lxml\n", "train.py": "import lxml\n"}, day="2022-03-01")
    assert activated("import lxml; print(lxml.version)", "paper/.venv") == "1.0.1"


def test_a_series_that_another_package_rules_out_gives_way_to_the_next(index, build, activated):
    tag = f"py3-none-manylinux1_{platform.machine()}"
    for version in ("1.0.0", "1.1.0", "1.2.0", "1.3.0"):
        index.wheel("lxml", version, f"version = '{version}'", tag=tag, day="2024-01-01")
    index.wheel("app", "1.0", requires=["lxml>=1.2"])
    build({"requirements.txt": "lxml\napp\n", "train.py": "import lxml\n"}, day="2022-03-01")
    assert activated("import lxml; print(lxml.version)", "paper/.venv") == "1.2.0"


def test_a_dependency_that_the_day_holds_back_catches_up_with_a_later_package(index, build):
    index.wheel("lib", "0.9", day="2020-01-01")
    index.wheel("lib", "1.0", day="2021-01-01")
    index.wheel("lib", "2.0", "new_name = 1", day="2023-01-01")
    index.wheel("late", "1.0", "from lib import new_name", requires=["lib"], day="2024-02-01")
    report = build({"requirements.txt": "late\n", "train.py": "import late\n"}, day="2022-03-01")
    assert report["summaries"] == ["add lib>=2", "as of 2022-03-01"]


def test_a_version_from_the_notes_that_does_not_build_gives_way_and_the_package_stays(index, build, activated):
    index.sdist("tabulate", "0.1.2", setup="raise SystemExit('a file is missing from the archive')")
    index.sdist("tabulate", "0.1.3")
    report = build({"README.md": "Tested with tabulate 0.1.2.", "train.py": "import tabulate\n"})
    assert (report["summaries"], unmet(report)) == (["add tabulate"], [])
    assert activated("import tabulate; print(tabulate.version)", "paper/.venv") == "0.1.3"


def test_a_day_on_which_the_pins_do_not_resolve_gives_way(drifted, build):
    drifted.wheel("late", "1.0", requires=["lib>=3"], day="2024-02-01")
    report = build({"requirements.txt": "late==1.0\n", "train.py": "import late\n"}, day="2022-03-01")
    assert report["summaries"] == ["as of 2024-03-02"]


def test_a_release_that_was_uploaded_again_does_not_set_the_day(drifted, build):
    drifted.wheel("late", "1.0", requires=["lib>=3"], day="2025-06-01")
    drifted.wheel("late", "1.1", requires=["lib>=3"], day="2024-02-01")
    report = build({"requirements.txt": "late\n", "train.py": "import late\n"}, day="2022-03-01")
    assert report["summaries"] == ["as of 2024-03-02"]


def test_what_cannot_be_had_is_listed_and_sinks_only_a_named_entry_point(index, forge, build):
    index.sdist("pyyaml", "6.0", setup="raise SystemExit('no')", static_metadata=True)
    index.wheel("tqdm", "4.0")
    index.wheel("smithlab-storage", "1.0")
    files = {"train.py": "import tqdm\n", "upload.py": "import smithlab_storage\nimport yaml\n"}
    report = build(files)
    assert report["summaries"] == ["add tqdm"]
    assert unmet(report) == [("smithlab_storage", "upload.py", 1), ("yaml", "upload.py", 2)]
    assert build({}, "--entry", "upload.py")["verdict"] == "unrepaired"


def test_the_own_package_is_built_against_what_it_will_run_with(index, build, activated):
    index.wheel("mine", "99.0")
    for version in ("1.0", "2.0"):
        index.wheel("arrays", version)
    files = source_files(
        "mine", "0.1", setup="import arrays\nfiles['mine/__init__.py'] += 'against = %r' % arrays.version"
    )
    files["pyproject.toml"] += '[project]\nname = "mine"\nversion = "0.1"\ndependencies = ["arrays<2"]\n'
    report = build(files | {"src/mine/__init__.py": ""})
    assert report["summaries"] == ["build mine with arrays"]
    assert activated("import mine; print(mine.version, mine.against)", "paper/.venv") == "0.1 1.0"


@pytest.mark.parametrize(("declared", "against"), [("toolz==1.0", "1.0"), ("toolz", "2.0")])
def test_the_own_package_is_built_with_the_version_that_it_declares(index, build, activated, declared, against):
    for version in ("1.0", "2.0", "3.0"):
        index.wheel("toolz", version, None, files={"toolz/__init__.py": f"version = {version!r}"})
    setup = "import toolz\nfiles['mine/__init__.py'] += 'against = %r' % toolz.version"
    files = source_files("mine", "0.1", build_requires=[declared], setup=setup)
    files["setup.py"] = "import toolz, setuptools\nsetuptools.setup(name='mine')\n"
    build(files | {"requirements.txt": "toolz==2.0\n", "src/mine/__init__.py": ""})
    assert activated("import mine; print(mine.against)", "paper/.venv") == against


def test_a_build_leaves_generated_files_as_they_were(index, build, folder):
    kept = {"ChangeLog": "old", "mine/fast.c": "old"}
    files = source_files("mine", "0.1", setup=f"for name in {list(kept)}: open(name, 'w').write('written anew')")
    files["pyproject.toml"] += '[project]\nname = "mine"\nversion = "0.1"\n'
    assert build(files | kept | {"mine/fast.pyx": "", "mine/__init__.py": ""})["verdict"] == "verified"
    assert {name: (folder / name).read_text() for name in kept} == kept


def test_a_build_leaves_a_folders_egg_info_as_it_was(index, build, tmp_path):
    writes = "os.makedirs(folder, exist_ok=True); open(folder + '/PKG-INFO', 'w').write('new')"
    files = source_files("mine", "0.1", setup=f"for folder in ('mine.egg-info', 'src/other.egg-info'): {writes}")
    files["pyproject.toml"] += '[project]\nname = "mine"\nversion = "0.1"\n'
    assert build(files | {"src/mine/__init__.py": "", "mine.egg-info/PKG-INFO": "committed"})["verdict"] == "verified"
    assert (tmp_path / "paper/mine.egg-info/PKG-INFO").read_text() == "committed"
    assert not (tmp_path / "paper/src/other.egg-info").exists()


def test_a_repair_that_gets_the_test_as_far_as_its_data_is_kept(drifted, build, activated):
    drifted.wheel("pyyaml", "6.0", None, files={"yaml/__init__.py": ""})
    script = "__import__('ya' + 'ml')\nimport lib\ngetattr(lib, 'old_name')\nopen('data.csv')\n"
    report = build({"requirements.txt": "lib\n", "train.py": script}, "--test", "python train.py")
    assert (report["verdict"], report["findings"][0]["kind"]) == ("test-failed", "user-code")
    assert "data.csv" in json.dumps(report["findings"][0])
    assert activated("import yaml, lib; print(lib.old_name)", "paper/.venv") == "1"


def test_older_releases_are_tried_before_the_code_is_blamed(index, build):
    for version, body in {"1.0": "str", "2.0": "str", "3.0": "int"}.items():
        index.wheel("lib", version, f"convert = {body}")
    files = {"requirements.txt": "lib\n", "train.py": "import lib as l\nl.convert('x')\n"}
    assert build(files, "--test", "python train.py")["summaries"] == ["add lib<3"]


def test_a_line_that_the_code_imports_is_never_offered_for_leaving_out(index, build):
    index.wheel("tqdm", "4.0")
    report = build({"requirements.txt": "tqdm==3.0\n", "train.py": "import tqdm\n"})
    assert [command.split()[3:] for command in report["next"]] == [["--allow-unpin"]]


def test_a_hopeless_spec_gives_way_to_the_next(index, build):
    index.wheel("tqdm", "4.0")
    files = {"requirements-cpu.txt": "gone==1\n", "requirements-gpu.txt": "tqdm\n", "train.py": "import tqdm\n"}
    report = build(files, "--gpu", "none")
    assert report["verdict"] == "verified"
    assert "spec-passed-over" in [finding["rule"] for finding in report["findings"]]


@pytest.mark.parametrize("second", ["tqdm\ntqdm>=version\n", "tqdm @ {closed}/tqdm-4.0-py3-none-any.whl\n"])
def test_the_first_specs_cause_stands_where_the_next_is_unreadable_or_out_of_reach(index, build, second):
    index.wheel("tqdm", "4.0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        second = second.format(closed=f"http://127.0.0.1:{closed.getsockname()[1]}")
        files = {"requirements-cpu.txt": "gone==1\n", "requirements-gpu.txt": second, "train.py": "import gone\n"}
        report = build(files, "--gpu", "none")
    assert (report["verdict"], report["findings"][0]["rule"]) == ("unsatisfiable", "no-such-package")


def test_a_back_end_from_before_editable_wheels_still_gives_an_editable_package(build, folder, activated):
    files = source_files("mine", "0.1")
    files["backend.py"] = files["backend.py"].replace("build_editable = build_wheel", "")
    files["pyproject.toml"] += '[project]\nname = "mine"\nversion = "0.1"\n'
    assert build(files | {"src/mine/__init__.py": ""})["verdict"] == "verified"
    (folder / "src/mine/__init__.py").write_text("edited = True")
    assert activated("import mine; print(mine.edited)", "paper/.venv") == "True"


def test_no_other_day_is_tried_for_pins_that_conflict(drifted, build):
    drifted.wheel("strict", "1.0", requires=["lib<2"])
    report = build({"requirements.txt": "strict==1.0\nlib==2.0\n", "train.py": "import lib\n"}, day="2022-03-01")
    assert [attempt["stage"] for attempt in report["attempts"]] == ["resolve", "done"]


def with_optional_extension(compiles):
    setup = f"""
import importlib.util
if not ({compiles}):
    print("fast.c:1:10: fatal error: numpy/arrayobject.h: No such file or directory")
"""
    files = source_files("mine", "0.1", setup=setup)
    files["pyproject.toml"] += '[project]\nname = "mine"\nversion = "0.1"\n# ext_modules\n'
    return files | {"src/mine/__init__.py": ""}


def test_an_extension_that_the_build_went_on_without_is_repaired(index, build):
    index.wheel("numpy", "1.0")
    report = build(with_optional_extension("importlib.util.find_spec('numpy')"))
    assert (report["summaries"], unmet(report)) == (["build mine with numpy"], [])


def test_an_optional_extension_that_never_compiles_is_listed_with_its_cause(index, build):
    index.wheel("numpy", "1.0")
    report = build(with_optional_extension("False"))
    assert (report["verdict"], unmet(report)) == ("verified", [("mine", "pyproject.toml", 1)])
    assert "numpy/arrayobject.h" in report["findings"][0]["summary"]


def test_a_broken_package_sinks_the_build_unless_the_code_uses_only_others(index, build, stackmend, folder):
    index.wheel("relic", "1.0", "raise RuntimeError('beyond repair')")
    index.wheel("sound", "1.0")
    assert build({"requirements.txt": "relic==1.0\nsound\n", "train.py": "import json\n"})["verdict"] == "unrepaired"
    report = build({"train.py": "import sound\n"})
    assert (report["verdict"], unmet(report)) == ("verified", [("relic", "requirements.txt", 1)])
    assert "beyond repair" in report["findings"][0]["summary"]
    assert stackmend("sync", "--env", "again", cwd=folder).returncode == 0
    assert build({"train.py": "import relic\n"})["verdict"] == "unrepaired"


def test_a_package_that_needs_the_programs_settings_is_not_called_broken(index, build):
    index.wheel("plugin", "1.0", "raise ValueError('1 validation error\\n  ImproperlyConfigured: no settings')")
    report = build({"requirements.txt": "plugin\n", "app.py": "import plugin\n"})
    assert (report["verdict"], unmet(report), len(report["attempts"])) == ("verified", [], 1)


def test_a_line_in_the_way_is_dropped_only_if_the_code_starts_without_it(index, build, stackmend, folder):
    for name in ("lib", "spare"):
        index.wheel(name, "1.0")
    files = {
        "requirements.txt": "lib==1.0\nspare\nin-house\n",
        "train.py": "import lib, data.plain",
        "data/plain.py": "",
    }
    report = build(files | {"data/special.py": "import in_house"})
    assert (report["summaries"], unmet(report)) == (["drop in-house"], [("in_house", "data/special.py", 1)])
    assert stackmend("add", "no-such-thing", cwd=folder).returncode == 1
    assert build({}, "requirements.txt")["verdict"] == "unsatisfiable"
    assert build({"data/plain.py": "import in_house"})["verdict"] == "unsatisfiable"


def test_a_freeze_of_a_whole_machine_is_cut_down_to_what_the_code_imports(index, build, activated):
    index.wheel("lib", "1.0", requires=["base"])
    for name in ("lib", "base"):
        index.wheel(name, "2.0")
    desktop = "".join(f"applet{number}==0.1\n" for number in range(40))
    report = build({"requirements.txt": f"{desktop}lib==1.0\nbase==1.9.dev0\n", "train.py": "import lib"})
    assert (report["verdict"], len(report["summaries"])) == ("repaired", 41)
    assert len(report["attempts"]) < 10
    assert activated("import lib, base; print(lib.version)", "paper/.venv") == "1.0"


def test_a_gpu_build_that_cannot_load_gives_way_to_the_cpu_build_of_its_version(index, build):
    no_cuda = "raise ImportError('libcudart.so.9.0: cannot open shared object file: No such file or directory')"
    index.wheel("mxnet-cu90", "1.2", None, files={"mxnet/__init__.py": no_cuda})
    for version in ("1.2", "1.9"):
        index.wheel("mxnet", version)
    files = {"requirements.txt": "mxnet-cu90==1.2\n", "train.py": "import mxnet"}
    assert build(files, "--gpu", "V100")["verdict"] == "unrepaired"
    assert build({}, "--gpu", "none")["summaries"] == ["write mxnet==1.2 in place of mxnet-cu90"]
