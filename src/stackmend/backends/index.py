"""Release dates and wheel tags from every index that a build may use."""

import contextlib
import functools
import json
import re
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from packaging.tags import parse_tag
from packaging.version import InvalidVersion, Version

from stackmend.backends.http import CONNECTIONS, Http, Refused, local_path
from stackmend.backends.index_options import Indexes, is_archive, same_address
from stackmend.backends.links import name_and_version, unsigned
from stackmend.model.errors import Blocked
from stackmend.model.index import Release
from stackmend.model.lock import Archive
from stackmend.model.spec import IndexOptions
from stackmend.system.files import digest_of, write_atomically
from stackmend.system.process import holding
from stackmend.system.redact import without_credentials

FRESH_SECONDS = 3600
ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_SIGN_IN = re.compile(r"<form\b|<input\b|http-equiv=.?refresh|<title>[^<]*\b(?:sign|log)[ -](?:in|on)\b", re.I)
_PASSWORD_FIELD = re.compile(r"type=.?password", re.I)
_RELATIVE_START = re.compile(r"(?:/(?!/)|(?:\.\./)+)(?!.*\./)")
Summary = dict[str, dict[str, Any]]  # version -> its facts, as cached on disk


class Listed(NamedTuple):
    filename: str
    url: str
    sha256: str = ""
    uploaded: str = ""
    requires_python: str = ""
    size: int = 0
    yanked: bool = False


class PackageIndex:
    """Implements `model.index.Index`. It asks the indexes that uv would, in the same order."""

    def __init__(self, options: IndexOptions, cache: Path, http: Http | None = None) -> None:
        self._options = options
        self._cache = cache
        self._indexes = Indexes(options)
        self.http = http or Http(options)
        self._summaries: dict[str, Summary] = {}
        self._releases: dict[str, tuple[Release, ...]] = {}
        self._pages: dict[str, list[Listed]] = {}
        self._from_cache: set[str] = set()
        self._stale: set[str] = set()
        self._reading: dict[str, threading.Lock] = {}  # so that two threads do not fetch one page

    def releases(self, name: str) -> tuple[Release, ...]:
        if (releases := self._releases.get(name)) is None:
            found = []
            for version, facts in self._summary(name).items():
                with contextlib.suppress(InvalidVersion):
                    found.append(_release(version, facts))
            releases = self._releases[name] = tuple(sorted(found, key=lambda release: release.version))
        return releases

    def prefetch(self, names: Iterable[str]) -> None:
        wanted = [name for name in set(names) if name not in self._summaries]
        if len(wanted) > 1:
            self._indexes.primary  # noqa: B018 (asked of uv once, not once a thread)
            pool = ThreadPoolExecutor(CONNECTIONS)
            try:
                list(pool.map(self._summary, wanted))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def refresh(self, name: str) -> None:
        if name not in self._stale and (name in self._from_cache or len(self._tiers(name)) > 1):
            self._stale.add(name)
            self._summaries.pop(name, None)
            self._releases.pop(name, None)

    def sdist(self, name: str, version: str) -> Archive | None:
        for listed, facts in self._summary(name).items():
            with contextlib.suppress(InvalidVersion):
                if "sdist" in facts and Version(listed) == Version(version):
                    return Archive(url=facts["sdist"][0], sha256=facts["sdist"][1])
        return None

    def files(self, name: str) -> list[Listed]:
        """Return a project's files, uncached, from the first locations that have any."""
        for tier in self._tiers(name):
            listed = (file for location in tier for file in self._files(location, name))
            if found := [file for file in listed if (name_and_version(file.filename) or ("",))[0] == name]:
                return found
        return []

    @property
    def main_url(self) -> str | None:
        return self._indexes.main_url

    def _tiers(self, name: str) -> list[list[str]]:
        """Group a project's locations. A group's versions are pooled, and the next is asked if it has none."""
        options, indexes = self._options, self._indexes
        pins = [indexes.pinned(source) for package, source in options.sources if package == name]
        if pinned := [source for source in pins if source]:
            return [pinned + (indexes.primary if None in pins else [])]
        tiers = [indexes.primary] if options.strategy == "best-match" else [[url] for url in indexes.primary]
        tiers += [] if options.no_index else [[url] for url in options.supplemental_index_urls]
        return [[*tier, *indexes.find_links] for tier in tiers or [[]]]

    def _summary(self, name: str) -> Summary:
        with holding(self._reading.setdefault(name, threading.Lock())):
            if (pooled := self._summaries.get(name)) is None:
                pooled = self._summaries[name] = self._pooled(name)
        return pooled

    def _pooled(self, name: str) -> Summary:
        # Only uv's default strategy never looks further for a version that the first index lacks.
        look_further = name in self._stale and self._options.strategy != "first-index"
        pooled: Summary = {}
        for tier in self._tiers(name):
            found = {location: self._summary_at(location, name) for location in tier}
            for version, facts in (item for summary in found.values() for item in summary.items()):
                earlier = pooled.get(version, {"tags": []})
                pooled[version] = facts | earlier | {"tags": facts["tags"] + earlier["tags"]}
            if not look_further and any(found[place] for place in tier if place not in self._indexes.find_links):
                break
        return pooled

    def _summary_at(self, location: str, name: str) -> Summary:
        if local_path(location) or is_archive(location):
            return _summarise(self._files(location, name), name)
        kept = self._cache / "index" / f"{digest_of(without_credentials(location), name)}.json"
        with contextlib.suppress(OSError, ValueError):
            if name not in self._stale and time.time() - kept.stat().st_mtime < FRESH_SECONDS:
                self._from_cache.add(name)
                return dict(json.loads(kept.read_bytes()))
        summary = _summarise(self._files(location, name), name)
        if not self.http.credentials.known(location):  # or a login that has lapsed would go unnoticed
            write_atomically(kept, json.dumps(summary))
        return summary

    def _files(self, location: str, name: str) -> list[Listed]:
        if is_archive(location):
            return [_listed(location)]
        if location in self._options.find_links:
            if location not in self._pages:  # one page serves every project
                self._pages[location] = self._read(location)
            return self._pages[location]
        try:
            return self._read(f"{location.rstrip('/')}/{name}/", is_index=True)
        except Refused as error:
            if not self._indexes.ignores(location, error.status):
                raise
            # An index that refuses our credentials refuses its front page too.
            if self.http.credentials.known(location) and not self.http.answers(f"{location.rstrip('/')}/"):
                raise
            return []

    def _read(self, url: str, *, is_index: bool = False) -> list[Listed]:
        if path := local_path(url):
            return _from_disk(path.absolute())
        if not (page := self.http.page(url, ACCEPT)):
            return []
        base, text = page
        try:
            files = list(_from_json(text, base)) if text.lstrip().startswith("{") else _from_html(text, base)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Blocked(f"{self.http.shown(url)} answered with something other than a list of files") from None
        went_elsewhere = not same_address(base, url) and not base.rstrip("/").endswith(url.split("/")[-2])
        is_other_page = is_index and (went_elsewhere or _SIGN_IN.search(text))
        if (is_other_page or _PASSWORD_FIELD.search(text)) and not any(is_archive(file.url) for file in files):
            raise Blocked(
                f"{self.http.shown(url)} answered with a web page that lists no files, such as one to sign in on"
            )
        return files


