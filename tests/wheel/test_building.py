import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tiny_index import source_files

from stackmend.attempt import runner
from stackmend.model.progress import ignore
from stackmend.model.wheelhouse import WheelRequest
from stackmend.wheelhouse.requirements import build_wheels

HERE = "{}.{}".format(*sys.version_info)


def statuses(build):
    return {probe["name"]: probe["status"] for probe in build["probes"]}


def project_at(folder, *arguments, **options):
    folder.mkdir(exist_ok=True)
    for name, text in source_files(*arguments, **options).items():
        (folder / name).write_text(text)
    return folder


def test_it_builds_from_source_although_there_is_a_wheel_and_keeps_the_facts(index, wheel):
    index.wheel("tool", "1.0")
    index.wheel("alpha", "1.0", "raise SystemExit('this is the ready-made wheel')")
    index.sdist("alpha", "1.0", build_requires=["tool"], setup="print('compiling alpha')", static_metadata=True)
    (build,) = wheel("alpha")["builds"]
    content = Path(build["wheel"]).read_bytes()
    assert (build["requirement"], build["python"], build["verdict"]) == ("alpha", HERE, "verified")
    assert (build["sha256"], build["size"]) == (hashlib.sha256(content).hexdigest(), len(content))
    assert build["recipe"] == {"requires": ["tool==1.0"]}
    assert "compiling alpha" in Path(build["log"]).read_text()
    assert statuses(build) == {"install": "passed", "dependencies": "passed", "imports": "passed"}


def test_a_repair_is_made_once_and_a_new_release_is_noticed(index, wheel, builds_of, tmp_path):
    index.wheel("tool", "1.0", "old = True", day="2021-01-01")
    index.wheel("tool", "2.0", day="2026-01-01")
    index.sdist("alpha", "1.0", build_requires=["tool"], setup=builds_of.setup + "from tool import old")
    (first,) = wheel("alpha")["builds"]
    assert [change["summary"] for change in first["changes"]] == ["build alpha with tool<2"]

    tally = builds_of()
    (again,) = wheel("alpha", env={"STACKMEND_CACHE_DIR": str(tmp_path / "empty")})["builds"]
    assert builds_of() == tally
    assert again == first | {"unchanged": True, "seconds": 0}

    index.sdist("alpha", "1.1")
    assert wheel("alpha")["builds"][0]["wheel"].endswith("alpha-1.1-py3-none-any.whl")


def test_a_pure_wheel_is_built_once_and_tested_on_each_python(index, wheel, builds_of, other_python):
    code = f"import sys; assert sys.version.startswith('{HERE}.'), 'not for this Python'"
    index.sdist("alpha", "1.0", setup=builds_of.setup, static_metadata=True)
    index.sdist("picky", "1.0", code, static_metadata=True)
    builds = wheel("alpha", "picky==1.0", "--python", HERE, "--python", other_python)["builds"]
    assert [(item["python"], item["verdict"]) for item in builds] == [
        (HERE, "verified"),
        (other_python, "verified"),
        (HERE, "verified"),
        (other_python, "unrepaired"),  # and not "repaired" by going back to the first
    ]
    assert builds[0]["sha256"] == builds[1]["sha256"]
    assert builds_of() == 1


def test_a_wheel_that_fails_is_not_published_and_the_rest_are(index, wheel, tmp_path):
    index.sdist("unbuildable", "1.0", setup="raise RuntimeError('no way')")
    index.sdist("unusable", "1.0", "raise RuntimeError('nor this')")
    index.wheel("sourceless", "1.0")
    index.sdist("alpha", "1.0")
    builds = wheel("unbuildable", "unusable", "sourceless", "absent", "alpha")["builds"]
    verdicts = ["unrepaired", "unrepaired", "unsatisfiable", "unsatisfiable", "verified"]
    assert [build["verdict"] for build in builds] == verdicts
    assert [build["wheel"] for build in builds[:4]] == [None] * 4
    assert "no way" in Path(builds[0]["log"]).read_text()
    assert Path(builds[1]["log"]).is_relative_to(tmp_path / "wheelhouse")
    assert "source" in builds[2]["findings"][0]["summary"].replace("sourceless", "")
    assert sorted(path.name for path in (tmp_path / "wheelhouse/simple").iterdir()) == ["alpha", "index.html"]


def test_a_dependency_that_had_to_be_built_is_kept_too(index, wheel):
    index.sdist("beta", "1.0")
    index.wheel("gamma", "1.0")
    index.sdist("alpha", "1.0", "import beta, gamma", requires=["beta", "gamma"])
    (build,) = wheel("alpha")["builds"]
    assert [Path(item["wheel"]).name for item in build["dependencies"]] == ["beta-1.0-py3-none-any.whl"]


