"""Putting together what a repository's specs, notes and code say."""

import gc
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from stackmend.knowledge.names import is_heavy_import, is_well_known, providers_of, stem_of
from stackmend.model.errors import InputError
from stackmend.model.project import Code, Preference, Project
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.model.target import Target
from stackmend.project import git
from stackmend.project.candidates import (
    Candidates,
    Choice,
    chosen_from,
    distinct,
    is_last_resort,
    joined,
    project_name,
    spec_files,
)
from stackmend.project.code import code_from, entries_of_test, passed_over, runs_tests
from stackmend.project.entries import choose_entries, files_of_module, named_by
from stackmend.project.files import CODE, Tree, absolute, note, walk
from stackmend.project.graph import Graph
from stackmend.project.notes import Notes, read_notes
from stackmend.project.packages import PROJECT_FILES, Described, describe
from stackmend.specs.source import load

_MARKS_A_ROOT = (".git", "requirements.txt", "environment.yml", *PROJECT_FILES)
_TOOLS = {
    "pip",
    "setuptools",
    "wheel",
    "uv",
    "virtualenv",
    "poetry",
    "pipenv",
    "pre-commit",
    "build",
    "twine",
    "pytest",
}


def read_repository(
    path: Path,
    target: Target,
    *,
    entries: Sequence[Path | str],
    test: str | None,
    extras: Sequence[str],
    groups: Sequence[str],
) -> Project:
    """Read a folder, or a script or notebook and the project around it."""
    choice = Choice(extras=extras, groups=groups, tests=runs_tests(test))
    with _without_collection():
        return _Reader(absolute(path), target, choice, is_script=path.is_file()).read(entries, test)


