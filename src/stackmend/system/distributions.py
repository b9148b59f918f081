"""The Python packages installed in a set of folders."""

import contextlib
import csv
import functools
import os
import re
from collections.abc import Iterable
from importlib.metadata import EntryPoint, PackageMetadata, PathDistribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

_MODULE_FILE = re.compile(r"(\w+)\.(?:py|(?:[\w-]+\.)?so)")
_OF_AN_EXTRA = re.compile(r""";\s*extra\s*==\s*['"][\w.-]+['"]$""")


class Distribution:
    """One `.dist-info` or `.egg-info`. Its files are read when first asked for."""

    def __init__(self, info: Path) -> None:
        self.info = info
        self.root = info.parent
        self._metadata = _Metadata(info)

    @functools.cached_property
    def name(self) -> str:
        return canonicalize_name(self.info.stem.partition("-")[0])

    @functools.cached_property
    def version(self) -> str:
        return (self.header("Version") or ["0"])[0]

    @functools.cached_property
    def requires(self) -> tuple[Requirement, ...]:
        return _requirements(self._required_texts())

    @functools.cached_property
    def requires_without_extras(self) -> tuple[Requirement, ...]:
        """Leave out, unparsed, the lines that are plainly an extra's. They are most of all."""
        return _requirements(text for text in self._required_texts() if not _OF_AN_EXTRA.search(text))

    @functools.cached_property
    def record(self) -> dict[str, list[str]]:
        """Map each path in RECORD to its hash and size, as written there."""
        return {row[0]: row[1:] for row in csv.reader(self.text("RECORD").splitlines()) if row}

    @functools.cached_property
    def files(self) -> tuple[str, ...]:
        """List its files, relative to `root`. importlib.metadata's list leaves out those that are missing."""
        if self.record:
            return tuple(self.record)
        found: list[str] = []
        for top in self.text("top_level.txt").split() or [self.name.replace("-", "_")]:
            paths = [*self.root.glob(f"{top}.*"), *(self.root / top).rglob("*")]
            found += [str(path.relative_to(self.root)) for path in paths]
        return tuple(found)

    @functools.cached_property
    def modules(self) -> tuple[str, ...]:
        """List its outermost packages and modules; inside a namespace such as `google`, those that it adds."""
        # Nearly every file is inside a top-level package, and so adds nothing.
        inits = (path for path in self.files if path.endswith("/__init__.py") and path.count("/") == 1)
        tops = {path.partition("/")[0] for path in inits}
        files = [path for path in self.files if path.partition("/")[0] not in tops]
        paths = [path.split("/") for path in files if _MODULE_FILE.fullmatch(path.rpartition("/")[2])]
        paths += [[top, "__init__.py"] for top in tops]
        packages = {tuple(parts[:-1]) for parts in paths if parts[-1].startswith("__init__.")}
        found = set()
        for *folders, filename in paths:
            depth = next((n for n in range(1, len(folders) + 1) if tuple(folders[:n]) in packages), None)
            parts = folders[:depth] if depth else [*folders, filename.partition(".")[0]]
            plain_library = not depth and filename.startswith("lib") and filename.count(".") == 1 and ".so" in filename
            if all(part.isidentifier() for part in parts) and not plain_library:
                found.add(".".join(parts))
        return tuple(sorted(found))

    @functools.cached_property
    def entry_points(self) -> list[EntryPoint]:
        try:
            return list(self._metadata.entry_points)
        except (TypeError, ValueError):  # a line that is not `name = value`
            return []

    def header(self, field: str) -> list[str]:
        return [str(value).strip() for value in self._headers.get_all(field, [])]

    def text(self, filename: str) -> str:
        return self._metadata.read_text(filename)

    def _required_texts(self) -> list[str]:
        return self.header("Requires-Dist") or self._metadata.requires or []

    @functools.cached_property
    def _headers(self) -> PackageMetadata:
        return self._metadata.metadata


class _Metadata(PathDistribution):
    """Reads old packages that are not UTF-8, and skips descriptions, which are most of the time that parsing takes."""

    def read_text(self, filename: str | os.PathLike[str]) -> str:
        try:
            text = Path(str(self._path), filename).read_text("utf-8", errors="replace")
        except OSError:
            return "" if filename else "\n"  # "" is asked for last, in case an egg-info is one file
        return text.partition("\n\n")[0] if filename in ("METADATA", "PKG-INFO") else text


def distributions_in(folders: Iterable[Path | str]) -> dict[str, Distribution]:
    """Find the distributions by name. Where a name stands twice, the first wins, as on `sys.path`."""
    found: dict[str, Distribution] = {}
    for folder in folders:
        for entry in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():  # noqa: PTH112, PTH208
            if entry.endswith((".dist-info", ".egg-info")):
                status = os.lstat(info := f"{folder}/{entry}")
                distribution = _as_installed(info, status.st_ino, status.st_ctime_ns)
                found.setdefault(distribution.name, distribution)
    return found


@functools.lru_cache(4096)
def _as_installed(info: str, inode: int, changed: int) -> Distribution:
    """Return the same object until the package is installed again, so that no attempt reads its files twice."""
    return Distribution(Path(info))


def _requirements(texts: Iterable[str]) -> tuple[Requirement, ...]:
    found = []
    for text in texts:
        try:
            found.append(Requirement(text))
        except InvalidRequirement:  # old metadata such as ">=3.": keep the name and the marker
            name, marker = re.split(r"[^\w.-]", text, maxsplit=1)[0], text.partition(";")[2]
            with contextlib.suppress(InvalidRequirement):
                found.append(Requirement(f"{name};{marker}" if marker else name))
    return tuple(found)


def site_packages(prefix: Path) -> list[Path]:
    # conda links lib/python3.1 to lib/python3.10 and later.
    return [folder for folder in prefix.glob("lib/python3*/site-packages") if not folder.parent.is_symlink()]
