"""Reading uv.lock, poetry.lock and pdm.lock. A lock is its tool's to write, so there is no editor."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from stackmend.model.errors import InputError
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.specs.builder import Unreadable
from stackmend.specs.pip.requirement import ALWAYS, NEVER, Parts, split, usable_hashes
from stackmend.specs.poetry import python_specifier_of
from stackmend.specs.project import Project
from stackmend.specs.source import Source, load
from stackmend.specs.toml.document import Document, Key
from stackmend.specs.toml.entries import declared, location, with_subdirectory
from stackmend.specs.toml.graph import Edge, Locked, add_reachable
from stackmend.specs.toml.pyproject import read_pyproject

_HEADING = r"(?m)^[ \t]*\[\[package\]\]\s*"
_EXTRA_TEST = r"""\bextra ([=!])= ["']([^"']*)["']"""


class _Lock:
    """What the three formats share: an array of packages, each with a name, a version and a source."""

    def __init__(self, source: Source) -> None:
        self.source, self.document, self.project = source, Document(source), Project(source)
        self.builder = self.project.builder
        self.keys = self.document.keys_in("package")
        self._starts = [heading.end() for heading in re.finditer(_HEADING, source.plain)]

    def name(self, key: Key) -> str:
        return canonicalize_name(self.document.text(*key, "name"))

    def origin(self, key: Key) -> Origin:
        at = int(key[1])
        return self.source.origin(self._starts[at] if at < len(self._starts) else 0)

    def pin(self, key: Key, url: str, hashes: list[str], *, index: str = "", editable: bool = False) -> Requirement:
        version = self.document.text(*key, "version")
        parts = Parts(self.name(key), specifier=f"=={version}" if version else "", url=url)
        try:
            requirement = declared(parts, self.origin(key), self.source.path.parent, editable=editable)
        except Unreadable as problem:
            raise InputError(str(problem), self.source.path, self.origin(key).line) from None
        return replace(requirement, version=version or None, hashes=usable_hashes(hashes), index=index or None)

    def hashes(self, files: list[Key]) -> list[str]:
        return [self.document.text(*file, "hash") for file in files]

    def require_version(self, key: Key, known: tuple[str, ...]) -> None:
        version = str(self.document.get(key) or known[0])
        if version.partition(".")[0] not in known:
            cause = f"its format is version {version}, which this stackmend does not read"
            raise InputError(cause, self.source.path, self.document.origin(key).line)

    def pyproject(self) -> Spec | None:
        """Read the pyproject.toml beside the lock, and take its name and settings."""
        path = self.source.path.with_name("pyproject.toml")
        if not path.is_file():
            return None
        spec = read_pyproject(load(path))
        self.builder.absorb(replace(spec, requirements=(), constraints=(), findings=()))
        self.project.name = spec.name
        return spec


def read_uv_lock(source: Source) -> Spec:
    return _UvLock(source).read()


class _UvLock(_Lock):
    def read(self) -> Spec:
        self.require_version(("version",), ("1",))
        self.pyproject()
        self.builder.exclude_newer = None  # the pins have settled that
        self.builder.python = self.document.text("requires-python").replace(" ", "") or None
        self.named: dict[str, list[Key]] = defaultdict(list)
        for key in self.keys:
            self.named[self.name(key)].append(key)
        own = [key for key in self.keys if "." in self.document.table(*key, "source").values()]
        self.packages = {key: Locked(self._requirement(key)) for key in self.keys if key not in own}
        self.packages |= {key: Locked(self.pin(key, "", [])) for key in own}
        for key, package in self.packages.items():
            package.edges[""] = self._edges(*key, "dependencies")
            for extra in self.document.table(*key, "optional-dependencies"):
                package.edges[extra] = self._edges(*key, "optional-dependencies", extra)
        for group, roots in self._roots(own):
            add_reachable(self.project, roots, group, partial(_resolve_conflicts, group=group))
        # A virtual package only lists dependencies.
        virtual = {self.name(key) for key in self.keys if self.document.text(*key, "source", "virtual")}
        self.builder.requirements = [item for item in self.builder.requirements if item.name not in virtual]
        return self.project.spec("uv-lock")

    def _roots(self, own: list[Key]) -> Iterator[tuple[str | None, list[Edge]]]:
        if not own:  # a workspace with no project at its top, or a script
            members = (key for name in self.document.texts("manifest", "members") for key in self.named[name])
            yield None, [*(Edge(self.packages[key]) for key in members), *self._edges("manifest", "requirements")]
            groups: Key = ("manifest", "dependency-groups")
        else:
            self.project.name, groups = self.name(own[0]), (*own[0], "dev-dependencies")
            for extra, edges in self.packages[own[0]].edges.items():
                yield self.project.group(extra, "extra") if extra else None, edges
        for name in self.document.table(*groups):
            yield self.project.group(name, "group"), self._edges(*groups, name)

    def _edges(self, *array: str | int) -> list[Edge]:
        """Read a list of dependencies. One names its version and source where the lock has several."""
        edges = []
        for item in self.document.keys_in(*array):
            given = self.document.table(*item)
            extras = (*self.document.texts(*item, "extra"), *self.document.texts(*item, "extras"))
            for key in self.named[self.name(item)]:
                package = self.document.table(*key)
                if all(given[field] == package.get(field) for field in ("version", "source") if field in given):
                    edges.append(Edge(self.packages[key], self.document.text(*item, "marker"), extras))
        return edges

    def _requirement(self, key: Key) -> Requirement:
        text = partial(self.document.text, *key, "source")
        hashes = self.hashes([*self.document.keys_in(*key, "wheels"), (*key, "sdist")])
        if registry := text("registry"):
            index = registry if "://" in registry else (self.source.path.parent / registry).resolve().as_uri()
            return self.pin(key, "", hashes, index=index)
        if text("git"):  # https://host/repository?subdirectory=x&rev=main#commit
            url = urlsplit(text("git"))
            repository = f"git+{url._replace(query='', fragment='').geturl()}@{url.fragment}"
            return self.pin(key, with_subdirectory(repository, parse_qs(url.query).get("subdirectory", [""])[0]), [])
        place = text("url") or text("path") or text("directory") or text("editable")
        return self.pin(key, with_subdirectory(place, text("subdirectory")), hashes, editable=bool(text("editable")))


def _resolve_conflicts(marker: str, group: str | None) -> str:
    """Evaluate the tests such as `extra == 'extra-3-app-cpu'` by which uv keeps conflicting extras apart."""

    def outcome(test: re.Match[str]) -> str:
        is_chosen = bool(group) and test[2].endswith(f"-{group}".removesuffix(" (group)"))
        return ALWAYS if is_chosen == (test[1] == "=") else NEVER

    return re.sub(_EXTRA_TEST, outcome, marker)


def read_poetry_lock(source: Source) -> Spec:
    return _PoetryLock(source).read("poetry-lock")


def read_pdm_lock(source: Source) -> Spec:
    return _PdmLock(source).read("pdm-lock")


class _NamedLock(_Lock):
    """A lock whose packages refer to each other by name, and whose roots are in the pyproject.toml beside it."""

    def requirement(self, key: Key) -> Requirement:
        raise NotImplementedError

    def dependencies(self, key: Key) -> Iterator[tuple[str, Parts]]:
        """Yield each dependency of a package, after the extra that brings it."""
        raise NotImplementedError

    def read(self, format: str) -> Spec:
        pyproject = self.pyproject()
        self.builder.python = pyproject.python if pyproject else self.builder.python
        self.named: dict[str, list[Locked]] = defaultdict(list)
        packages = {key: self._package(key) for key in self.keys}
        for key, package in packages.items():
            for extra, parts in self.dependencies(key):
                package.edges[extra] += self._edges(parts)
        if pyproject:
            self._add_required(pyproject)
        else:
            self._add_unrequired(packages)
        return self.project.spec(format)

    def _package(self, key: Key) -> Locked:
        """Return a package's node. Versions from one source that no marker tells apart share it, as alternatives."""
        new = self.requirement(key)
        for package in self.named[new.name]:
            old = package.requirement
            if old.text == new.text:  # PDM lists a package again for its extras
                return package
            if old.index == new.index and not any(
                split(item.text).marker or split(item.text).url for item in (old, new)
            ):
                any_of = (*(old.any_of or [f"=={old.version}"]), f"=={new.version}")
                package.requirement = replace(
                    old, text=old.name, version=None, any_of=any_of, hashes=old.hashes + new.hashes
                )
                return package
        self.named[new.name].append(Locked(new))
        return self.named[new.name][-1]

    def _edges(self, parts: Parts, index: str | None = None) -> list[Edge]:
        packages = self.named.get(canonicalize_name(parts.name), [])
        from_index = [package for package in packages if package.requirement.index == index]
        marker = re.sub(_EXTRA_TEST, ALWAYS, parts.marker)  # the edge is followed only for that extra
        extras = tuple(map(canonicalize_name, parts.extra_names))
        return [Edge(package, marker, extras) for package in from_index or packages]

    def _add_required(self, pyproject: Spec) -> None:
        roots: dict[str | None, list[Edge]] = defaultdict(list)
        for item in pyproject.requirements:
            if not (edges := self._edges(split(item.text), item.index)):
                summary = f"{item.name or item.text} is not in {self.source.path.name}, which is out of date."
                self.builder.report("stale-lock", "warning", summary, item.origin, "Lock the project again.")
                self.builder.add(item, item.group)
            roots[item.group] += edges
        for group in pyproject.groups:
            self.project.group(group.name, group.kind)
            for other in group.includes:
                self.project.include(group.label, other)
        for label, edges in roots.items():
            add_reachable(self.project, edges, label)

    def _add_unrequired(self, packages: dict[Key, Locked]) -> None:
        """Take as the roots those packages that no other requires, in the groups that the lock gives them."""
        roots: dict[str | None, list[Edge]] = defaultdict(list)
        for key, package in packages.items():
            names = self.document.texts(*key, "groups") or self.document.texts(*key, "category") or ["main"]
            if self.document.get((*key, "optional")):
                labels: list[str | None] = [self.project.group("optional", "extra")]
            elif {"main", "default"} & {*names}:
                labels = [None]
            else:
                labels = [self.project.group(name, "group") for name in names]
            for label in labels:
                roots[label].append(Edge(package))
        for label, edges in roots.items():
            members = {edge.package for edge in edges}
            required = {edge.package for package in members for edge in package.edges[""]}
            add_reachable(self.project, [edge for edge in edges if edge.package not in required] or edges, label)


