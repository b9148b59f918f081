"""Deciding which indexes are asked for a package, and in what order."""

import contextlib
import functools
import os
import re
import sys
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from uv import find_uv_bin

from stackmend.backends.site_config import as_url, is_true, logins_by_name, pip_settings, uv_settings
from stackmend.model.spec import DEFAULT_INDEX, IndexOptions, IndexStrategy, Spec, unexpand
from stackmend.system.files import cache_dir, write_atomically
from stackmend.system.process import run
from stackmend.system.redact import without_credentials

_STRATEGIES: dict[str, IndexStrategy] = {"unsafe-best-match": "best-match", "unsafe-first-match": "first-match"}
_ARCHIVE = re.compile(r"\.(?:whl|zip|tgz|tar\.\w+)$")


class Indexes:
    """The indexes of some options, with the default one filled in."""

    def __init__(self, options: IndexOptions) -> None:
        self._options = options
        named = {url for _, url in options.names}
        # A named flat index that packages are pinned to serves no others.
        self.pinned_links = {url for _, url in options.sources if url in named and url in options.find_links}
        self.find_links = [url for url in options.find_links if url not in self.pinned_links]

    @functools.cached_property
    def default(self) -> str:
        return self._options.index_url or public_index_url()

    @property
    def main_url(self) -> str | None:
        return None if self._options.no_index else without_credentials(self.default)

    @functools.cached_property
    def primary(self) -> list[str]:
        """Every index but the supplemental ones, the one that is preferred first."""
        options = self._options
        if options.no_index:
            return []
        extras = [url for url in options.extra_index_urls if not same_address(url, self.default)]
        # Of two indexes with the same version, pip takes the one that was named last.
        return [*(reversed(extras) if options.strategy == "best-match" else extras), self.default]

    def pinned(self, source: str) -> str | None:
        """Return where a package that is pinned to `source` comes from, or `None` if the pin narrows nothing."""
        if source == DEFAULT_INDEX:
            source = self.default
        elif is_public(source):  # a lock from elsewhere names it, where this site has a mirror
            source = self._mirror
        is_only = (
            same_address(source, self.default) and len(self.primary) + len(self._options.supplemental_index_urls) < 2
        )
        return None if is_only or (self._options.no_index and source == self._mirror) else source

    def ignores(self, url: str, status: int) -> bool:
        """Say whether this answer of an index means only that it lacks a project, as a bucket's 403 does."""
        options = self._options
        if any(same_address(url, index) and status == ignored for index, ignored in options.ignored_statuses):
            return True
        # uv stops at a 403, or a private index that refused us would hand its names to the public one. pip goes on.
        several = len(self.primary) > 1 or bool(options.supplemental_index_urls)
        return status == 403 and several and options.strategy != "first-index"

    @functools.cached_property
    def _mirror(self) -> str:
        return site_options(IndexOptions()).index_url or public_index_url()


def public_index_url() -> str:
    """Return uv's own default index."""
    kept = cache_dir() / "index" / "default"
    with contextlib.suppress(OSError):
        return kept.read_text(encoding="utf-8")
    asked = [find_uv_bin(), "pip", "compile", os.devnull, "--emit-index-url", "--no-config", "--no-cache", "--offline"]
    ran = run([*asked, "--python", sys.executable], timeout=60, env={})
    url: str = re.findall(r"^--index-url (\S+)", ran.output, re.MULTILINE)[0]
    write_atomically(kept, url)
    return url


def is_public(url: str) -> bool:
    """Say whether this is uv's default index, under its present name or the one that old Pipfiles have."""
    address = re.sub(r"^http:", "https:", url).replace(".python.", ".", 1)
    return "//pypi." in address and same_address(address, public_index_url())


def is_archive(url: str) -> bool:
    return bool(_ARCHIVE.search(urlsplit(url).path))


def same_address(one: str, other: str) -> bool:
    return without_credentials(one).rstrip("/") == without_credentials(other).rstrip("/")


def spec_options(spec: Spec) -> IndexOptions:
    """Return a spec's index options, with the sources and credentials that its single lines name."""
    lines = [line for line in (*spec.requirements, *spec.constraints, *spec.overrides) if line.ecosystem == "pypi"]
    pinned = {line.name for line in lines if line.index or line.files}
    sources = [(line.name, place) for line in lines for place in (line.index, *line.files) if place]
    # Another line for the same package may apply on this platform.
    unpinned = (line for line in spec.requirements if ";" in line.text and not (line.index or line.files))
    sources += [(line.name, DEFAULT_INDEX) for line in unpinned if line.name in pinned]
    logins = (address for line in lines for address in re.findall(r"https?://[^/\s]+@[^\s#?]+", line.text))
    return replace(spec.index, sources=tuple(dict.fromkeys(sources)), logins=tuple(dict.fromkeys(logins)))


