"""Do the probes leave healthy environments alone, name the cause in broken ones, and cost a build little?

    python benchmarks/probes.py FOLDER [healthy | broken | cost] [NAME...]

Environments are made in FOLDER, about 10 GB in all, and used again by later runs. Faults that are quick to set up
are tests, in tests/verify; those here need large packages.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from uv import find_uv_bin

from stackmend.backends.conda.client import Conda
from stackmend.commands.verify import verify
from stackmend.system.files import cache_dir
from stackmend.system.host import detect_target
from stackmend.verify.environment import Environment
from stackmend.verify.probes import all_probes
from stackmend.verify.run import run_probes


@dataclass(frozen=True)
class Stack:
    conda: str = ""  # specs, between commas; with none, it is a venv
    pypi: str = ""
    forced: str = ""  # installed last, whatever the others require


HEALTHY = {
    "science": Stack(pypi="scipy pandas matplotlib scikit-learn pillow opencv-python-headless pyarrow numba h5py"),
    "web": Stack(pypi="django flask sqlalchemy psycopg2-binary cryptography celery fastapi lxml grpcio jupyterlab"),
    "jax": Stack(pypi="jax"),
    "tensorflow": Stack(pypi="tensorflow-cpu tensorboard"),
    "mpich-wheel": Stack(pypi="mpi4py mpich numpy"),
    "open-mpi-4": Stack("python 3.11.*, openmpi 4.*, mpi4py, numpy"),
    "open-mpi-5": Stack("python 3.12.*, openmpi 5.*, mpi4py"),
    "python-3.6": Stack("python 3.6.*, numpy, pip"),
    "torch-1.7": Stack("python 3.8.*, pytorch 1.7.* cpu*, torchvision, numpy <1.24"),
    "horovod": Stack("python 3.9.*, horovod, pytorch 2.1.* cpu*, torchvision, numpy <2, mpi4py"),
    "deepspeed": Stack(
        "python 3.11.*, pytorch 2.1.* cpu*, numpy <2, setuptools <81",
        "deepspeed==0.14.2 accelerate==0.29.3 transformers==4.39.3 tinygrad==0.8.0",
    ),
}
# The probe that must fail, on what, and a word that its first finding must hold.
BROKEN = {
    "imports": (Stack(pypi="pandas==2.0.3", forced="numpy>=2"), "numpy"),
    "tensorflow": (replace(HEALTHY["tensorflow"], forced="protobuf==3.20.3"), "protobuf"),
    "deepspeed": (replace(HEALTHY["deepspeed"], forced="setuptools>=82"), "pkg_resources"),
    "horovod": (Stack("python 3.9.*, horovod"), "torch"),
}
# What is installed, and what is imported.
BUILDS = {
    "requests": "requests",
    "numpy": "numpy",
    "pandas scikit-learn": "pandas, sklearn",
    "transformers": "transformers, tokenizers",
    "jax": "jax",
    "tensorflow-cpu": "tensorflow",
    "mpi4py mpich": "mpi4py.MPI",
}


def uv(*arguments: str | Path) -> None:
    subprocess.run([find_uv_bin(), "--quiet", "--no-config", *arguments], check=True)


def made(prefix: Path, stack: Stack) -> Path:
    if not (done := prefix.with_name(f"{prefix.name}.done")).exists():
        if stack.conda:
            conda = Conda(cache_dir())
            conda.install(conda.solve(stack.conda.split(", "), ["conda-forge"], detect_target(), timeout=600), prefix)
        else:
            uv("venv", "--clear", "--python", sys.executable, prefix)
        for packages, options in ((stack.pypi, ()), (stack.forced, ("--no-deps",))):
            if packages:
                uv("pip", "install", "--python", prefix, *options, *packages.split())
        done.touch()
    return prefix


def contents(prefix: Path) -> dict[Path, int]:
    return {path: path.lstat().st_mtime_ns for path in prefix.rglob("*")}


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def healthy(folder: Path, names: Collection[str]) -> bool:
    passed, is_sound = set(), True
    for name in names or HEALTHY:
        prefix = made(folder / name, HEALTHY[name])
        before, start = contents(prefix), cpu_seconds()
        results = list(verify(prefix))
        seconds, is_unchanged = cpu_seconds() - start, contents(prefix) == before
        print(f"{name}: {seconds:.0f} s of CPU, {'unchanged' if is_unchanged else 'CHANGED'}")
        for result in results:
            print(f"  {result.status:<7} {result.name:<12} {result.detail}")
        passed |= {result.name for result in results if result.status == "passed"}
        is_sound &= is_unchanged and all(result.status != "failed" for result in results)
    print("passed nowhere:", *(probe.name for probe in all_probes() if probe.name not in passed))
    return is_sound


def broken(folder: Path, names: Collection[str]) -> bool:
    are_named = True
    for name in names or BROKEN:
        stack, word = BROKEN[name]
        (result,) = verify(made(folder / f"broken-{name}", stack), names=[name])
        cause = f"{result.findings[0].summary} {result.findings[0].advice[0]}" if result.findings else result.detail
        is_named = result.status == "failed" and word in cause.lower()
        print(f"{'named ' if is_named else 'MISSED'} {name}: {cause}")
        are_named &= is_named
    return are_named


def cost(folder: Path, names: Collection[str]) -> bool:
    """The quick probes, over uv's install and the first import. uv's cache is warm, which is the harder case."""
    for packages in names or BUILDS:
        rounds = [one_build(folder, packages) for _ in range(3)]
        peer, probes = map(min, zip(*rounds, strict=True))
        print(f"{packages:<20} install and import {peer:5.2f} s, probes {probes:5.2f} s: {1 + probes / peer:.2f}x")
    return True


def one_build(folder: Path, packages: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        start = cpu_seconds()
        prefix = made(Path(scratch, "env"), Stack(pypi=packages))
        variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        command = [f"{prefix}/bin/python", "-c", f"import {BUILDS[packages]}"]
        subprocess.run(command, env=variables, check=True, capture_output=True)
        peer = cpu_seconds() - start
        environment = Environment.at(prefix, keep_bytecode=True)
        start = cpu_seconds()
        results = list(run_probes(environment, quick_only=True, skip={"imports", "dependencies"}))
        assert all(result.status != "failed" for result in results), results
        return peer, cpu_seconds() - start


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    root, parts = Path(sys.argv[1]).absolute(), {part.__name__: part for part in (healthy, broken, cost)}
    root.mkdir(parents=True, exist_ok=True)
    outcomes = [parts[name](root, sys.argv[3:]) for name in sys.argv[2:3] or parts]
    sys.exit(not all(outcomes))
