"""How long `check --offline` takes on a 300-line file, and conda with a warm cache.

python benchmarks/check.py            # against a bare Python start; exits 1 above the limit
python benchmarks/check.py --conda    # also solve and install, against micromamba
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from timing import STACKMEND, best_of, compare, run

LIMIT = 15
STACK = ["torch==2.1.2", "torchvision==0.16.2", "torchaudio==2.1.2", "numpy==1.26.4", "pandas==2.0.3"]
CONDA_SPECS = ["python=3.9", "libsndfile"]


def measure_check(folder: Path) -> float:
    spec = folder / "requirements.txt"
    spec.write_text("\n".join([*STACK, *(f"project-{n}==1.{n}.0" for n in range(300 - len(STACK)))]))
    command = (STACKMEND, "check", "--offline", spec, "--gpu", "A100")
    ours, bare = best_of(30, lambda: run(*command), lambda: run(sys.executable, "-c", "pass"))
    compare("check --offline", ours, "a bare start", bare)
    return ours[1] / bare[1]


def measure_conda(folder: Path) -> None:
    from stackmend.backends.conda.client import Conda  # noqa: PLC0415
    from stackmend.system.host import detect_target  # noqa: PLC0415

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
