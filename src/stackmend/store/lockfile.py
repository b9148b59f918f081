"""Read and write `stackmend.lock`, which holds an entry for each platform and torch build. See docs/lock.md."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

import tomli
import tomli_w

from stackmend.knowledge.gpu import newest_cuda
from stackmend.model.errors import InputError
from stackmend.model.lock import Lock
from stackmend.model.spec import expand, unexpand, variables_in
from stackmend.model.target import Target
from stackmend.model.version import numbers
from stackmend.store.records import from_data, to_data
from stackmend.system.files import read_user_file, write_atomically
from stackmend.system.host import detect_target, host_platform
from stackmend.system.redact import without_credentials

FORMAT_VERSION = 2
LARGEST = 16 * 2**20  # bytes; an entry of a thousand packages has one million
_HEADER = "# Written by stackmend. `stackmend sync` makes this environment again.\n"
_NAME = r"[A-Za-z0-9_][\w.+-]*"
_VERSION = r"\w[\w.!+-]*"
_PATH_KEYS = ("source", "spec", "other-specs", "entries")
_TEXT_KEYS = ("patches", "replacements", "changes")  # prose and code, in which nothing is an address of ours
_SHORTEST_SECRET = 6  # a shorter value, such as a version, turns up in other addresses by chance

Data = dict[str, Any]


def read_lock(path: Path, torch: str | None = None) -> Lock:
    """Return the entry that suits this machine, or its entry for the torch build that is named."""
    entries, platform = read_entries(path), host_platform().platform
    own = [entry for entry in entries if entry.platform == platform and torch in (None, entry.torch_build)]
    if not own:
        held = ", ".join(_label(entry.platform, entry.torch_build) for entry in entries)
        cause = f"this lock is for {held}, and this is {_label(platform, torch)}: `stackmend build` adds an entry"
        raise InputError(cause, path)
    return own[0] if len(own) == 1 else nearest_entry(own, detect_target(quick=True))


def read_entries(path: Path) -> list[Lock]:
    """Return every entry, with absolute paths, and with each ${VARIABLE} that is set filled in."""
    return [_entry(data, path) for data in _stored_entries(path)]


def nearest_entry(entries: Sequence[Lock], target: Target, torch: str = "auto") -> Lock:
    """Choose the entry for a target: its platform's, with the newest torch build that its GPUs can use."""
    wants_gpu = torch == "cuda" or (torch != "cpu" and bool(target.gpus))
    ceiling = numbers(newest_cuda(target) or "99")

    def fitness(entry: Lock) -> tuple[object, ...]:
        named = re.fullmatch(r"cu(\d+)(\d)", entry.torch_build)
        cuda = (int(named[1]), int(named[2])) if named else ()
        is_kind = (entry.torch_build != "cpu") == wants_gpu
        return entry.platform == target.platform, is_kind, cuda[:1] <= ceiling, entry.built_for == gpus_of(target), cuda

    return max(entries, key=fitness)


def gpus_of(target: Target) -> str:
    return ", ".join(gpu.model for gpu in target.gpus) or "no GPU"


def write_entry(path: Path, lock: Lock) -> None:
    write_atomically(path, with_entry(path, lock))


def with_entry(path: Path, lock: Lock) -> str:
    """Return a lock's text with an entry in place of those that it supersedes, and the others as they are."""
    stored = _stored_entries(path) if path.exists() and path.stat().st_size else []
    entries = [data for data in stored if not _supersedes(lock, data, path)]
    entries.append(_stored(lock, path))
    return _rendered(sorted(entries, key=lambda data: (data["platform"], data.get("torch", ""))))


def render_lock(lock: Lock, path: Path) -> str:
    """Return the text of a lock at `path` that has this entry alone."""
    return _rendered([_stored(lock, path)])


def concealed(lock: Lock) -> Lock:
    """Return an entry with ${VARIABLE} back in its addresses, as anything that is written or shown must have it."""
    if not lock.substituted:
        return lock
    return from_data(Lock, _with_texts(to_data(lock), lambda _, text: _conceal(text, lock.substituted)))


def unset_variables(lock: Lock) -> list[str]:
    """Return the variables that an entry's addresses need, and that are not set."""
    return [name for name in lock.substituted if name in variables_in(repr(replace(lock, changes=())))]


def _supersedes(new: Lock, old: Data, path: Path) -> bool:
    if new.platform != old.get("platform"):
        return False
    old_order = old.get("built-for", ""), old.get("options", {}).get("torch", "auto")
    same_order = (new.built_for, new.options.torch) == old_order
    return same_order or not new.torch_build or _entry(old, path).torch_build in ("", new.torch_build)


def _label(platform: str, torch: str | None) -> str:
    return f"{platform} with torch for {torch}" if torch else platform


def _rendered(entries: Sequence[Data]) -> str:
    return _HEADER + tomli_w.dumps({"stackmend-lock": FORMAT_VERSION, "environments": entries})