def lock_options(spec: Spec) -> IndexOptions:
    """Return a spec's index options as a lock stores them: a password stays only as the variable that gave it."""

    def stored(url: str) -> str:
        hidden = unexpand(url, spec.substituted)
        return hidden if re.match(r"\w+://(?:[^/:@]*:)?\$\{\w+\}:?@", hidden) else without_credentials(url)

    own = spec_options(spec)
    files = {file for line in spec.requirements for file in line.files}  # the lock lists those that were chosen
    return replace(
        own,
        index_url=own.index_url and stored(own.index_url),
        extra_index_urls=tuple(map(stored, own.extra_index_urls)),
        supplemental_index_urls=tuple(map(stored, own.supplemental_index_urls)),
        find_links=tuple(map(stored, own.find_links)),
        names=tuple((name, stored(url)) for name, url in own.names),
        ignored_statuses=tuple((without_credentials(url), status) for url, status in own.ignored_statuses),
        sources=tuple((name, stored(url)) for name, url in own.sources if url not in files),
        logins=tuple(url for url in map(stored, own.logins) if "${" in url),
    )


def site_options(own: IndexOptions) -> IndexOptions:
    """Put a spec's options on top of the site's."""
    pip, uv = pip_settings(), uv_settings()

    def words(key: str) -> list[str]:
        return pip.get(key, "").replace("," if key.endswith("binary") else " ", " ").split()

    general = [index for index in uv["index"] if not index.get("explicit")]
    flat = [index["url"] for index in general if index.get("format") == "flat"]
    defaults = [index["url"] for index in general if index.get("default") and index["url"] not in flat]
    extras = [index["url"] for index in general if index["url"] not in (*defaults, *flat)]
    # Between the two tools, a variable outranks a file, and otherwise uv's setting is taken.
    pip_index = pip.get("index-url") or pip.get("pypi-url")
    site_index = as_url(pip_index) if pip_index and (os.environ.get("PIP_INDEX_URL") or not defaults) else None
    site_index = site_index or (defaults[0] if defaults else None)
    links = [*map(as_url, words("find-links")), *uv["find-links"], *flat, *map(as_url, own.find_links)]
    names = [*own.names, *((index["name"], index["url"]) for index in uv["index"] if "name" in index)]
    ignored = [(index["url"], status) for index in uv["index"] for status in index.get("ignore-error-codes", ())]
    site_urls = [site_index or "", *words("extra-index-url"), *links, *(index["url"] for index in uv["index"])]
    # The site's mirror stands in for the public index, also where a spec names that.
    own_extras = [site_index or public_index_url() if is_public(url) else url for url in own.extra_index_urls]
    strategy = own.strategy
    if extras and strategy == "best-match":  # an index that is set up for uv must keep its priority
        strategy = _STRATEGIES.get(uv.get("index-strategy", ""), "first-index")
    return replace(
        own,
        index_url=own.index_url if own.index_url and not is_public(own.index_url) else site_index,
        extra_index_urls=_distinct(*own_extras, *extras, *map(as_url, words("extra-index-url"))),
        find_links=_distinct(*filter(_may_exist, links)),
        strategy=strategy,
        names=tuple(names),
        ignored_statuses=(*own.ignored_statuses, *ignored),
        logins=(*own.logins, *logins_by_name(names), *(url for url in site_urls if url != without_credentials(url))),
        trusted_hosts=_distinct(*words("trusted-host"), *uv.get("allow-insecure-host", ()), *own.trusted_hosts),
        no_index=own.no_index or is_true(pip.get("no-index")) or is_true(uv.get("no-index")),
        pre=own.pre or is_true(pip.get("pre")) or uv.get("prerelease") == "allow",
        no_binary=_distinct(*words("no-binary"), *uv.get("no-binary", ()), *own.no_binary),
        only_binary=_distinct(*words("only-binary"), *uv.get("only-binary", ()), *own.only_binary),
    )


def _distinct(*items: str) -> tuple[str, ...]:
    first = {without_credentials(item).rstrip("/"): item for item in reversed(items)}
    return tuple(item for item in dict.fromkeys(items) if item in first.values())


def _may_exist(url: str) -> bool:
    """Say whether a find-links location can be kept. pip passes over a missing folder, where uv would stop."""
    return not url.startswith("file:") or os.access(unquote(urlsplit(url).path), os.F_OK)