class _Reader:
    def __init__(self, path: Path, target: Target, choice: Choice, *, is_script: bool) -> None:
        self.script = path if is_script else None
        self.root = _root_of(path) if is_script else path
        self.target, self.choice = target, choice
        self.findings = git.absent_submodules(self.root)
        self.tree = walk(self.root, nearby=is_script)
        # A script that lists its own dependencies (PEP 723) takes nothing from the folder around it.
        is_inline = path.suffix == ".py" and is_script and bool(re.search(r"(?m)^# /// script *$", load(path).text))
        self.notes = Notes(self.root, spec_files=[path]) if is_inline else read_notes(self.root)
        self.described = [] if is_inline else self._describe()
        self.projects = [spec for described in self.described for spec in described.specs]
        paths = [] if is_inline else spec_files(self.root)
        self.candidates = Candidates(self.root, target, paths, self.projects, self.notes.spec_files)

    def _describe(self) -> list[Described]:
        """Read the project files at the top, and those of each folder below that the notes install."""
        found = [describe(self.root, self.tree)]
        for folder in dict.fromkeys(self.notes.packages):
            inside = folder.relative_to(self.root)
            if folder == self.root or not folder.is_dir():
                continue
            if not self.target.gpus and _is_cuda_only(self.tree, inside):
                summary = f"The package in {inside} is left out: it compiles CUDA, and the target has no GPU."
                self.findings.append(note("package-left-out", summary))
                continue
            try:
                found.append(describe(folder, self.tree))
            except InputError as error:
                self.findings.append(note("unreadable-spec", f"{error}. It was passed over.", severity="warning"))
        return found

    def read(self, entries: Sequence[Path | str], test: str | None) -> Project:
        whole = self.candidates.specs
        selected = chosen_from([*whole, *self.projects] or [self._empty_spec()], self.choice)
        specs, projects = selected[: len(whole)], selected[len(whole) :]
        required = {project_name(item) for spec in (*specs[:1], *projects) for item in spec.requirements}
        extras = {project_name(item) for spec in self.projects for item in spec.requirements} - required
        graph = Graph(self.tree, required | extras | self.notes.installs.keys(), self.target.system)
        code = self._read_code(graph, entries, test, required, extras)
        self._read_notebooks(graph, code)
        own_names = self._own_names(code)
        if all(map(is_last_resort, specs)):
            specs = self._with_notes(specs, code, own_names)
        if self.choice.tests:
            projects += self.candidates.for_tests()
        packages = [described.package for described in self.described if described.package]
        specs = distinct(joined(spec, projects, packages, own_names) for spec in specs)
        self.candidates.say_which(specs)
        python, python_origin = self._python(graph, code, specs[0])
        return Project(
            root=self.root,
            specs=tuple(specs),
            code=code,
            packages=tuple(packages),
            own_names=own_names,
            day=git.day_of_code(self.tree, code.files if self.script else ()),
            python=python,
            python_origin=python_origin,
            preferences=self._preferences(code, specs[0], own_names),
            findings=(*self.findings, *self.candidates.findings, *passed_over(graph, code)),
        )

    def _read_code(
        self, graph: Graph, named: Sequence[Path | str], test: str | None, required: set[str], extras: set[str]
    ) -> Code:
        files = [file for file in self.tree.files if file.endswith(CODE)]
        if not files and not self.script and not (self.projects or self.candidates.specs):
            usual = "requirements.txt, environment.yml, pyproject.toml or Dockerfile"
            raise InputError(f"this folder holds no Python code and no spec, such as a {usual}", self.root)
        if not self.script:
            for file in files:
                graph.source(file)
        graph.modules.put_on_path(Path(folder).parent.name for folder in self._libraries())
        tested = entries_of_test(graph, test, files) if test else []
        chosen = [file for entry in filter(None, (self.script, *named)) for file in self._entry(graph, entry, files)]
        if chosen:
            return code_from(graph, None if self.script else files, [*chosen, *tested], strict=True)
        scripts = [files_of_module(graph, module)[-1:] for found in self.described for module in found.scripts]
        chosen = choose_entries(
            graph,
            files,
            certain=[*tested, *(file for found in scripts for file in found)],
            documented=named_by(graph, self.notes.runs),
            libraries=self._libraries(),
            declared=required or self.notes.installs.keys(),
            extras=extras,
        )
        return code_from(graph, files, chosen, strict=False)

    def _libraries(self) -> list[str]:
        return [folder for described in self.described for folder in described.libraries]

    def _entry(self, graph: Graph, entry: Path | str, files: list[str]) -> list[str]:
        """Find the file, or the folder's files, that the user named from the root or from the working folder."""
        paths = (absolute(self.root / entry), absolute(Path(entry)))
        path = next((path for path in paths if path.is_relative_to(self.root) and os.path.exists(path)), None)  # noqa: PTH110
        if not path:
            raise InputError(f"there is no such entry point in {self.root}", entry)
        if path.is_dir():
            found = [file for file in files if (self.root / file).is_relative_to(path)]
            if not found:
                raise InputError("this folder holds no Python code", entry)
            return found
        file = path.relative_to(self.root).as_posix()
        if problem := graph.source(file).problem:
            raise InputError("this is Python 2 code" if graph.source(file).python_2 else problem, entry)
        return [file]

    def _read_notebooks(self, graph: Graph, code: Code) -> None:
        """Take the install lines of notebooks: only as names where there is other code, whose needs come first."""
        has_scripts = any(file.endswith(".py") for file in code.entries)
        for file in sorted(code.files, key=lambda file: file not in code.entries):
            if not file.endswith(".ipynb"):
                continue
            source, path = graph.source(file), self.root / file
            if file in code.entries and not has_scripts:
                self.notes.read_commands(path, source.commands)
                self.notes.pythons += [(source.python, Origin(path, 1))] if source.python else []
            else:
                beside = Notes(self.root)
                beside.read_commands(path, source.commands)
                for name, found in beside.installs.items():
                    self.notes.mentions.setdefault(
                        name, found if file in code.entries else replace(found, specifier="")
                    )

    def _own_names(self, code: Code) -> frozenset[str]:
        imported = {use.module.partition(".")[0] for use in code.uses}
        extensions = {name for found in self.described for name in found.quoted & imported if not providers_of(name)}
        names = {described.name for described in self.described if described.package} | extensions
        # `pip install NAME` in the README of NAME is for those who have no clone.
        names |= {name for name in map(canonicalize_name, code.local_modules) if name in self.notes.installs}
        return frozenset(canonicalize_name(name) for name in names if name)

    def _empty_spec(self) -> Spec:
        return Spec(path=self.root / "requirements.txt", format="requirements")

    def _with_notes(self, specs: list[Spec], code: Code, own_names: frozenset[str]) -> list[Spec]:
        """Put first a spec of what the notes install. Their versions stay preferences, which can yield."""
        imported = _packages_used(code, ("needed", "lazy"))
        unneeded = _packages_used(code, ("side", "optional")) - imported
        requirements = tuple(
            Requirement(name=name, text=name, origin=found.origin)
            for name, found in self.notes.installs.items()
            if name not in own_names and name not in _TOOLS and not found.url
            if name in imported or (is_well_known(name) and not _is_heavy(name) and name not in unneeded)
            if not _is_heavy(name) or name in _packages_used(code, ("needed",))
        )
        if not requirements and specs:
            return specs
        files = tuple(dict.fromkeys(item.origin.path for item in requirements))
        if files:
            summary = f"No file lists the requirements, so they are taken from {files[0].relative_to(self.root)}."
            self.findings.append(note("spec-from-notes", summary))
        return [replace(self._empty_spec(), requirements=requirements, files=files), *specs]

    def _preferences(self, code: Code, spec: Spec, own_names: frozenset[str]) -> tuple[Preference, ...]:
        """Keep what commands install, and of what is only mentioned, what the code or the spec uses."""
        used = _packages_used(code, ("needed", "lazy")) | set(map(project_name, spec.requirements))
        beside = _packages_used(code, ("side",))
        unknown = {stem_of(name) for name in used if not is_well_known(name)}
        kept = {
            name: found if name in used else replace(found, specifier="")
            for name, found in self.notes.mentions.items()
            if name in used or name in beside or stem_of(name) in unknown
        }
        kept |= {name: found for name, found in self.notes.installs.items() if found.specifier or name not in kept}
        return tuple(found for name, found in kept.items() if name not in own_names and name not in _TOOLS)

    def _python(self, graph: Graph, code: Code, spec: Spec) -> tuple[str | None, Origin | None]:
        for file in graph.reach(code.entries):
            if graph.source(file).before_async:
                return "3.6", Origin(self.root / file, 1, "`async` is used as a name")
        possible = [(python, origin) for python, origin in self.notes.pythons if _agrees(python, spec.python)]
        # One version says more than a least one, and any Python 3 more than 2.7.
        return min(possible, key=lambda pair: (pair[0].lstrip(">=")[0] == "2", pair[0][0] == ">"), default=(None, None))


