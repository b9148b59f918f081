"""Solving and installing conda packages, each call in a process of its own."""

import contextlib
import json
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

from stackmend.backends.conda.addresses import package_address, split_channel
from stackmend.backends.conda.condarc import Condarc, read_condarc
from stackmend.backends.conda.errors import CondaError
from stackmend.model.lock import CondaPackage
from stackmend.model.survey import UnsolvableSpecs
from stackmend.model.target import Target
from stackmend.system import process
from stackmend.system.files import digest_of, write_atomically

TRANSFER_SECONDS = 4 * 3600.0
FRESH_SECONDS = 3600  # mirrors often send no cache headers, and then rattler fetches everything every time
PROGRESS = "stackmend: downloaded"  # begins a line of the worker's, with the bytes done and in all
_PROGRESS_LINE = re.compile(rf"{PROGRESS} (\d+) (\d+)\n")
_SOLUTION_FORMAT = 2
_NETWORK = re.compile(
    r"error sending request|dns error|connection|certificate|timed out|proxy|tunnel|decoding response body"
    r"|status (?:client|server) error|status code",
    re.I,
)
_STATUS = re.compile(r"\b([45]\d\d) [A-Z][a-z]+")


class Conda:
    """Runs rattler in a child process, because nothing else can stop a solver that is deep in native code.

    `channel_map` sends a channel (its name, its URL, or "*" for all) to another, or to "" to drop it.
    """

    def __init__(
        self, cache: Path, *, channel_map: Mapping[str, str] = MappingProxyType({}), offline: bool = False
    ) -> None:
        self._cache = cache.absolute() / "conda"
        self._channel_map = {channel.rstrip("/"): to for channel, to in channel_map.items()}
        self._offline = offline
        self._seen: dict[str, None] = {}

    def solve(
        self,
        specs: Sequence[str],
        channels: Sequence[str],
        target: Target,
        *,
        prefer: Sequence[CondaPackage] = (),
        as_of: date | None = None,
        for_spec: bool = False,
        timeout: float,
    ) -> tuple[CondaPackage, ...]:
        """Return a solution, sorted by name. Packages in `prefer` are kept where they still fit.

        With `for_spec` it is the user's own conda environment, so Python brings pip, and .condarc may pin Python.
        """
        self._remember(specs, channels)
        if not specs:
            return ()
        condarc = self._condarc
        if not for_spec:
            pins = tuple(pin for pin in condarc.pinned_packages if not re.match(r"python(?![\w.-])", pin))
            condarc = replace(condarc, pinned_packages=pins, add_pip_as_python_dependency="no")
        arguments = (list(specs), list(channels), target, list(prefer), as_of)
        overrides = sorted(item for item in os.environ.items() if item[0].startswith("CONDA_OVERRIDE_"))
        # A repair asks the same question in attempt after attempt.
        question = digest_of(_SOLUTION_FORMAT, arguments, condarc, self._channel_map, overrides)
        file = self._cache / "solutions" / f"{question}.json"
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            if is_fresh(file):
                rows = json.loads(file.read_bytes())
                return tuple(CondaPackage(**{**row, "depends": tuple(row["depends"])}) for row in rows)
        packages, can_be_kept = self._call("solve", *arguments, timeout=timeout, condarc=condarc)
        if can_be_kept:
            with contextlib.suppress(OSError):
                write_atomically(file, json.dumps([asdict(package) for package in packages]))
        return tuple(packages)

    def survey(
        self, specs: Sequence[str], channels: Sequence[str], target: Target, *, timeout: float
    ) -> UnsolvableSpecs:
        """Find every spec that would have to go for the rest to solve. Fetches no package."""
        found: UnsolvableSpecs = self._call(
            "survey", list(specs), list(channels), target, timeout * 0.8, timeout=timeout
        )
        return found

    def install(
        self,
        packages: Sequence[CondaPackage],
        prefix: Path,
        *,
        archives: Path | None = None,
        timeout: float = TRANSFER_SECONDS,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """Make `prefix` hold exactly these. With `archives`, they come from that folder and not from the network."""

        def watch(output: str) -> None:
            for done, total in _PROGRESS_LINE.findall(output[-200:])[-1:]:
                progress(int(done), int(total))

        arguments = list(packages), prefix.absolute(), archives and archives.absolute()
        self._call("install", *arguments, timeout=timeout, watch=watch)

    def download(self, packages: Sequence[CondaPackage], folder: Path, *, timeout: float = TRANSFER_SECONDS) -> None:
        self._call("download", list(packages), folder.absolute(), timeout=timeout)

    @cached_property
    def _condarc(self) -> Condarc:
        return read_condarc()

    def _remember(self, specs: Sequence[str], channels: Sequence[str]) -> None:
        named = (found.channel if (found := package_address(spec)) else split_channel(spec)[0] for spec in specs)
        self._seen.update(dict.fromkeys(filter(None, (*channels, *named))))

    def _call(
        self,
        job: str,
        *arguments: object,
        timeout: float,
        condarc: Condarc | None = None,
        watch: Callable[[str], None] | None = None,
    ) -> Any:
        condarc = condarc or self._condarc
        site = (self._cache, condarc, self._channel_map, self._offline or condarc.is_offline, tuple(self._seen))
        variables = {**os.environ, **condarc.variables(), "RATTLER_CACHE_DIR": str(self._cache)}
        with tempfile.TemporaryDirectory(prefix="stackmend-") as private:
            request, reply = Path(private, "request"), Path(private, "reply")
            request.write_bytes(pickle.dumps((job, site, arguments)))
            # With our own sys.path: `-m` would put the current folder first.
            start = "import sys; sys.path[:] = sys.argv[3:]; from stackmend.backends.conda.worker import main; main()"
            paths = [entry for entry in sys.path if entry not in ("", str(Path.cwd()))]
            argv: list[str | Path] = [sys.executable, "-c", start, request, reply, *paths, Path(__file__).parents[3]]
            ran = process.run(argv, timeout=timeout, env=variables, watch=watch)
            ran = replace(ran, output=_PROGRESS_LINE.sub("", ran.output))
            if ran.timed_out:
                raise CondaError(f"conda's {job} step was stopped after {timeout:.0f} s", ran.output, timed_out=True)
            if not ran.ok:
                last = ran.output.strip().rpartition("\n")[2] or f"exit status {ran.code}"
                raise CondaError(f"conda's {job} step failed: {last}", ran.output)
            result = pickle.loads(reply.read_bytes())
        if isinstance(result, CondaError):
            raise result
        return result


def is_fresh(path: Path, seconds: float = FRESH_SECONDS) -> bool:
    try:
        return 0 <= time.time() - path.stat().st_mtime < seconds
    except OSError:
        return False


def http_status(error: BaseException) -> int | None:
    found = _STATUS.search(str(error))
    return int(found[1]) if found else None


def failure(doing: str, error: BaseException) -> CondaError:
    """Wrap an error of rattler's, which is only text, with the deepest cause last."""
    log = str(error)
    words = re.sub(r"\S*[/\\]\S*|\S+\.(?:conda|bz2)\b", "", log)  # a package may be named "certificates"
    cause = log.strip().rpartition("\n")[2].removeprefix("Caused by: ")
    return CondaError(f"could not {doing}: {cause}", log, network=bool(_NETWORK.search(words)))
