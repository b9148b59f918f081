import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from textwrap import dedent

import pytest
from filelock import FileLock
from uv import find_uv_bin

from stackmend.backends.conda.client import Conda
from stackmend.commands.verify import verify
from stackmend.system.host import detect_target


class Venv:
    """A real environment that a test may damage. Made over a conda prefix, it sees that prefix's packages."""

    def __init__(self, prefix, over=None):
        self.prefix = prefix
        python, options = (over / "bin/python", ["--system-site-packages"]) if over else (sys.executable, [])
        subprocess.run([python, "-B", "-m", "venv", "--without-pip", *options, prefix], check=True)
        (self.site,) = prefix.glob("lib/python3*/site-packages")
        if over:
            self.put_on_path(over / "bin")

    def install(self, *arguments):
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", self.prefix, *arguments], check=True)

    def add(self, name, files, *, version="1.0", requires=()):
        """Install a package made of `files`, whose values are text, or None for one that is written later."""
        for path, text in files.items():
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            (self.site / path).write_text(dedent(text or ""))
        info = self.site / f"{name}-{version}.dist-info"
        info.mkdir()
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {item}" for item in requires)]
        (info / "METADATA").write_text("\n".join(headers))
        (info / "RECORD").write_text("".join(f"{path},,\n" for path in files))

    def compile(self, path, source, *flags):
        library = self.site / path
        library.parent.mkdir(parents=True, exist_ok=True)
        command = ["gcc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-o", library, "-xc", "-", "-xnone"]
        subprocess.run([*command, *flags], input=source, text=True, check=True)
        return library

    def on_start(self, code):
        (self.site / "sitecustomize.py").write_text(dedent(code))

    def export(self, **variables):
        self._on_activation(*(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()))

    def put_on_path(self, folder):
        self._on_activation(f'export PATH="$VIRTUAL_ENV/bin":{shlex.quote(str(folder))}:"$PATH"')

    def probe(self, name, **options):
        (result,) = verify(self.prefix, names=[name], **options)
        return result

    def cause(self, name, **options):
        """The first finding of a probe that must fail."""
        result = self.probe(name, **options)
        assert result.status == "failed", result
        assert result.findings[0].severity == "error"
        assert result.findings[0].advice
        return result.findings[0]

    def _on_activation(self, *lines):
        with (self.prefix / "bin/activate").open("a") as script:
            print("", *lines, sep="\n", file=script)


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "an env")


@pytest.fixture
def venv_over(tmp_path):
    return lambda conda_prefix: Venv(tmp_path / "overlay", conda_prefix)


@pytest.fixture(scope="session")
def conda_prefix(tmp_path_factory):
    """Installed once, however many workers there are. No test may change one."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "conda-for-probes"

    def make(name, *specs, warm_up=""):
        folder.mkdir(exist_ok=True)
        with FileLock(folder / "lock"):
            if not (done := folder / f"{name}.done").exists():
                conda = Conda(folder / "cache")
                packages = conda.solve(specs, ["conda-forge"], detect_target(quick=True), timeout=600)
                conda.install(packages, folder / name)
                variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # bytecode halves the time of each test
                subprocess.run([folder / name / "bin/python", "-c", warm_up], env=variables, check=True)
                done.touch()
        return folder / name

    return make


@pytest.fixture(scope="session")
def open_mpi(conda_prefix):
    return conda_prefix("open-mpi", "python 3.11.*", "openmpi 4.*", "mpi4py", "numpy", warm_up="import numpy")


@pytest.fixture(scope="session")
def torch_stack(conda_prefix):
    """With MPICH."""
    specs = ("python 3.9.*", "pytorch 2.1.* cpu_generic*", "torchvision", "numpy <2", "horovod", "mpi4py", "mpich")
    return conda_prefix("torch", *specs, warm_up="import torchvision, horovod.torch")


@pytest.fixture
def contents():
    """Every file and folder under a prefix, and when it last changed."""
    return lambda prefix: {path: path.lstat().st_mtime_ns for path in Path(prefix).rglob("*")}
