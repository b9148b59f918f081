"""Does a batch's cost grow in step with its size? Times 50 tiny specs, then 500, then 50 again.

    python benchmarks/batch.py [--slurm] [--small 50] [--large 500]

The specs ask for no package, so that the batch's own cost shows; each still gets its environment, lock and module.
With --slurm they go to a one-node Slurm of the benchmark's own, whose limits are far below the size of the batch.
"""

import argparse
import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIMITS = ("MaxArraySize=40", "MaxJobCount=120", "MinJobAge=2")


@contextlib.contextmanager
def own_slurm(folder: Path) -> Iterator[None]:
    subprocess.run([ROOT / "scripts/local-slurm", "start", folder, *LIMITS], check=True, capture_output=True)
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    try:
        yield
        refusals = (folder / "slurmctld.log").read_text().count("_slurm_rpc_submit_batch_job: Resource")
        print(f"Slurm, with {' '.join(LIMITS)}, refused {refusals} submissions")
    finally:
        subprocess.run([ROOT / "scripts/local-slurm", "stop", folder], check=True)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_batch(folder: Path, count: int, options: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU. Slurm's jobs are not our children, so with it the CPU is the submitter's."""
    folder.mkdir()
    specs = [f"{number}.txt" for number in range(count)]
    for name in specs:
        (folder / name).touch()
    command = [sys.executable, "-m", "stackmend", "batch", *specs, "--json", *options]
    clock, cpu = time.monotonic(), cpu_seconds()
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    clock, cpu = time.monotonic() - clock, cpu_seconds() - cpu
    if ran.returncode or [item["verdict"] for item in json.loads(ran.stdout)["items"]] != ["verified"] * count:
        sys.exit(f"not every spec was verified:\n{ran.stderr[-2000:]}")
    print(f"{count:>4} specs: {clock:6.1f} s, {cpu:6.1f} s of CPU, load {os.getloadavg()[0]:.1f}", flush=True)
    return clock, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--slurm", action="store_true")
    parser.add_argument("--small", type=int, default=50)
    parser.add_argument("--large", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="batch-") as name, contextlib.ExitStack() as stack:
        scratch = Path(name)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["STACKMEND_CACHE_DIR"] = str(scratch / "cache")
        if arguments.slurm:
            stack.enter_context(own_slurm(scratch / "slurm"))
        options = ["--slurm"] if arguments.slurm else ["--jobs=2"]
        timed_batch(scratch / "warm-up", 1, options)
        counts = (arguments.small, arguments.large, arguments.small)
        before, large, after = (timed_batch(scratch / str(turn), count, options) for turn, count in enumerate(counts))
        clock, cpu = (2 * large[kind] / (before[kind] + after[kind]) for kind in (0, 1))
        print(f"{arguments.large} cost {clock:.1f} times {arguments.small} on the clock, and {cpu:.1f} times in CPU")


if __name__ == "__main__":
    main()