def _stored_entries(path: Path) -> list[Data]:
    try:
        data = tomli.loads(read_user_file(path, LARGEST))
    except ValueError as error:
        raise InputError(f"this is not a stackmend lock: {error}", path) from None
    except RecursionError:
        raise InputError("this is not a stackmend lock: it is nested too deeply", path) from None
    version = data.pop("stackmend-lock", None)
    if not isinstance(version, int):
        raise InputError("this is not a stackmend lock; give other files to `stackmend build`", path)
    if version > FORMAT_VERSION:
        newer = f"this lock is in format {version}, and this stackmend reads up to {FORMAT_VERSION}: upgrade stackmend"
        raise InputError(newer, path)
    entries = [data] if version == 1 else data.get("environments")
    if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
        raise InputError("this lock is damaged: it has no [[environments]]", path)
    return entries


def _entry(data: Data, path: Path) -> Lock:
    folder, names = path.resolve().parent, data.get("substituted")

    def located(key: str, text: str) -> str:
        if key in _PATH_KEYS and "://" not in text:
            return os.path.normpath(folder / text)
        if text.startswith(("./", "../")) and key != "variables":
            return urljoin(f"{folder.as_uri()}/", text)
        return expand(text) if "://" in text and names and set(variables_in(text)) <= set(names) else text

    try:
        return _checked(from_data(Lock, _with_texts(data, located)))
    except (ValueError, TypeError) as error:
        raise InputError(f"this lock is damaged: {error}", path) from None
    except RecursionError:
        raise InputError("this lock is damaged: it is nested too deeply", path) from None


def _stored(lock: Lock, path: Path) -> Data:
    """Return an entry as plain data, with the project's own paths relative to the lock."""
    folder, project = path.resolve().parent, _project_of(lock)
    index_urls = tuple(url for url in (lock.index.index_url, *lock.index.extra_index_urls) if url)
    own_places = [
        *lock.index.find_links,
        *(file.url for item in lock.packages if item.direct for file in item.archives),
    ]
    own_paths = [local for url in (*own_places, *index_urls) if (local := _local_path(url))]

    def portable(key: str, text: str) -> str:
        local = _local_path(text)
        if local and key in _PATH_KEYS:
            return os.path.relpath(local.parent.resolve() / local.name, folder)
        is_own = local and any(map(local.is_relative_to, own_paths))
        if local and is_own and project and local.is_relative_to(project):
            return "./" + quote(os.path.relpath(local, folder))
        return _conceal(text, lock.substituted)

    data = _with_texts(to_data(lock), portable)
    return {"platform": lock.platform, **({"torch": lock.torch_build} if lock.torch_build else {}), **data}


def _project_of(lock: Lock) -> Path | None:
    """Return the repository that the spec is in, or else its folder. Files outside it belong to the site."""
    if not lock.spec:
        return None
    start = Path(lock.spec) if os.path.isdir(lock.spec) else Path(lock.spec).parent  # noqa: PTH112 (never raises)
    return next((folder for folder in (start, *start.parents) if os.path.lexists(folder / ".git")), start)


def _local_path(text: str) -> Path | None:
    if text.startswith("file:///"):
        return Path(unquote(urlsplit(text).path))
    return Path(text) if text.startswith("/") else None


def _conceal(text: str, names: Sequence[str]) -> str:
    if "://" not in text or not names:
        return text
    text = re.sub(r"(?<=://)[^/\s]+@", lambda login: unexpand(login[0], names), text)
    if not re.search(r"://[^/\s]*\$\{\w+\}:?@", text):
        text = without_credentials(text)
    for name in names:
        if len(value := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${{{name}}}").replace(quote(value, safe=""), f"${{{name}}}")
    return text


def _with_texts(data: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Return plain data with each text changed. `change` is told the key that the text stands under."""
    if key in _TEXT_KEYS:
        return data
    if isinstance(data, dict):
        return {name: _with_texts(value, change, name) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return [_with_texts(value, change, key) for value in data]
    return change(key, data) if isinstance(data, str) else data


def _checked(lock: Lock) -> Lock:
    """Refuse names, versions and hashes that are unsafe in a file name, a requirement or a shell."""
    texts = [(lock.python, r"3\.\d+[\w.+]*")]
    variables = list(lock.variables)
    for package in lock.packages:
        texts += [(package.name, _NAME), (package.version, _VERSION)]
        texts += [(archive.filename, _NAME) for archive in package.wheels]
        texts += [(archive.sha256, "[0-9a-f]{64}") for archive in filter(None, (*package.wheels, package.sdist))]
        if package.recipe:
            texts += [(pin, f"{_NAME}(=={_VERSION}| @ \\S+)") for pin in package.recipe.requires]
            texts += [(folder, r"\w[\w./+-]*") for folder in package.recipe.headers]
            variables += package.recipe.variables
        if not (package.wheels or (package.recipe and (package.sdist or package.source))):
            raise ValueError(f"{package.name} has neither a wheel nor a source with a recipe")
    texts += [(variable.partition("=")[0], r"[A-Za-z_]\w*") for variable in variables]
    for text, pattern in texts:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not a valid name, version or hash")
    return lock
