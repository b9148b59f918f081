"""Resolving and installing with uv, as a subprocess."""

import html
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w
from packaging.version import Version
from uv import find_uv_bin

from stackmend.backends.http import Http
from stackmend.backends.index_options import Indexes, is_archive, is_public
from stackmend.backends.site_config import site_files, uv_settings
from stackmend.backends.uv_errors import (
    ResolveFailed,
    download_progress,
    raise_if_blocked,
    refused_url,
    unfound_package,
    with_invalid_metadata,
    without_warnings,
)
from stackmend.model.edit import project_in
from stackmend.model.lock import Package
from stackmend.model.spec import IndexOptions
from stackmend.model.target import Target
from stackmend.system.process import ProcessResult, run
from stackmend.system.redact import without_credentials
from stackmend.system.sandbox import confine_uv_builds, refuse_uv_builds

if TYPE_CHECKING:
    from packaging import pylock

__all__ = ["ResolveFailed", "ResolveRequest", "Uv", "raise_if_blocked"]

_PROGRAM = find_uv_bin()  # before any thread starts: until Python 3.12, the first use of sysconfig is not thread-safe
_MANYLINUX_MINORS = (17, 28, *range(31, 41))  # the versions of glibc 2 that uv can resolve for
_STRATEGIES = {"best-match": "unsafe-best-match", "first-match": "unsafe-first-match", "first-index": "first-index"}
# Any other UV_* variable is read by `site_config`, or could change the result without showing in the lock.
_PASSED_ON = re.compile(
    r"UV_(HTTP_|INDEX_\w+_(USERNAME|PASSWORD)|CONCURRENT_|LINK_MODE|CREDENTIALS_DIR|\w+_ENDPOINT_URL|PREVIEW|NO_HF_"
    r"|KEYRING_PROVIDER|LOCK_TIMEOUT)"
)
# PyPI's own policy. Behind a proxy that drops the headers, uv would fetch everything again in every attempt.
PUBLIC_CACHING = {"api": "max-age=600", "files": "max-age=365000000, immutable"}
_ACTIVATION = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME")


@dataclass(frozen=True, kw_only=True, slots=True)
class ResolveRequest:
    """What uv is asked to resolve. The site's constraints, overrides and cut-off date are added to it."""

    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    build_constraints: Sequence[str] = ()
    overrides: Sequence[tuple[str, str]] = ()  # a package, and what replaces its requirement on one project
    global_overrides: Sequence[str] = ()  # each replaces every requirement on its project
    excludes: Sequence[str] = ()
    sources: Mapping[str, Sequence[str]] = field(default_factory=dict)  # a required package's only index, or files
    metadata: Sequence[Mapping[str, Any]] = ()  # in place of what uv would read from a package
    beyond_mending: Collection[tuple[str, str]] = ()  # releases with invalid metadata, which uv may pass over
    torch_build: str | None = None  # such as "cpu": torch and its companions come from PyTorch's index for it
    preferences: Sequence[tuple[str, str]] = ()  # names and versions to keep where they fit
    no_deps: bool = False
    may_build: bool = True  # a source package, to learn what it requires
    exclude_newer: date | str | None = None  # the last day, in UTC, whose uploads count; or a text that uv takes
    exempt: Sequence[str] = ()  # packages to which that date does not apply
    target: Target | None = None


