"""Timing two things side by side."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import tomli_w
from uv import find_uv_bin

from stackmend.backends.index_options import public_index_url
from stackmend.backends.uv import PUBLIC_CACHING

STACKMEND = Path(sys.executable).with_name("stackmend")
WORKS = ("verified", "repaired")


def best_of(rounds: int, *jobs: Callable[[], object]) -> list[tuple[float, float]]:
    """The least wall and CPU seconds of each job."""
    return summed_up(samples_of(rounds, *jobs), min)


def summed_up(samples: list[list[tuple[float, float]]], statistic: Callable) -> list[tuple[float, float]]:
    return [(statistic(wall for wall, _ in seen), statistic(cpu for _, cpu in seen)) for seen in samples]


def samples_of(rounds: int, *jobs: Callable[[], object]) -> list[list[tuple[float, float]]]:
    """Each job's wall and CPU seconds in each round. They take turns, after a round that warms the caches."""
    samples: list[list[tuple[float, float]]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, seen in zip(jobs, samples, strict=True):
            wall, cpu = time.perf_counter(), cpu_seconds()
            job()
            seen.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return [seen[1:] for seen in samples]


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def peer_uv(folder: str) -> tuple[str, ...]:
    """The command of a uv with a cache of its own, which may keep what it fetches for as long as ours does."""
    settings = {"index": [{"url": public_index_url(), "default": True, "cache-control": PUBLIC_CACHING}]}
    Path(f"{folder}.toml").write_text(tomli_w.dumps(settings))
    return find_uv_bin(), "--config-file", f"{folder}.toml", "--cache-dir", folder


def run(*argv: str | Path) -> None:
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def timed(cache: str | Path, *arguments: str | Path) -> tuple[dict, float]:
    """Run a command of stackmend with that cache, and return its report and its seconds."""
    os.environ["STACKMEND_CACHE_DIR"] = str(Path(cache).absolute())
    started = time.perf_counter()
    ran = subprocess.run([STACKMEND, *arguments, "--json"], capture_output=True, text=True)
    report = {"verdict": "no answer", "changes": []} | json.loads(ran.stdout or "{}")
    return report, time.perf_counter() - started


def passes(env: str | Path, check: str) -> bool:
    """Run a shell command in the activated environment."""
    script = '. "$1/bin/activate" && eval "$2"'
    return not subprocess.run(["bash", "-c", script, "-", env, check], capture_output=True).returncode


def gigabytes(folder: str | Path) -> float:
    return int(subprocess.run(["du", "-sk", folder], capture_output=True).stdout.partition(b"\t")[0] or 0) / 10**6


def compare(title: str, ours: tuple[float, float], peer: str, theirs: tuple[float, float]) -> None:
    for clock, one, other in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"{title}, {clock}: {one * 1000:.0f} ms; {peer} {other * 1000:.0f} ms; ratio {one / other:.2f}")
