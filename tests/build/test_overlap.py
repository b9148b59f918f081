"""Resolving, builds, downloads and checks go on side by side."""

import shutil
import textwrap
from pathlib import Path

import pytest

from stackmend.attempt import overlap
from stackmend.system.host import detect_target

two_at_once = pytest.mark.skipif(overlap.parallel_jobs(overlap._BYTES_A_BUILD) < 2, reason="there is room for one job")


def waiting_for(condition):
    return textwrap.dedent(f"""
        import glob, time
        end = time.monotonic() + 30
        while not ({condition}):
            assert time.monotonic() < end, "it never came"
            time.sleep(0.05)
    """)


@two_at_once
def test_independent_builds_run_at_once(index, build, drop_box):
    for name, other in (("left", "right"), ("right", "left")):
        setup = f"open('{drop_box}/{name}', 'w').close()"
        index.sdist(
            name, "1.0", setup=setup + waiting_for(f"os.path.exists('{drop_box}/{other}')"), static_metadata=True
        )
    assert build("left\nright\n", "--no-repair")["verdict"] == "verified"


def test_builds_that_use_every_core_take_turns(index, build, drop_box):
    index.wheel("ninja", "1.0")
    alone = f"import time; open('{drop_box}/busy', 'x').close(); time.sleep(1); os.remove('{drop_box}/busy')"
    for name in ("left", "right"):
        index.sdist(name, "1.0", setup=alone, build_requires=["ninja"], static_metadata=True)
    assert build("left\nright\n", "--no-repair")["verdict"] == "verified"


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="with a GPU, they do share files")
@pytest.mark.parametrize(
    ("name", "variables", "jobs"),
    [("torch-scatter", {}, "3"), ("torch-scatter", {"FORCE_CUDA": "1"}, None), ("other", {}, None)],
)
def test_extensions_that_share_no_file_are_compiled_side_by_side(index, build, name, variables, jobs):
    setup = f"""
        import configparser
        (settings := configparser.ConfigParser()).read("setup.cfg")
        assert (settings["aliases"]["test"], settings["build_ext"].get("parallel")) == ("pytest", {jobs!r})
    """
    files = {"setup.cfg": "[aliases]\ntest = pytest\n[build_ext]\ninplace = 0\n"}
    index.sdist(name, "1.0", setup=setup, static_metadata=True, files=files)
    assert build(f"{name}\n", "--no-repair", env={"MAX_JOBS": "3"} | variables)["verdict"] == "verified"


def test_wheels_are_installed_during_a_long_build(index, build, stackmend, tmp_path):
    index.wheel("ready", "1.0")
    installed = f"glob.glob('{tmp_path}/.stackmend/.venv/*/lib/*/site-packages/ready')"
    index.sdist("slow", "1.0", setup=waiting_for(installed), static_metadata=True)
    assert build("ready\nslow\n", "--no-repair")["verdict"] == "verified"
    assert stackmend("run", "python", "-c", "import ready, slow").returncode == 0


@two_at_once
def test_a_pinned_source_is_built_once_and_while_uv_resolves(index, build, drop_box):
    index.sdist("pinned", "1.0", setup=f"open('{drop_box}/begun', 'w').close()", static_metadata=True)
    index.sdist("read-by-uv", "1.0", setup=waiting_for(f"os.path.exists('{drop_box}/begun')"))
    report = build("pinned==1.0\nread-by-uv\n", "--no-repair")
    assert report["verdict"] == "verified"
    assert Path(report["attempts"][0]["log"]).read_text().count("== building pinned") == 1


@two_at_once
def test_a_conflict_does_not_wait_for_a_build_that_has_begun(index, build, drop_box):
    never_ends = f"open('{drop_box}/begun', 'w').close(); import time; time.sleep(30); open('{drop_box}/ended', 'w')"
    index.sdist("pinned", "1.0", setup=never_ends, static_metadata=True)
    index.sdist("other", "1.0", setup=waiting_for(f"os.path.exists('{drop_box}/begun')"), requires=["pinned>1"])
    assert build("pinned==1.0\nother\n", "--no-repair")["attempts"][0]["stage"] == "resolve"
    assert [path.name for path in drop_box.iterdir()] == ["begun"]


@two_at_once
def test_the_quick_probes_run_beside_the_test(index, build, drop_box):
    if detect_target(quick=True).gpus:
        pytest.skip("they would compete for the GPU")
    wait = waiting_for(f"os.path.exists('{drop_box}/testing')")
    index.wheel("numpy", "1.0", f"import os\ndef __getattr__(name):\n    if name == 'ones':\n        exec({wait!r})")
    report = build("numpy\n", "--no-repair", "--test", f"touch {drop_box}/testing; sleep 30; touch {drop_box}/ended")
    assert report["attempts"][0]["stage"] == "probe"
    assert [path.name for path in drop_box.iterdir()] == ["testing"]
