"""Reading and editing setup.py, without running it."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from stackmend.model.errors import InputError
from stackmend.model.spec import Ecosystem, Origin, Requirement, Spec
from stackmend.specs.editor import Editor, python_specifier
from stackmend.specs.pip.requirement import all_of, fault_in, named, split
from stackmend.specs.project import Project
from stackmend.specs.setup_cfg import read_setup_cfg
from stackmend.specs.setup_values import Computed, Literal, SetupValues
from stackmend.specs.source import Source, Span, Splice, load

_LIST_FILE = r"(?i)(?!.*(?:version|readme|licen[sc]e|cmake|descr|change|history|manifest))[^\n]{1,200}\.(?:txt|in|pip)"
_BUILD_TOOLS = ("setuptools", "distutils", "pkg_resources", "wheel", "pip")


def read_setup_py(source: Source) -> Spec:
    try:
        values = SetupValues(source)
        return _read(source, values.arguments or {}, _imports(values.tree, source.path.parent))
    except RecursionError:
        raise InputError("its values nest too deeply, or hold themselves", source.path) from None


def _read(source: Source, arguments: dict[str, Any], imports: tuple[str, ...]) -> Spec:
    name, python = (_text(arguments.get(key)) for key in ("name", "python_requires"))
    for_build = tuple(
        named(text, _origin(source, text))
        for text in _entries(arguments.get("setup_requires"))
        if isinstance(text, str) and not fault_in(text)
    )
    config = source.path.with_name("setup.cfg")
    if "install_requires" not in arguments and config.is_file():
        spec = read_setup_cfg(load(config))
        if spec.requirements or (spec.name and not name):
            files = (*spec.files, source.path)
            return replace(spec, build_imports=imports, build_requirements=for_build, files=files)
    project = Project(source, name)
    project.builder.python = python.replace(" ", "") or None
    _add_all(project, arguments.get("install_requires", arguments.get("**")), None)
    extras = arguments.get("extras_require") or {}
    if not isinstance(extras, dict):
        project.builder.report(
            "not-understood", "note", "its extras are computed, so they are left out.", _origin(source, extras)
        )
    for key, value in extras.items() if isinstance(extras, dict) else ():
        extra, _, marker = str(key).partition(":")  # {":python_version<'3'": [...]} is an old way to write a marker
        _add_all(project, value, project.group(extra, "extra") if extra else None, marker)
    if tests := arguments.get("tests_require"):
        _add_all(project, tests, project.group("tests", "group"))
    return project.spec("setup-py", build_imports=imports, build_requirements=for_build)


def _add_all(project: Project, value: Any, group: str | None, marker: str = "") -> None:
    source = project.source
    for entry in _entries(value):
        origin = _origin(source, entry)
        if isinstance(entry, str) and marker:
            parts = split(entry)
            project.add(str(parts._replace(marker=all_of(parts.marker, marker))), replace(origin, span=None), group)
        elif isinstance(entry, str):
            project.add(entry, origin, group)
        elif files := _files_named(entry.strings, source.path.parent):
            for file in files:
                project.add_file(file, origin, group)
        else:
            what = f"the requirements of `{group}`" if group else "its requirements"
            summary = f"only running setup.py would give {what} from this line, so they are left out."
            project.builder.report("not-understood", "note" if group else "warning", summary, origin)


def _entries(value: Any) -> Iterator[str | Computed]:
    """Flatten a list of requirements. As in setuptools, a string may hold several lines."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _entries(item)
    elif isinstance(value, Computed) or (isinstance(value, str) and re.fullmatch(r"[^#\n]*\w[^#\n]*", value)):
        yield value
    elif isinstance(value, str):
        lines = (re.split(r"(?:^|\s)#", line)[0].strip() for line in value.splitlines())
        yield from filter(None, lines)