def _packages_used(code: Code, needs: tuple[str, ...]) -> set[str]:
    names = {".".join(use.name.split(".")[:3]) for use in code.uses if use.need in needs}
    own = {canonicalize_name(name.partition(".")[0]) for name in names}
    return own | {package for name in names for package in providers_of(name)}


def _is_heavy(package: str) -> bool:
    return is_heavy_import(package.replace("-", "_"))


def _agrees(python: str, required: str | None) -> bool:
    if not required or python[0] == ">":
        return True
    if required[0].isdigit():
        return required.split(".")[:2] == python.split(".")
    try:
        return any(f"{python}.{patch}" in SpecifierSet(required) for patch in (0, 99))
    except InvalidSpecifier:
        return True


def _is_cuda_only(tree: Tree, folder: Path) -> bool:
    if not any(file.endswith(".cu") and Path(file).is_relative_to(folder) for file in tree.files):
        return False
    setup = tree.root / folder / "setup.py"
    return not setup.is_file() or not re.search(rb"CppExtension\b(?!,| *\n.*import)|is_available", setup.read_bytes())


def _root_of(script: Path) -> Path:
    """Find the project that a script belongs to: the nearest folder with a spec, within its repository."""
    folders = [folder for folder in script.parents[:4] if folder not in (Path.home(), Path(folder.anchor))]
    within = [folder for folder in folders if folder.is_relative_to(Path.cwd()) or _in_repository(folder)]
    return next((folder for folder in within if any((folder / name).exists() for name in _MARKS_A_ROOT)), script.parent)


def _in_repository(folder: Path) -> bool:
    return any((above / ".git").exists() for above in (folder, *folder.parents))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Syntax trees hold no cycles, and looking for some would double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
