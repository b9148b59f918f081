"""stackmend as a stranger gets it: installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_index import TinyIndex
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.online


def run(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A Git repository of the working tree, and a wheel built from it."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for words in (["init", "-q"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm."]):
        run("git", *words, cwd=folder)
    run(find_uv_bin(), "build", "--quiet", "--wheel", "--python", sys.executable, cwd=folder)
    return {"wheel": next(folder.glob("dist/*.whl")), "git": f"git+{folder.as_uri()}"}


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv tool"])
def test_it_repairs_a_spec(sources, installer, source, tmp_path):
    if installer == "pip":
        run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
        run(sys.executable, "-m", "pip", "--python", tmp_path, "install", "--quiet", "--no-compile", sources[source])
    else:
        places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
        run(find_uv_bin(), "tool", "install", "--python", sys.executable, sources[source], env=os.environ | places)
    (index := TinyIndex(tmp_path / "index")).wheel("setuptools", "70.0", files={"pkg_resources/__init__.py": ""})
    index.sdist("app", "1.0", "import pkg_resources")
    (work := tmp_path / "work").mkdir()
    (work / "requirements.txt").write_text("app\n")
    report = json.loads(
        run(tmp_path / "bin/stackmend", "build", "--json", cwd=work, env=os.environ | index.variables())
    )
    assert [change["package"] for change in report["changes"]] == ["setuptools"]
