"""When no repair is allowed or possible."""

import json
import os
import shlex
from pathlib import Path


def test_every_line_at_fault_is_named_at_once(index, build):
    for version in ("1.0", "1.2", "2.0"):
        index.wheel("lib", version)
    report = build("lib==1.1\nnowhere==1\nos\nalso-nowhere\n")
    assert report["verdict"] == "unsatisfiable"
    assert [(item["package"], item["evidence"][0]["line"]) for item in report["findings"]] == [
        ("lib", 1),
        ("nowhere", 2),
        ("also-nowhere", 4),
    ]
    assert "lib==1.2 or lib==1.0" in report["findings"][0]["fixes"][0]


def test_the_command_that_it_offers_goes_on(index, build, stackmend):
    index.wheel("lib", "1.0")
    offered = build("lib==1.1\nnowhere==1\n")["next"]
    assert offered[0].endswith("--allow-unpin --without nowhere")
    for command in offered:
        assert stackmend(*shlex.split(command)[1:]).returncode == 0


def test_a_real_conflict_is_unsatisfiable_until_a_pin_may_move(drifted, build):
    drifted.wheel("strict", "1.0", "from lib import old_name", requires=["lib<3"])
    report = build("strict==1.0\nlib==3.0\n")
    assert (report["verdict"], report["env"]) == ("unsatisfiable", None)
    assert report["next"][0].endswith("--allow-unpin")
    assert build("strict==1.0\nlib==3.0\n", "--allow-unpin")["summaries"] == ["move the pin of lib to ==2.1"]


def test_a_conflict_is_told_with_both_its_sides(drifted, build):
    drifted.wheel("strict", "1.0", "from lib import old_name", requires=["lib<3; python_version > '3'"])
    for requirements in ("strict==1.0\nlib==3.0\n", "lib==3.0\nstrict==1.0\nother==1.0\n"):
        summary = build(requirements)["findings"][0]["summary"]
        assert summary.startswith("The requirements c")
        assert all(side in summary for side in ("strict==1.0", "on lib<3", "lib==3.0"))


def test_a_conflict_behind_a_mended_build_is_what_is_reported(brittle_source, build):
    brittle_source.sdist("ext", "1.0", build_requires=["tool"], setup="import tool; tool.compile()", requires=["gone"])
    report = build("ext==1.0\n")
    assert report["verdict"] == "unsatisfiable"
    assert "gone" in report["findings"][0]["summary"]


def test_a_pin_that_breaks_an_import_is_kept(drifted, build):
    report = build("app==1.0\nlib==3.0\n")
    assert report["verdict"] == "unrepaired"
    assert report["next"][0].endswith("--allow-unpin")


def test_a_test_that_fails_by_itself_rearranges_nothing(drifted, build):
    for code in ("assert 1 == 2", "import lib; open('no-data.csv')", "import my_own_module"):
        report = build("lib\nother==1.0\n", "--test", f"python -c {shlex.quote(code)}")
        assert (report["verdict"], len(report["attempts"]), report["lock"]) == ("test-failed", 1, None)


def test_a_failed_test_is_not_answered_with_the_advice_to_give_one(index, build):
    index.wheel("lib", "1.0", "def fit(data): pass")
    fixes = build("lib\n", "--test", "python -c 'import lib; lib.fit(1, verbose=True)'")["findings"][0]["fixes"]
    assert fixes
    assert not [fix for fix in fixes if "--test" in fix]


def test_an_import_that_cannot_download_rearranges_nothing(drifted, build):
    error = "import lib, urllib.error as e; raise e.URLError('[Errno -2] Name or service not known')"
    drifted.wheel("fetcher", "1.0", error, requires=["lib"], day="2020-06-01")
    report = build("fetcher==1.0\n")
    assert (report["verdict"], len(report["attempts"])) == ("unrepaired", 1)


