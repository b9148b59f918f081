"""How long `check --offline` takes on a 300-line file, and conda with a warm cache.

python benchmarks/check.py            # against a bare Python start; exits 1 above the limit
python benchmarks/check.py --conda    # also solve and install, against micromamba
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

LIMIT = 15
STACK = ["torch==2.1.2", "torchvision==0.16.2", "torchaudio==2.1.2", "numpy==1.26.4", "pandas==2.0.3"]
CONDA_SPECS = ["python=3.9", "libsndfile"]


def best_of(rounds: int, *jobs: Callable[[], object]) -> list[tuple[float, float]]:
    """The least wall and CPU seconds of each job. They take turns, after a round that warms the caches."""
    samples: list[list[tuple[float, float]]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, seen in zip(jobs, samples, strict=True):
            wall, cpu = time.perf_counter(), cpu_seconds()
            job()
            seen.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return [(min(wall for wall, _ in seen[1:]), min(cpu for _, cpu in seen[1:])) for seen in samples]


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def run(*argv: str | Path) -> None:
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)


def compare(title: str, ours: tuple[float, float], peer: str, theirs: tuple[float, float]) -> None:
    for clock, one, other in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"{title}, {clock}: {one * 1000:.0f} ms; {peer} {other * 1000:.0f} ms; ratio {one / other:.2f}")


def measure_check(folder: Path) -> float:
    spec = folder / "requirements.txt"
    spec.write_text("\n".join([*STACK, *(f"project-{n}==1.{n}.0" for n in range(300 - len(STACK)))]))
    command = (Path(sys.executable).with_name("stackmend"), "check", "--offline", spec, "--gpu", "A100")
    ours, bare = best_of(30, lambda: run(*command), lambda: run(sys.executable, "-c", "pass"))
    compare("check --offline", ours, "a bare start", bare)
    return ours[1] / bare[1]


def measure_conda(folder: Path) -> None:
    from stackmend.backends.conda import Conda
    from stackmend.system.host import detect_target

    prefix = folder / "prefix"

    def ours(*, solved_before: bool) -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        if not solved_before:
            shutil.rmtree(folder / "conda/solutions", ignore_errors=True)
        conda = Conda(folder)
        conda.install(conda.solve(CONDA_SPECS, ["conda-forge"], detect_target(quick=True), timeout=300), prefix)

    def micromamba() -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        options = ("-qy", "--no-rc", "-r", folder / "mamba", "--repodata-ttl", "3600", "--no-pyc", "-c", "conda-forge")
        run("micromamba", "create", *options, "-p", prefix, *CONDA_SPECS)

    new, again, peer = best_of(3, lambda: ours(solved_before=False), lambda: ours(solved_before=True), micromamba)
    compare("solve and install", new, "micromamba", peer)
    compare("the same request again", again, "micromamba", peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--conda", action="store_true", help="needs micromamba and conda-forge")
    with_conda = parser.parse_args().conda
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, and a checkout may not.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"
        ratio = measure_check(Path(folder))
        if with_conda:
            measure_conda(Path(folder))
    sys.exit(ratio > LIMIT)


if __name__ == "__main__":
    main()
