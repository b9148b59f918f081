"""Reading and editing setup.cfg. `configparser` keeps no positions, so its few rules are followed here."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stackmend.model.spec import Ecosystem, Requirement, Spec
from stackmend.specs.editor import Editor, python_specifier
from stackmend.specs.project import Project
from stackmend.specs.source import Source, Span


class Option(NamedTuple):
    name: str
    start: int
    lines: list[Span]  # of its value, without comments


Sections = dict[str, dict[str, Option]]


def read_setup_cfg(source: Source) -> Spec:
    sections = _sections(source)
    options = sections.get("options", {})
    project = Project(source, _value(source, sections.get("metadata", {}).get("name")))
    project.builder.python = _value(source, options.get("python_requires")).replace(" ", "") or None
    extras = [*sections.get("options.extras_require", {}).values(), *sections.get("extras", {}).values()]
    if "install_requires" in options:
        _read_list(project, options["install_requires"], None)
    for option in extras:
        _read_list(project, option, project.group(option.name, "extra"))
    if "tests_require" in options:
        _read_list(project, options["tests_require"], project.group("tests", "group"))
    return project.spec("setup-cfg")


def _sections(source: Source) -> Sections:
    sections: Sections = {}
    section: dict[str, Option] = {}
    option, margin = None, 0
    for offset, line in source.lines():
        code = re.split(r"\s#", line)[0].rstrip()
        indent = len(code) - len(code.lstrip())
        if not code or code[indent] in "#;":
            continue
        if option and indent > margin:
            option.lines.append((offset + indent, offset + len(code)))
        elif heading := re.fullmatch(r"\[(.+)\]", code[indent:]):
            section, option = sections.setdefault(heading[1].lower(), {}), None
        elif pair := re.match(r"([^=:]+)[=:]\s*", code):
            value = [(offset + pair.end(), offset + len(code))] if pair.end() < len(code) else []
            option, margin = Option(pair[1].strip(), offset + indent, value), indent
            section[option.name.lower().replace("-", "_")] = option
        else:
            raise source.error("this is neither a [section], a `name = value` nor an indented part of one", offset)
    return sections


def _value(source: Source, option: Option | None) -> str:
    return " ".join(source.plain[start:end] for start, end in option.lines).strip("\"'") if option else ""


def _read_list(project: Project, option: Option, group: str | None) -> None:
    source = project.source
    if (value := _value(source, option)).startswith("file:"):
        for name in value.removeprefix("file:").split(","):
            project.add_file(name.strip(), source.origin(option.start), group)
        return
    for start, end in _items(source, option):
        if other := re.fullmatch(r"%\((.+)\)s", source.plain[start:end]):
            project.include(group, other[1])
        else:
            project.add(source.plain[start:end], source.origin(start, end), group)


def _items(source: Source, option: Option) -> Iterator[Span]:
    """Yield the spans of a list's items. On one line, a semicolon separates them unless a marker follows it."""
    for start, end in option.lines:
        text = source.plain[start:end]
        if len(option.lines) > 1 or re.search("['\"]", text):
            yield start, end
        else:
            yield from ((start + item.start(), start + item.end()) for item in re.finditer(r"[^;\s][^;]*", text))


class SetupCfgEditor(Editor):
    def __init__(self, source: Source, spec: Spec) -> None:
        super().__init__(source, spec)
        self.options = _sections(source).get("options", {})

    def replace(self, requirement: Requirement, text: str) -> bool:
        assert requirement.origin.span
        start, end = requirement.origin.span
        if text:
            self.splices.append((start, end, text))
        elif (
            self.source.plain[self.source.line_span(start)[0] : start].strip()
            or self.source.plain[end : end + 1] == ";"
        ):
            self.splices.append((start, end + (self.source.plain[end : end + 1] == ";"), ""))
        else:
            self.comment_out((start, end))
        return True

    def append(self, ecosystem: Ecosystem, text: str) -> bool:
        option = self.options.get("install_requires")
        if ecosystem == "conda" or not option or _value(self.source, option).startswith("file:"):
            return False
        start, end = option.lines[-1] if option.lines else (option.start, option.start)
        if len(list(_items(self.source, option))) > len(option.lines):
            if ";" not in text:
                self.splices.append((end, end, f"; {text}"))
            return ";" not in text
        is_below = self.source.line_number(start) > self.source.line_number(option.start)
        self.add_lines([self.indent_at(start) + ("" if is_below else "    ") + text], end)
        return True

    def set_python(self, version: str) -> bool:
        specifier = python_specifier(version)
        if (option := self.options.get("python_requires")) and option.lines:
            self.splices.append((option.lines[0][0], option.lines[-1][1], specifier))
        elif not option and self.options:
            first, *_ = self.options.values()
            line = f"python_requires = {specifier}\n{self.indent_at(first.start)}"
            self.splices.append((first.start, first.start, line))
        else:
            return False
        return True
