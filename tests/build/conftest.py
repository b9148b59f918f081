import subprocess

import pytest
from tiny_channel import Channel, fresh_home, served


@pytest.fixture
def activated(tmp_path):
    """Run Python code as a user would, after `. DIR/bin/activate`, and return what it prints."""

    def run(code, env=".venv"):
        script = '. "$1/bin/activate" && python -c "$2"'
        ran = subprocess.run(["sh", "-c", script, "-", tmp_path / env, code], capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.strip()

    return run


@pytest.fixture
def drifted(index):
    """`app` 1.0 uses a name that `lib` drops in 3.0. `app` also needs `other`, whose new releases do no harm."""
    for version, day in {"1.0": "2020-01-01", "2.0": "2022-01-01", "2.1": "2022-06-01"}.items():
        index.wheel("lib", version, "old_name = 1", day=day)
        index.wheel("other", version, day=day)
    index.wheel("lib", "3.0", day="2024-01-01")
    index.wheel("app", "1.0", "import other\nfrom lib import old_name", requires=["lib", "other"], day="2020-06-01")
    return index


@pytest.fixture
def brittle_source(index):
    """`native` 1.0 builds only with the `tool` of its day."""
    index.wheel("tool", "1.0", "def compile(): pass", day="2019-01-01")
    index.wheel("tool", "2.0", "def compile(): pass", day="2020-03-01")
    index.wheel("tool", "3.0", day="2026-06-01")
    setup = "import tool\ntool.compile()\nfiles['native/__init__.py'] += 'built_with = %r' % tool.version"
    index.sdist("native", "1.0", build_requires=["tool"], setup=setup, day="2020-06-01")
    return index


@pytest.fixture
def forge(tmp_path, monkeypatch, index):
    """A tiny conda-forge on loopback, with a Python in it."""
    channel = Channel(tmp_path / "served/conda-forge")
    channel.python()
    monkeypatch.setenv("STACKMEND_CACHE_DIR", str(tmp_path / "cache"))  # a port may come round again
    with served(channel, fresh_home(tmp_path / "home", monkeypatch)):
        yield channel