def test_evidence_points_into_the_kept_log(index, build):
    index.sdist("ext", "1.0", setup="print('noise\\n' * 30); raise RuntimeError('the real cause')")
    report = build("ext==1.0\n")
    evidence = report["findings"][0]["evidence"][0]
    assert "the real cause" in evidence["text"]
    assert "the real cause" in Path(report["log"]).read_text().splitlines()[evidence["line"] - 1]
    assert all(Path(attempt["log"]).is_file() for attempt in report["attempts"])


def test_a_budget_stops_a_build_that_hangs(index, build):
    index.sdist("ext", "1.0", setup="import time; time.sleep(600)", static_metadata=True)
    report = build("ext\n", "--budget", "3")
    assert (report["verdict"], report["findings"][0]["rule"]) == ("unrepaired", "budget-spent")


def test_a_budget_that_ends_in_a_long_repair_is_the_cause_and_names_the_step(index, build):
    index.wheel("numpy", "1.0")
    index.sdist("ext", "1.0", setup="import numpy, time; time.sleep(600)", static_metadata=True)
    report = build("ext\n", "--budget", "30")
    assert [(item["severity"], item["summary"][:39]) for item in report["findings"]] == [
        ("error", "The budget ran out while building ext 1"),
        ("note", "That attempt was to mend this: ext 1.0 "),
    ]


def test_a_failed_build_leaves_the_last_environment_and_lock(drifted, build, activated, tmp_path):
    build("lib==1.0\n")
    lock = (tmp_path / "stackmend.lock").read_text()
    assert build("app==1.0\nlib==3.0\n")["verdict"] == "unrepaired"
    assert activated("import lib; print(lib.version)") == "1.0"
    assert (tmp_path / "stackmend.lock").read_text() == lock


def test_what_stackmend_did_not_make_is_never_replaced(index, stackmend, tmp_path):
    index.wheel("lib", "1.0")
    (tmp_path / "requirements.txt").write_text("lib")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/data").write_text("precious")
    for option, path in (("--env", "mine"), ("--lock", "mine/data")):
        ran = stackmend("build", "requirements.txt", option, path)
        assert ran.returncode == 2
        assert path in ran.stderr
    assert (tmp_path / "mine/data").read_text() == "precious"


def test_a_repair_that_breaks_an_undeclared_import_is_never_called_working(drifted, build):
    """`sly` finds `lib` loaded already and does not declare it, so only importing everything again shows the link."""
    drifted.wheel("early", "1.0", "import lib", requires=["lib"])
    drifted.wheel("sly", "1.0", "import lib\nassert not hasattr(lib, 'old_name')")
    assert build("early==1.0\nsly==1.0\napp==1.0\n")["verdict"] == "unrepaired"


def test_a_build_for_a_target_takes_its_glibc_as_check_does(index, build, stackmend, tmp_path):
    machine = os.uname().machine
    index.wheel("lib", "1.0", tag=f"py3-none-manylinux_2_17_{machine}")
    index.wheel("lib", "2.0", tag=f"py3-none-manylinux_2_28_{machine}")
    target = json.loads(stackmend("target").stdout) | {"glibc": "2.17"}
    (tmp_path / "node.json").write_text(json.dumps(target))
    assert build("lib\n", "--target", "node.json")["verdict"] == "verified"
    assert "lib==1.0" in (tmp_path / "stackmend.pins.txt").read_text()
    built = build("lib==2.0\n", "--target", "node.json")["findings"][0]
    checked = json.loads(stackmend("check", "requirements.txt", "--target", "node.json", "--json").stdout)["findings"][
        0
    ]
    assert built["rule"] == "no-wheel-for-glibc"
    assert built == checked


def test_pins_that_must_be_equal_move_together(index, build):
    index.wheel("jaxlib", "0.4.1")
    for version in ("0.3.5", "0.4.1", "0.5.0"):
        index.wheel("jax", version, None, files={"stand_in/__init__.py": ""})
    moves = build("jax==0.3.5\njaxlib==0.3.5\n", "--allow-unpin", "--minimise", "0")["attempts"][1]["changes"]
    assert sorted(moves) == [f"move the pin of {name} to ==0.4.1" for name in ("jax", "jaxlib")]
