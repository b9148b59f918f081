"""Record a verified environment's files, to tell quickly whether it is still as it was."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stackmend.system.files import digest_of, write_atomically

FORMAT_VERSION = 3
_STATE, _FILES = "stackmend.state", "stackmend.files"  # each addition lists its files in one more, with a number
_MOST_ENTRIES = 50_000  # of a source folder; a larger one always counts as changed
_CODE = re.compile(
    r"\.(py[ix]?|pxd|ipynb|so|c|cc|cpp|cuh?|h|hpp|f\d*|rs|sh|txt|in|toml|ya?ml|cfg|md|rst|build|cmake)$|^[A-Z]\w+file"
    r"|^(uv|poetry|pdm|pixi)\.lock$|^README",
    re.IGNORECASE,
)
_NOT_SOURCE = re.compile(r"\.(?!github$|python-version$)|(__pycache__|node_modules)$|pylock\..*toml$|.*\.pins\.txt$")
# What a process loads depends on these, as well as on the environment's own files.
_MACHINE_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "LOADEDMODULES")


def write_manifest(generation: Path, archives: Sequence[Path], folders: Sequence[tuple[Path, bool]]) -> None:
    """Record a generation, with the local archives and folders that it came from. A folder is editable or not."""
    for listing in generation.glob(f"{_FILES}.*"):
        listing.unlink()
    state = {
        "format": FORMAT_VERSION,
        "sources": [(str(folder), editable) for folder, editable in folders],
        "files": {},
    }
    _record(generation, state, _FILES, [*_files_under(os.fsencode(generation)), *map(os.fsencode, archives)])


def extend_manifest(generation: Path, added: Iterable[Path]) -> None:
    """Record more files. The others are not looked at again."""
    state = json.loads((generation / _STATE).read_bytes())
    _record(generation, state, f"{_FILES}.{len(state['files'])}", list(map(os.fsencode, added)))


def is_intact(generation: Path) -> bool:
    """Return whether nothing was edited, removed, installed or moved since the manifest was written."""
    try:
        state = json.loads((generation / _STATE).read_bytes())
        if state["format"] != FORMAT_VERSION or state["digest"] != _digest(generation, state["sources"]):
            return False
        listings = state["files"].items()
        return all(_digest_of_files(generation, _listed_in(generation / name)) == digest for name, digest in listings)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):  # as in format 1, which recorded no files
        return False


def records_any(generation: Path, files: Iterable[Path]) -> bool:
    paths = set(map(os.fsencode, files))
    return any(not paths.isdisjoint(_listed_in(listing)) for listing in generation.glob(f"{_FILES}*"))


def recorded_files(generation: Path) -> dict[str, bool] | None:
    """Map each file of the manifest to whether it was written to since. Returns `None` where there is no manifest."""
    edited = {}
    for listing in generation.glob(f"{_FILES}*"):
        written = listing.stat().st_mtime_ns
        for path in map(os.fsdecode, _listed_in(listing)):
            with contextlib.suppress(OSError):
                edited[path] = not path.startswith("/") and os.lstat(f"{generation}/{path}").st_mtime_ns > written
    return edited or None


def digest_of_folder(folder: Path, *, code_only: bool) -> str:
    """Digest the names, sizes and dates of a source folder's files, leaving out environments and locks."""
    found, entries = [], 0
    for parent, folders, names in os.walk(folder):
        entries += len(folders) + len(names)
        if entries > _MOST_ENTRIES:
            return os.urandom(8).hex()
        if "pyvenv.cfg" in names or "conda-meta" in folders or "CACHEDIR.TAG" in names:
            folders[:], names = [], []
        folders[:] = sorted(name for name in folders if not _NOT_SOURCE.match(name))
        for name in sorted(names):
            if not _NOT_SOURCE.match(name) and (_CODE.search(name) or not (code_only or name.endswith(".lock"))):
                found.append((parent, name, _stamp(os.fsencode(f"{parent}/{name}"), None)))
    return digest_of(found)


def _record(generation: Path, state: dict[str, Any], listing: str, paths: Sequence[bytes]) -> None:
    write_atomically(generation / listing, b"\0".join(paths))
    state["files"][listing] = _digest_of_files(generation, paths)
    write_atomically(generation / _STATE, json.dumps(state | {"digest": _digest(generation, state["sources"])}))


def _listed_in(listing: Path) -> list[bytes]:
    return listing.read_bytes().split(b"\0")


def _digest_of_files(generation: Path, paths: Iterable[bytes]) -> str:
    top = os.open(generation, os.O_RDONLY)
    try:
        return hashlib.sha256(b"".join([_stamp(path, top) for path in paths])).hexdigest()
    finally:
        os.close(top)


def _digest(generation: Path, sources: Iterable[Sequence[object]]) -> str:
    # Programs leave caches deep inside packages, which do not count. Anything new at the top can be imported.
    tops = (*generation.glob("lib/python3*/site-packages/*"), *generation.glob("conda-meta/*.json"))
    names = sorted(path.name for path in tops if path.name != "__pycache__")
    folders = [digest_of_folder(Path(str(folder)), code_only=bool(editable)) for folder, editable in sources]
    return digest_of(str(generation), names, folders, _machine())


def _stamp(path: bytes, folder: int | None) -> bytes:
    try:
        status = os.stat(path, dir_fd=folder)  # a link counts as its target: the base Python may be replaced
    except OSError:
        return b"missing,"
    return b"%d %d %d," % (status.st_size, status.st_mtime_ns, status.st_mode)


def _files_under(root: bytes) -> Iterator[bytes]:
    folders = [b""]
    for inside in folders:
        with os.scandir(root + b"/" + inside) as entries:
            for entry in entries:
                if not entry.is_dir():
                    if inside or not entry.name.startswith((b"stackmend.", b".lock")):
                        yield inside + entry.name
                elif not entry.is_symlink() and entry.name != b"__pycache__":
                    folders.append(inside + entry.name + b"/")


def _machine() -> list[str]:
    places = [part for name in _MACHINE_VARIABLES for part in os.environ.get(name, "").split(":")]
    driver = ""
    with contextlib.suppress(OSError):
        driver = Path("/proc/driver/nvidia/version").read_text("utf-8", "replace")
    return [driver, *(place for place in places if place and "/.stackmend/" not in place)]