def _summarise(files: list[Listed], project: str) -> Summary:
    summary: Summary = {}
    for file in files:
        name, version = name_and_version(file.filename) or ("", "")
        if name != project:
            continue
        facts = summary.setdefault(version, {"tags": [], "yanked": True})
        facts["yanked"] &= file.yanked
        if file.uploaded:
            facts["uploaded"] = min(file.uploaded[:10], facts.get("uploaded", "9"))
        if file.requires_python:
            facts["requires_python"] = file.requires_python
        if file.filename.endswith(".whl"):
            facts["tags"].append("-".join(file.filename[:-4].split("-")[-3:]))
            facts["size"] = max(file.size, facts.get("size", 0))
        elif "sdist" not in facts or file.filename.endswith(".tar.gz"):
            facts["sdist"] = (unsigned if file.sha256 else without_credentials)(file.url), file.sha256
    return summary


def _release(version: str, facts: dict[str, Any]) -> Release:
    uploaded = facts.get("uploaded", "")
    return Release(
        version=Version(version),
        uploaded=date.fromisoformat(uploaded) if re.fullmatch(r"\d{4}-\d\d-\d\d", uploaded) else None,
        wheel_tags=frozenset().union(*map(_expand, facts["tags"])),
        wheel_size=facts.get("size", 0),
        has_sdist="sdist" in facts,
        requires_python=facts.get("requires_python"),
        yanked=facts["yanked"],
    )


@functools.cache
def _expand(compressed: str) -> frozenset[str]:
    with contextlib.suppress(ValueError):
        return frozenset(map(str, parse_tag(compressed)))
    return frozenset()


def _from_disk(path: Path) -> list[Listed]:
    for page in (path / "index.html", path):
        if page.is_file():
            return _from_html(page.read_text(encoding="utf-8", errors="replace"), page.as_uri())
    return [Listed(file.name, file.as_uri()) for file in path.iterdir()] if path.is_dir() else []


def _from_json(text: str, base: str) -> Iterator[Listed]:
    for file in json.loads(text)["files"]:
        yield Listed(
            file["filename"],
            _absolute(file["url"], base),
            file.get("hashes", {}).get("sha256", ""),
            file.get("upload-time") or "",
            file.get("requires-python") or "",
            file.get("size") or 0,
            bool(file.get("yanked")),
        )


def _absolute(link: str, base: str) -> str:
    """Resolve a link. On a page of thousands, `urljoin` of each would take most of the time."""
    if start := _RELATIVE_START.match(link):
        return _joined(base, start[0]) + link[start.end() :]
    return link if link.startswith("https://") else urljoin(base, link)


@functools.lru_cache
def _joined(base: str, link: str) -> str:
    return urljoin(base, link)


def _listed(link: str, uploaded: str = "", requires_python: str = "", *, yanked: bool = False) -> Listed:
    url, _, fragment = link.partition("#")
    sha256 = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else ""
    return Listed(unquote(url.partition("?")[0].rpartition("/")[2]), url, sha256, uploaded, requires_python, 0, yanked)


def _from_html(text: str, base: str) -> list[Listed]:
    files = []

    class Links(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            link = {name: value or "" for name, value in attrs}
            if tag == "a" and "href" in link:
                facts = link.get("data-upload-time", ""), link.get("data-requires-python", "")
                files.append(_listed(_absolute(link["href"], base), *facts, yanked="data-yanked" in link))

    Links().feed(text)
    return files