def test_without_dependencies_the_report_says_what_was_not_checked(index, wheel, stackmend):
    index.sdist("alpha", "1.0", "import private", requires=["private"])
    index.sdist("garbled", "1.0", "print 'two'", requires=["private"])
    alpha, garbled = wheel("alpha", "garbled", "--no-deps")["builds"]
    assert statuses(alpha) == {"install": "passed", "dependencies": "skipped", "imports": "skipped"}
    assert garbled["verdict"] == "unrepaired"
    assert "Not checked: imports, as without its dependencies" in stackmend("wheel", "alpha", "--no-deps").stdout
    assert wheel("alpha")["builds"][0]["verdict"] == "unsatisfiable"  # the weaker test does not stand for this one


@pytest.mark.parametrize(("options", "verdict"), [({}, "verified"), ({"deps": True}, "unrepaired")])
def test_heavy_dependencies_are_left_out_unless_asked_for(index, tmp_path, monkeypatch, options, verdict):
    monkeypatch.setattr(runner, "LIGHT_BYTES", -1)
    index.wheel("heavy", "1.0", "raise RuntimeError('it was installed')")
    index.sdist("alpha", "1.0", "import heavy", requires=["heavy"])
    (result,) = build_wheels(["alpha"], tmp_path / "wheelhouse", WheelRequest(**options), ignore)
    assert result.report.verdict == verdict
    assert any("--deps installs them" in probe.detail for probe in result.report.probes) == (not options)


def test_the_users_test_decides(index, wheel):
    index.sdist("alpha", "1.0")
    (build,) = wheel("alpha", "--test", "python -c 'import alpha; assert alpha.version == 2'")["builds"]
    assert (build["verdict"], build["wheel"]) == ("test-failed", None)


def test_a_folder_that_changed_gets_a_new_file_and_the_old_one_stays(index, wheel, tmp_path):
    project_at(tmp_path / "mine", "alpha", "1.0", "edition = 1")
    first, same = (wheel("./mine")["builds"][0] for _ in range(2))
    project_at(tmp_path / "mine", "alpha", "1.0", "edition = 2")
    (second,) = wheel("./mine")["builds"]
    assert same["wheel"] == first["wheel"]
    assert Path(second["wheel"]).name == "alpha-1.0-1-py3-none-any.whl"
    assert hashlib.sha256(Path(first["wheel"]).read_bytes()).hexdigest() == first["sha256"]


def test_a_git_branch_is_built_again_only_when_it_moves(index, wheel, tmp_path):
    def commit(version):
        project_at(tmp_path / "repo", "alpha", version)
        for words in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
            subprocess.run(["git", *words.split()], cwd=tmp_path / "repo", check=True)

    address = f"git+{(tmp_path / 'repo').as_uri()}"
    commit("1.0")
    assert [wheel(address)["builds"][0]["unchanged"] for _ in range(2)] == [False, True]
    commit("1.1")
    assert "alpha-1.1-" in wheel(address)["builds"][0]["wheel"]


def test_commands_that_run_at_once_build_each_wheel_once(index, wheel, builds_of, tmp_path):
    for name in ("alpha", "beta"):
        index.sdist(name, "1.0", setup=builds_of.setup, static_metadata=True)

    def run(number):
        names = ["alpha", "beta"][:: (-1) ** number]
        return wheel(*names, env={"STACKMEND_CACHE_DIR": str(tmp_path / f"cache-{number}")})["builds"]

    with ThreadPoolExecutor() as pool:
        assert len({build["sha256"] for builds in pool.map(run, range(3)) for build in builds}) == 2
    assert builds_of() == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either requirements or --lock"),
        (["alpha=1"], "`alpha=1` is not a valid requirement"),
        (["alpha; os_name == 'nt'"], "has a marker"),
        (["requirements.txt"], "this is a file, not a requirement"),
        (["alpha", "--python", "2.7"], "oldest Python"),
        (["--lock", "requirements.txt"], "not a stackmend lock"),
        (["--lock", "x", "--python", "3.9"], "a lock settles the Python"),
        (["alpha", "--wheelhouse", "requirements.txt"], "cannot be used as a wheelhouse"),
    ],
)
def test_bad_input(index, stackmend, tmp_path, arguments, message):
    (tmp_path / "requirements.txt").write_text("alpha\n")
    ran = stackmend("wheel", *arguments)
    assert (ran.returncode, message in ran.stderr) == (2, True), ran.stderr
    assert not (tmp_path / "wheelhouse").exists()
