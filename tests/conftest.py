import os
import subprocess
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STACKMEND_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def stackmend(tmp_path):
    """Run the real command in the test's folder."""

    def run(*arguments, input=None, env=None, cwd=tmp_path):
        command = [sys.executable, "-m", "stackmend", *map(str, arguments)]
        environ = {**os.environ, **(env or {})}
        return subprocess.run(command, cwd=cwd, env=environ, input=input, capture_output=True, text=True, timeout=600)

    return run