class Uv:
    def __init__(
        self,
        options: IndexOptions,
        cache: Path,
        scratch: Path,
        *,
        offline: bool = False,
        sandbox: bool = True,
        http: Http | None = None,
    ) -> None:
        self._options = options
        self._indexes = Indexes(options)
        self._http = http or Http(options, offline=offline)
        self._scratch, self._sandbox = scratch, sandbox
        self._settings = {"UV_CACHE_DIR": str(cache / "uv"), "UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
        self._settings |= {"UV_NO_WRAP": "1", "UV_NO_CONFIG": "1"} | ({"UV_OFFLINE": "1"} if offline else {})

    def create_venv(self, python: Path, prefix: Path) -> ProcessResult:
        return self._run(["venv", "--quiet", "--allow-existing", "--no-project", "--python", python, prefix], 120)

    def lock(
        self, request: ResolveRequest, python: Path, variables: Mapping[str, str], timeout: float
    ) -> "tuple[pylock.Package, ...]":
        """Resolve the request, or raise `Blocked` or `ResolveFailed`. Files have URLs, and folders absolute paths."""
        tied = [text for text in request.global_overrides if project_in(text) in request.sources and "://" not in text]
        if not tied:
            return self._lock_in_order(request, python, variables, timeout)
        # An override unties a package from its index, so its file is chosen first, and then forced.
        sources = {name: request.sources[name] for name in map(project_in, tied)}
        alone = replace(request, requirements=tied, global_overrides=(), sources=sources, no_deps=True)
        chosen = {package.name: package for package in self._lock_in_order(alone, python, variables, timeout)}
        overrides = [text for text in request.global_overrides if text not in tied]
        for name, package in chosen.items():
            if file := package.wheels[0] if package.wheels else package.sdist:
                overrides.append(f"{name} @ {file.url}")
        found = self._lock_in_order(replace(request, global_overrides=overrides), python, variables, timeout)
        return tuple(chosen.get(package.name, package) for package in found)

    def install(
        self, lines: Iterable[str], python: Path, timeout: float, *flags: str, constraints: Sequence[str] = ()
    ) -> ProcessResult:
        """Install a build's requirements from the indexes."""
        folder = self._folder()
        words: list[str | Path] = ["install", "--python", python, *flags, "-r", _write(folder / "install.txt", lines)]
        words += _files_flag("--constraints", folder, constraints, "build-constraint")
        return self._pip(words, folder, timeout)

    def install_locked(
        self,
        lock_text: str,
        python: Path,
        timeout: float,
        progress: Callable[[int, int], None],
        replacing: Iterable[str] = (),
    ) -> ProcessResult:
        """Install exactly the files of a pylock, checking their hashes. `progress` gets the bytes done and in all.

        Only `replacing` is installed over what is there. uv refreshes what it reinstalls, which is a whole
        download where a mirror sends no ETag.
        """
        folder = self._folder()
        words: list[str | Path] = ["install", "--python", python, "--preview-features=pylock"]
        words += [f"--reinstall-package={name}" for name in replacing]
        words += ["-r", _write(folder / "pylock.toml", [lock_text])]
        return self._pip(words, folder, timeout, watch=lambda output: progress(*download_progress(output)))

    def downloaded(self, packages: Iterable[Package]) -> list[Package]:
        """Return the packages of which the cache seems to hold a wheel."""
        cache = Path(self._settings["UV_CACHE_DIR"])
        indexes = [*cache.glob("wheels-v*/pypi"), *cache.glob("wheels-v*/index/*")]

        def is_held(package: Package) -> bool:
            keys = (path.stem for index in indexes for path in (index / package.name).glob(f"{package.version}-*.http"))
            # A key is the end of the file's name; or the version and a digest, where that would be long.
            return any(key.count("-") == 1 or any(key in wheel.filename for wheel in package.wheels) for key in keys)

        return [package for package in packages if not package.direct and is_held(package)]

    def install_cached(self, lock_text: str, python: Path, timeout: float) -> ProcessResult:
        """Install the files of a pylock from the cache alone. Their hashes make it needless to ask if they changed."""
        folder = self._folder()
        words: list[str | Path] = ["pip", "install", "--python", python, "--preview-features=pylock", "--offline"]
        return self._run([*words, "-r", _write(folder / "pylock.toml", [lock_text])], timeout, folder=folder)

    def install_hashed(self, lines: Iterable[str], names: Sequence[str], python: Path, timeout: float) -> ProcessResult:
        """Install wheels that are pinned by hash, from whichever index has them."""
        folder = self._folder()
        pinned = [self._indexes.pinned(url) for name, url in self._options.sources if name in names]
        extras = [
            url for url in dict.fromkeys(pinned) if url and not is_archive(url) and url not in self._options.find_links
        ]
        extras += [*self._options.extra_index_urls, *self._options.supplemental_index_urls]
        options = replace(
            self._options, extra_index_urls=tuple(extras), supplemental_index_urls=(), strategy="best-match"
        )
        words: list[str | Path] = ["install", "--python", python, "--no-deps", "--require-hashes", "--reinstall"]
        words += ["--no-build", "--refresh", "-r", _write(folder / "install.txt", lines)]
        return self._pip(words, folder, timeout, options=options)

    def uninstall(self, names: Iterable[str], python: Path) -> ProcessResult:
        return self._run(["pip", "uninstall", "--python", python, "--", *names], 600)

    def forget(self, names: Sequence[str]) -> None:
        """Remove every version of these packages from uv's cache, unless another process is using it."""
        if names:
            self._run(["cache", "clean", "--", *names], 60, {**os.environ, "UV_LOCK_TIMEOUT": "1"})

    def _lock_in_order(
        self, request: ResolveRequest, python: Path, variables: Mapping[str, str], timeout: float
    ) -> "tuple[pylock.Package, ...]":
        options = self._options
        if options.supplemental_index_urls and options.strategy == "best-match" and len(self._indexes.primary) > 1:
            # uv cannot pool some indexes and fall back on others, so the primary ones first get a try of their own.
            try:
                return self._lock(request, replace(options, supplemental_index_urls=()), python, variables, timeout)
            except ResolveFailed as error:
                if not error.conflict:
                    raise
        return self._lock(request, options, python, variables, timeout)

    def _lock(
        self, request: ResolveRequest, options: IndexOptions, python: Path, variables: Mapping[str, str], timeout: float
    ) -> "tuple[pylock.Package, ...]":
        folder = self._folder()
        # uv prefers the versions that it finds in the file that it is about to write.
        preferred = [{"name": name, "version": version} for name, version in request.preferences]
        result = folder / "pylock.toml"
        _write(result, [tomli_w.dumps({"lock-version": "1.0", "created-by": "stackmend", "packages": preferred})])
        words: list[str | Path] = ["compile", _write(folder / "requirements.in", request.requirements)]
        logins: dict[str, str] = {}
        words += self._source_flags(request.sources, folder, logins)
        words += ["--python", python, "--output-file", result, "--no-header", *_platform_flags(request.target)]
        words += _files_flag("--constraints", folder, request.constraints, "constraint")
        words += _files_flag("--build-constraints", folder, request.build_constraints, "build-constraint")
        words += _files_flag("--overrides", folder, request.global_overrides, "override")
        words += _files_flag("--excludes", folder, request.excludes, "exclude")
        words += [f"--no-binary={name}" for name in options.no_binary]
        words += [f"--only-binary={name}" for name in options.only_binary]
        words += ["--no-deps"] if request.no_deps else []
        words += [f"--torch-backend={request.torch_build}"] if request.torch_build else []
        words += ["--prerelease=allow"] if options.pre else []
        words += _date_flags(request)
        settings = {
            "dependency-metadata": list(request.metadata),
            "override-dependencies": [
                {"package": {"name": name}, "dependencies": [text for own, text in request.overrides if own == name]}
                for name in dict(request.overrides)
            ],
        }

        # uv passes over a release with a pre-PEP 440 specifier, with only a warning, and can go back for minutes.
        def invalid_in(output: str) -> list[tuple[str, str]]:
            return [release for release in with_invalid_metadata(output) if release not in request.beyond_mending]

        variables = {**variables, **logins, "RUST_LOG": "uv_resolver=warn"}
        ran = self._pip(words, folder, timeout, variables, settings, options, invalid_in, request.may_build)
        if invalid := invalid_in(ran.output):
            raise ResolveFailed(ran.output, invalid=invalid)
        ran = replace(ran, output=without_warnings(ran.output))
        raise_if_blocked(ran)
        if not ran.ok:
            raise ResolveFailed(ran.output, timed_out=ran.timed_out)
        from stackmend.backends.uv_result import read_result  # noqa: PLC0415 (uv starts sooner without it)

        return read_result(result)

    def _source_flags(self, sources: Mapping[str, Sequence[str]], folder: Path, logins: dict[str, str]) -> list[str]:
        """Pin packages to indexes, which uv takes only from a project. A list of files becomes an index of its own."""
        pins = {}
        for name, places in sources.items():
            if is_archive(places[0]):
                links = (f'<a href="{html.escape(without_credentials(url))}">file</a>' for url in places)
                _write(folder / "files" / name / "index.html", links)
                pins[name] = (folder / "files").as_uri()
            elif url := self._indexes.pinned(places[0]):
                pins[name] = url
        if not pins:  # pip takes no notice of the sources that a local project declares
            return [] if self._options.strategy == "first-index" else ["--no-sources"]
        tables = {
            url: self._index_table(f"pinned{number}", url, logins) for number, url in enumerate(set(pins.values()))
        }
        project = {"name": "your-spec", "version": "0", "dependencies": list(pins)}
        settings = {
            "sources": {name: {"index": tables[url]["name"]} for name, url in pins.items()},
            "index": [table | {"explicit": True} for table in tables.values()],
        }
        text = tomli_w.dumps({"project": project, "tool": {"uv": settings | {"workspace": {"members": []}}}})
        return [str(_write(folder / "project/pyproject.toml", [text]))]

    def _index_table(self, name: str, url: str, logins: dict[str, str]) -> dict[str, Any]:
        """Describe an index to uv. Its login goes in `logins`, as variables: files and command lines can be read."""
        table: dict[str, Any] = {"name": f"stackmend-{name}", "url": without_credentials(url)}
        if login := self._http.credentials.known(url):
            prefix = f"UV_INDEX_STACKMEND_{name.upper()}"
            logins[f"{prefix}_USERNAME"], logins[f"{prefix}_PASSWORD"] = login
        if is_public(url):
            table["cache-control"] = PUBLIC_CACHING
        if url in self._indexes.pinned_links:
            table["format"] = "flat"
        if ignored := [status for status in (401, 403) if self._indexes.ignores(url, status)]:
            table["ignore-error-codes"] = ignored
        return table

    def _index_settings(self, options: IndexOptions, logins: dict[str, str]) -> dict[str, Any]:
        indexes = Indexes(options)
        urls = [*indexes.primary, *(() if options.no_index else options.supplemental_index_urls)]
        tables = [self._index_table(f"index{number}", url, logins) for number, url in enumerate(urls)]
        if not tables and self._http.credentials.addresses:  # with no-index, uv would drop the logins below
            tables = [{"url": self._folder().as_uri()}]
        if tables:
            tables[-1]["default"] = True
        # uv sends an index's credentials to its whole server, which is how a link or a lock's file gets them.
        others = [url for url in (*self._http.credentials.addresses, *indexes.find_links) if url not in urls]
        tables += [
            self._index_table(f"login{number}", url, logins) | {"explicit": True, "format": "simple"}
            for number, url in enumerate(dict.fromkeys(others))
            if self._http.credentials.known(url)
        ]
        strategy = options.strategy
        if len(urls) < 2:  # all are then the same, but only this one reports a 401 or 403
            strategy = "first-index"
        elif options.supplemental_index_urls and strategy == "best-match":
            strategy = "first-match"
        return {
            "index": tables,
            "index-strategy": _STRATEGIES[strategy],
            "find-links": [
                without_credentials(url if "://" in url else Path(url).as_uri()) for url in indexes.find_links
            ],
            "allow-insecure-host": list(options.trusted_hosts),
            "no-index": not tables,
        }

    def _pip(
        self,
        words: Sequence[str | Path],
        folder: Path,
        timeout: float,
        variables: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
        options: IndexOptions | None = None,
        watch: Callable[[str], object] | None = None,
        may_build: bool = True,
    ) -> ProcessResult:
        """Run a `uv pip` command that uses the network."""
        is_hurried = (variables or {}).get("UV_HTTP_RETRIES") == "0"
        for tries_left in (2, 1, 0):
            logins: dict[str, str] = {}
            document = self._index_settings(options or self._options, logins) | dict(settings or {})
            config = _write(folder / "uv.toml", [tomli_w.dumps(document)])
            environ = {**(variables or os.environ), **self._http.settings, **logins}
            environ |= {"UV_HTTP_RETRIES": "0"} if is_hurried else {}
            ran = self._run(["pip", *words, "--config-file", config], timeout, environ, folder, watch, may_build)
            timeout -= ran.seconds
            if ran.ok or is_hurried or not tries_left or not self._has_cleared_the_way(ran):
                break
        return replace(ran, output=self._http.shown(ran.output))

    def _has_cleared_the_way(self, ran: ProcessResult) -> bool:
        """Do what uv does not: wait as Retry-After asks, or look in the keyring for a user name."""
        if url := refused_url(ran):
            return self._http.answers(url)
        indexes = [url for url in (*self._indexes.primary, *self._options.supplemental_index_urls) if url[:4] == "http"]
        if len(indexes) > 1 and (name := unfound_package(ran)):  # among several, uv passes over one that wants a login
            before = list(map(self._http.credentials.known, indexes))
            for index in indexes:
                self._http.answers(f"{index.rstrip('/')}/{name}/")
            return before != list(map(self._http.credentials.known, indexes))
        return False

    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch, prefix="uv-"))

    def _run(
        self,
        words: Sequence[str | Path],
        timeout: float,
        variables: Mapping[str, str] | None = None,
        folder: Path | None = None,
        watch: Callable[[str], object] | None = None,
        may_build: bool = True,
    ) -> ProcessResult:
        environ = {
            name: value
            for name, value in (variables or os.environ).items()
            if name not in _ACTIVATION and (not name.startswith("UV_") or _PASSED_ON.match(name))
        }
        environ |= self._settings
        if not may_build:
            environ |= refuse_uv_builds(self._scratch)
        elif self._sandbox:
            environ |= confine_uv_builds(self._scratch)
        if environ.get("UV_LINK_MODE") == "symlink":  # an environment must outlive the cache
            del environ["UV_LINK_MODE"]
        return run([_PROGRAM, *words], timeout=timeout, env=environ, cwd=folder or self._scratch, watch=watch)