def _files_named(strings: list[str], folder: Path) -> list[str]:
    """Return the requirements files that a computed value is read from. Earlier strings may be their folders."""
    found = []
    for at, name in enumerate(strings):
        if re.fullmatch(_LIST_FILE, name):
            name = name.lstrip("/")
            paths = ["/".join([*strings[start:at], name]) for start in range(max(at - 2, 0), at + 1)]
            paths += [f"{other}/{name}" for other in strings]
            found += [path for path in paths if "\0" not in path and os.path.isfile(folder / path.lstrip("/"))][:1]  # noqa: PTH113
    return list(dict.fromkeys(path.lstrip("/") for path in found))


def _imports(tree: ast.Module, folder: Path) -> tuple[str, ...]:
    """Return the modules that the file imports unconditionally, but for the standard library's and its own."""
    names = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    tops = dict.fromkeys(name.partition(".")[0] for name in names)
    own = {path.stem for base in (folder, folder / "src") for path in base.glob("*") if path.suffix in ("", ".py")}
    return tuple(name for name in tops if name not in (*sys.stdlib_module_names, *_BUILD_TOOLS, "imp", *own))


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str) else ""


def _origin(source: Source, value: Any) -> Origin:
    if isinstance(value, Literal):
        return source.origin(*_span(source, value.node))
    return source.origin_of_line(getattr(value, "line", None) or 1)


def _span(source: Source, node: ast.expr) -> Span:
    def offset(number: int | None, column: int | None) -> int:
        start = source.line_start(number or 1)
        line = source.text[start : source.line_span(start)[1]]
        return start + len(line.encode()[:column].decode(errors="ignore"))  # ast counts a column in bytes

    return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


class SetupPyEditor(Editor):
    """Edits the strings that stand in the file as they are."""

    def __init__(self, source: Source, spec: Spec) -> None:
        super().__init__(source, spec)
        values = SetupValues(source)
        self.arguments = values.arguments or {}
        lists = (node for node in ast.walk(values.tree) if isinstance(node, ast.List))
        self.in_lists = {_span(source, item) for node in lists for item in node.elts}
        self.written: dict[Span, str] = {}
        self.added: list[str] = []

    def replace(self, requirement: Requirement, text: str) -> bool:
        assert requirement.origin.span
        if not text and requirement.origin.span not in self.in_lists:
            return False
        return self.written.setdefault(requirement.origin.span, text) == text

    def append(self, ecosystem: Ecosystem, text: str) -> bool:
        if ecosystem == "conda" or not self._first_listed():
            return False
        self.added.append(text)
        return True

    def set_python(self, version: str) -> bool:
        if isinstance(old := self.arguments.get("python_requires"), Literal):
            self.written[_span(self.source, old.node)] = python_specifier(version)
        return isinstance(old, Literal)

    def finish(self) -> list[Splice]:
        if first := self._first_listed():  # new items go before it, where no comma or comment is in the way
            is_alone = not self.source.text[self.source.line_span(first[0])[0] : first[0]].strip()
            gap = f"\n{self.indent_at(first[0])}" if is_alone else " "
            self.splices.append(
                (first[0], first[0], "".join(f"{self._quoted(text, first)},{gap}" for text in self.added))
            )
        for span, text in self.written.items():
            if text:
                self.splices.append((*span, self._quoted(text, span)))
            else:
                self._remove(span)
        return self.splices

    def _remove(self, span: Span) -> None:
        start, end = self.source.line_span(span[0])[0], self.source.line_span(span[1])[1]
        rest = self.source.plain[start : span[0]] + self.source.plain[span[1] : end]
        if re.fullmatch(r"\s*,?\s*(#.*)?", rest) and not (self.added and span == self._first_listed()):
            self.comment_out(span)
        else:
            comma = re.compile(r"(\s*,\s*)?").match(self.source.plain, span[1])
            self.splices.append((span[0], comma.end() if comma else span[1], ""))

    def _first_listed(self) -> Span | None:
        entries = _entries(self.arguments.get("install_requires"))
        spans = [_span(self.source, entry.node) for entry in entries if isinstance(entry, Literal)]
        return spans[0] if spans and spans[0] in self.in_lists else None

    def _quoted(self, text: str, like: Span) -> str:
        return repr(text) if self.source.text[like[0]] == "'" or '"' in text else f'"{text}"'
