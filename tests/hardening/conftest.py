import os
import subprocess
import sys

import pytest


@pytest.fixture
def start(tmp_path):
    """Start the real command without waiting for it."""
    started = []

    def run(*arguments, **variables):
        command = [sys.executable, "-m", "stackmend", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, env={**os.environ, **variables}, **pipes))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKMEND_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