def _write(path: Path, lines: Iterable[str]) -> Path:
    # Requirements go in files, where no name can be taken for an option or seen in `ps`.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def _files_flag(flag: str, folder: Path, lines: Sequence[str], kind: str) -> list[str]:
    """Pass our own lines, and the site's of the same kind, to one of uv's options."""
    configured = uv_settings().get(f"{kind}-dependencies", ())
    lines, site = [*lines, *(line for line in configured if isinstance(line, str))], site_files(kind)
    # uv splits the values of these options at spaces, so each is named relative to `folder` or by its URL.
    own = [_write(folder / f"{flag.lstrip('-')}.txt", lines).name] if lines else []
    return [f"{flag}={place}" for place in (*own, *(url if "://" in url else Path(url).as_uri() for url in site))]


def _date_flags(request: ResolveRequest) -> list[str]:
    cutoff = request.exclude_newer
    if isinstance(cutoff, date):  # a bare date would be read in the local time zone
        cutoff = f"{cutoff.isoformat()}T23:59:59Z"
    site = uv_settings()
    if not (cutoff := cutoff or site.get("exclude-newer")):
        return []
    by_package = site.get("exclude-newer-package", {}) | dict.fromkeys(request.exempt, False)
    flags = [f"--exclude-newer-package={name}={value or 'false'}" for name, value in by_package.items()]
    return [f"--exclude-newer={cutoff}", *flags]


def _platform_flags(target: Target | None) -> list[str]:
    """Ask for the target's wheels, unless this machine's suit it too."""
    if not target:
        return []
    if target.system != sys.platform:
        system = {"darwin": "apple-darwin", "windows": "pc-windows-msvc"}.get(target.system)
        if system:
            return [f"--python-platform={target.machine.replace('arm64', 'aarch64')}-{system}"]
    own_glibc = platform.libc_ver()[1] or "0"
    is_older = target.glibc and Version(target.glibc) < Version(own_glibc)
    if (target.system, target.machine) == (sys.platform, platform.machine()) and not is_older:
        return []
    minor = Version(target.glibc or "2.28").minor
    known = max((known for known in _MANYLINUX_MINORS if known <= minor), default=17)
    return [f"--python-platform={target.machine}-manylinux_2_{known}"]
