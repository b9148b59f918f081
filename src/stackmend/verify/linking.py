"""Asks the dynamic loader what an environment's extension modules lack."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stackmend.verify.environment import Environment

_EXTENSION = re.compile(r"(?:\w+/)*(?:\w+\.(?:cpython-[\w-]+|abi3)|(?!lib)\w+)\.so")
_NO_LIBRARY = re.compile(r"^\t(\S+) => not found$")
_NO_VERSION = re.compile(r": (\S+): version [`'](\S+)' not found")
_FILES_A_CALL = 200


@dataclass(frozen=True, slots=True)
class Extension:
    package: str
    module: str
    path: Path


@dataclass(frozen=True, slots=True)
class Lack:
    library: str  # its name where it is missing; its path where it is too old
    version: str | None = None  # the symbol version that it does not have

    def __str__(self) -> str:
        return f"{self.library} has no {self.version}" if self.version else f"{self.library} is not found"


def extensions_of(environment: Environment) -> list[Extension]:
    return [
        Extension(name, file.partition(".")[0].replace("/", "."), distribution.root / file)
        for name, distribution in environment.distributions.items()
        for file in distribution.files
        if file.endswith(".so") and _EXTENSION.fullmatch(file)
    ]


def lacks(
    environment: Environment, ldd: Path, extensions: Sequence[Extension], timeout: float
) -> Iterator[tuple[Extension, Lack]]:
    """Each file is traced alone, so this includes libraries that a process would already have loaded."""
    for start in range(0, len(extensions), _FILES_A_CALL):
        batch = {f"{extension.path}:": extension for extension in extensions[start : start + _FILES_A_CALL]}
        paths = [extension.path for extension in batch.values()]
        ran = environment.run([ldd, *paths], timeout=timeout, variables={"LC_ALL": "C"})
        if ran.timed_out:
            raise TimeoutError
        current = extensions[start]  # ldd prints no heading for a single file
        for line in ran.output.splitlines():
            current = batch.get(line, current)
            if found := _NO_LIBRARY.search(line) or _NO_VERSION.search(line):
                yield current, Lack(*found.groups())


def shipped_libraries(environment: Environment) -> dict[str, list[tuple[str, Path]]]:
    """For a library's file name, the packages that installed one and where, whether or not it is still there."""
    listed = [(name, found.root, found.files) for name, found in environment.distributions.items()]
    for record in environment.prefix.glob("conda-meta/*.json"):
        with suppress(OSError, ValueError, KeyError):
            fields = json.loads(record.read_bytes())
            listed.append((fields["name"], environment.prefix, fields["files"]))
    shipped: dict[str, list[tuple[str, Path]]] = {}
    for package, root, files in listed:
        for file in files:
            if ".so" in file:
                shipped.setdefault(file.rpartition("/")[2], []).append((package, root / file))
    return shipped