class _PoetryLock(_NamedLock):
    def read(self, format: str) -> Spec:
        self.require_version(("metadata", "lock-version"), ("1", "2"))
        try:
            self.builder.python = python_specifier_of(self.document.text("metadata", "python-versions")) or None
        except Unreadable as problem:
            self.builder.report_unreadable(problem, self.document.origin(("metadata", "python-versions")))
        return super().read(format)

    def requirement(self, key: Key) -> Requirement:
        text = partial(self.document.text, *key, "source")
        files = self.document.keys_in(*key, "files")
        hashes = self.hashes(files or self.document.keys_in("metadata", "files", self.document.text(*key, "name")))
        url = "" if text("type") == "legacy" else text("url")
        if text("type") == "git":
            url = f"git+{url}@{text('resolved_reference') or text('reference')}"
        index = "" if url else text("url")
        editable = bool(self.document.get((*key, "develop")))
        pin = self.pin(key, with_subdirectory(url, text("subdirectory")), hashes, index=index, editable=editable)
        markers = self.document.get((*key, "markers")) or ""  # a table where they differ between groups
        if isinstance(markers, dict):
            markers = [markers.get(group, "") for group in self.document.texts(*key, "groups")]
            markers = " or ".join(map(str, markers)) if all(markers) else ""
        return _marked(pin, re.sub(_EXTRA_TEST, ALWAYS, str(markers)))

    def dependencies(self, key: Key) -> Iterator[tuple[str, Parts]]:
        extras_of = defaultdict(list)
        for extra in self.document.table(*key, "extras"):
            for text in self.document.texts(*key, "extras", extra):
                extras_of[canonicalize_name(split(text).name)].append(canonicalize_name(extra))
        for name, value in self.document.table(*key, "dependencies").items():
            entry = (*key, "dependencies", name)
            for place in self.document.keys_in(*entry) if isinstance(value, list) else [entry]:
                wanted = f"[{','.join(self.document.texts(*place, 'extras'))}]"
                parts = Parts(name, wanted, marker=self.document.text(*place, "markers"))
                for extra in extras_of[canonicalize_name(name)] if self.document.get((*place, "optional")) else [""]:
                    yield extra, parts


class _PdmLock(_NamedLock):
    def read(self, format: str) -> Spec:
        self.require_version(("metadata", "lock_version"), ("4", "3", "2"))
        self.builder.python = self.document.text("metadata", "targets", 0, "requires_python") or None
        return super().read(format)

    def requirement(self, key: Key) -> Requirement:
        url = location(self.document, key).replace("file:///${PROJECT_ROOT}", ".")
        hashes = self.hashes(self.document.keys_in(*key, "files"))
        pin = self.pin(key, url, hashes, editable=bool(self.document.get((*key, "editable"))))
        return _marked(pin, self.document.text(*key, "marker"))

    def dependencies(self, key: Key) -> Iterator[tuple[str, Parts]]:
        for extra in self.document.texts(*key, "extras") or [""]:
            for text in self.document.texts(*key, "dependencies"):
                yield canonicalize_name(extra), split(text)


def _marked(requirement: Requirement, marker: str) -> Requirement:
    return replace(requirement, text=str(split(requirement.text)._replace(marker=marker)))
