"""What `add` and a build with nothing to do cost in large environments. It downloads about 3 GB."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from timing import STACKMEND, best_of, compare, gigabytes, peer_uv, run, samples_of, summed_up, timed

MANY = "jupyter pandas scikit-learn matplotlib seaborn flask sqlalchemy boto3 pytest sphinx black mypy pylint"
HUGE = "torch==2.5.1 numpy"  # with its CUDA libraries
SMALL = {
    "pure Python": "tabulate toolz humanize inflection xmltodict cachetools termcolor addict schedule semver natsort"
    " shortuuid roman parse funcy boltons texttable unidecode validators easydict munch",
    "compiled": "ujson xxhash mmh3 bitarray lz4 multidict",
}


def built(lines: str) -> None:
    Path("requirements.txt").write_text("\n".join(lines.split()))
    report, _ = timed("cache", "build", "requirements.txt")
    if report["verdict"] != "verified":
        sys.exit(json.dumps(report, indent=2))


def adding() -> None:
    """Add another package in each round, on both sides. It is in neither cache, and no index page is."""
    os.environ |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": ""}  # the peer would not see pip's other indexes
    uv = peer_uv("uv-cache")
    built(MANY)
    run(*uv, "venv", "--python", ".venv/bin/python", "peer")
    run(*uv, "pip", "install", "--python", "./peer", "-r", "stackmend.pins.txt")
    for kind, names in SMALL.items():
        count = len(list(Path(".venv").glob("lib/*/site-packages/*.dist-info")))
        samples = _adding(names.split(), uv)
        for statistic in (min, median):
            ours, theirs = summed_up(samples, statistic)
            compare(f"add to {count} packages, {kind}, {statistic.__name__}", ours, "uv and the import", theirs)


def _adding(names: list[str], uv: tuple[str, ...]) -> list[list[tuple[float, float]]]:
    warmed, ours, theirs = iter(names), iter(names), iter(names)

    def warm_the_mirror() -> None:  # or whichever side asked first would wait for the mirror's own download
        run(uv[0], "pip", "install", "--no-cache", "--python", "./peer", "--target", "unused", next(warmed))

    def with_stackmend() -> None:
        for pages in Path("cache/uv").glob("simple-v*"):  # they would be stale ten minutes after the build
            shutil.rmtree(pages)
        run(STACKMEND, "add", next(ours))

    def with_uv() -> None:
        run(*uv, "pip", "install", "--python", "./peer", name := next(theirs))
        run("peer/bin/python", "-c", f"import {name}")

    return samples_of(len(names) - 1, warm_the_mirror, with_stackmend, with_uv)[1:]


def unchanged() -> None:
    built(HUGE)
    ours, bare, du = best_of(
        10,
        lambda: run(STACKMEND, "build", "requirements.txt"),
        lambda: run(sys.executable, "-c", "pass"),
        lambda: run("du", "-s", ".venv/"),
    )
    allowed = (15 * bare[0] + 3 * du[0], 15 * bare[1] + 3 * du[1])
    compare(f"build with nothing changed in {gigabytes('.venv/'):.1f} GB", ours, "15 bare starts and 3 du", allowed)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for part in (adding, unchanged):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                part()
                os.chdir("/")
