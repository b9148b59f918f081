"""What a README, install notes, CI workflows and notebooks say about installing and running the code."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from stackmend.knowledge.conda_names import is_defaults_only, is_plumbing, pypi_name
from stackmend.knowledge.names import distribution_for, is_well_known, listed, meant_project
from stackmend.model.errors import InputError
from stackmend.model.project import Preference
from stackmend.model.spec import Origin
from stackmend.specs.arguments import conda_arguments, pip_arguments, pip_subcommand
from stackmend.specs.pip.requirement import is_location, split
from stackmend.specs.shell import UNKNOWN, TooLarge, commands
from stackmend.specs.source import as_typed, load

MAX_LINES = 5_000  # of one document
MAX_LINE = 2_000
CD_HOLDS = 4  # lines, in prose that does not say when a folder is left

_DOCUMENT = re.compile(r"(readme|install\w*|setup|get(ting)?.?started|quick.?start|usage)(\.(md|rst|txt|markdown))?")
_PROGRAM = r"(?:sudo +)?(?:pip[\d.]*|python[\d.]*(?! [\d<>=(v])|uv|conda|mamba|micromamba|cd|git)"
_COMMAND = re.compile(
    rf"(?:^[\s>*+-]*(?:\d+\. +)?(?:run: *|(?:\(\w+\) *)?[$!%] *)?|`+\$? *|<code>|: +)({_PROGRAM} [^`]*)"
)
_RUNS = re.compile(r"\b(python[\d.]*|torchrun|deepspeed|accelerate launch|streamlit run|jupyter|bash|sh) ")
_VERSION = r"\d+(?:\.\d+)+|\d+\.[x*]"
_PYTHON = re.compile(
    r"(?i)(?<![\w/.-])python[\s:`*\]|(-]*(?:version[\s:]*)?(?P<sign>[=>≥]=?)?\s*v?(?P<version>[23]\.\d{1,2})(?!\d)"
    r"(?:\.[\dx]+)?(?P<or_later>[`*]*(?:\+| or (?:higher|later|newer|above|greater)| and (?:above|later|up)))?"
)
_NAMED_VERSION = re.compile(
    rf"(?<![\w/.-])(?P<name>[A-Za-z][\w-]{{1,40}})[\s:`*\]|(]{{0,8}}(?:version[\s:]*)?"
    r"(?:={1,2}\s*|(?<=[\s(`*])(?:v ?)?)"
    rf"(?P<version>{_VERSION})(?![\d.]*(?:\+(?!cu|cpu)|%|[`*]* (?:or|and) (?:higher|later|newer|above|greater|up)))"
)
_ABOUT_VERSIONS = re.compile(
    r"(?i)\b(?:(?:tested|developed|implement(?:ed|ation)|written|built|based|trained|r[ua]ns?|running|works|conducted)"
    r"(?: \w+){0,2} (?:with|on|in|under|using)|we used?|uses|requires?|requirements?|depend\w+|environment|install)\b"
)
_LIST_ITEM = re.compile(r"\W{0,12}(?:\d\. \W{0,4})?\w[\w-]*\W{1,8}(?:version\W{1,4})?(?:v ?)?\d\d?\.")
_NAME_IN_A_LIST = re.compile(
    r" {0,8}(?:[*+-]|\d+\.) +[`*]*([A-Za-z][\w-]{2,40})[`*]*(?:[ (=<>~v]+\d[\d.x+]*\)?)?[ ,.]*"
)
_HEADING = re.compile(r"#+ |\*\*[^*]+\*\*:? *$|.*: *$|\w+ *$")
_ABOUT_REQUIREMENTS = re.compile(r"(?i)requi(?:re|site)|dependenc|packages|libraries")
_OTHER_NAMES = {"tf": "tensorflow", "tensorflow-gpu": "tensorflow", "opencv": "opencv-python-headless"}


@dataclass
class Notes:
    """Whatever is said first counts, so the most trusted notes are read first."""

    root: Path
    installs: dict[str, Preference] = field(default_factory=dict)  # what commands install
    mentions: dict[str, Preference] = field(default_factory=dict)  # in prose, and what only CI installs
    pythons: list[tuple[str, Origin]] = field(default_factory=list)
    spec_files: list[Path] = field(default_factory=list)  # that commands install from
    packages: list[Path] = field(default_factory=list)  # folders that commands install
    runs: list[tuple[str, str]] = field(default_factory=list)  # commands that may run the code, after their folders

    def read_commands(self, path: Path, lines: Iterable[tuple[int, str]], *, is_ci: bool = False) -> None:
        """Read the shell commands among some lines, which may be prose."""
        folder, entered = self.root, 0
        for number, line in _joined(lines):
            origin = Origin(path, number, line.strip())
            if number > entered + CD_HOLDS:
                folder = self.root
            for words in _commands_in(line):
                if words[0] == "cd" and words[1:]:
                    folder, entered = self._enter(folder, words[1]), number
                    continue
                for found in self._installed_by(words, origin, None if is_ci else folder):
                    _keep(self.mentions if is_ci else self.installs, found)
            if _RUNS.search(line) and not is_ci:
                self.runs.append((folder.relative_to(self.root).as_posix(), line))

    def read_prose(self, path: Path, lines: Iterable[tuple[int, str]]) -> None:
        for number, line in lines:
            if not re.search(r"\d\.[\dx*]", line) or _COMMAND.match(line):
                continue
            text = re.sub(r"\]\([^)]*\)|\w+://\S+", "]", " ".join(line.split()))  # a table may be padded
            origin = Origin(path, number, line.strip())
            is_item = bool(_LIST_ITEM.match(text))
            for found in _PYTHON.finditer(text):
                is_least = found["or_later"] or (found["sign"] or "=")[0] != "="
                self.pythons.append((f">={found['version']}" if is_least else found["version"], origin))
            # In a sentence, only a version that follows such words as "tested with" is the code's.
            about = _ABOUT_VERSIONS.search(text)
            for found in _NAMED_VERSION.finditer(text, 0 if is_item else about.end() if about else len(text)):
                name = _project_called(found["name"])
                if is_well_known(name):
                    _keep(self.mentions, Preference(name=name, specifier=_series(found["version"]), origin=origin))

    def read_lists(self, path: Path, lines: Iterable[tuple[int, str]]) -> None:
        """Note each name in a list of requirements, but one with a link: it may be to code that no index has."""
        is_inside = False
        for number, line in lines:
            if item := _NAME_IN_A_LIST.fullmatch(line):
                name = canonicalize_name(item[1])
                if is_inside and name not in listed("generic") | listed("namesakes"):
                    _keep(self.mentions, Preference(name=name, origin=Origin(path, number, line.strip())))
            elif _HEADING.match(line):
                is_inside = bool(_ABOUT_REQUIREMENTS.search(line))

    def _installed_by(self, words: list[str], origin: Origin, folder: Path | None) -> Iterator[Preference]:
        """Without a `folder`, only the names of packages are taken."""
        if (at := pip_subcommand(words)) is not None and words[at] == "install":
            for option, value, _ in pip_arguments(words[at + 1 :]):
                if option == "--requirement":
                    self._note_file(folder, value)
                elif option in ("", "--editable") and (found := _pip_package(value, origin)):
                    yield found
                elif option in ("", "--editable"):
                    self._note_package(folder, value.partition("[")[0])
        elif words[0] in ("conda", "mamba", "micromamba") and {"install", "create", "update"} & {*words[1:3]}:
            yield from self._conda(words[2 + (words[1] == "env") :], origin, folder)
        elif words[1:2] and words[1].endswith("setup.py") and {"install", "develop", "build_ext"} & {*words}:
            self._note_package(folder, words[1].removesuffix("setup.py"))
        elif words[:2] in (["uv", "venv"], ["uv", "python"]):
            self.pythons += [(word, origin) for word in words if re.fullmatch(r"3\.\d+", word)]

    def _conda(self, words: list[str], origin: Origin, folder: Path | None) -> Iterator[Preference]:
        for option, value, _ in conda_arguments(words):
            found = re.fullmatch(r"(?:[\w-]+::)?([\w.-]+)(?:==?(\d+(?:\.\d+)*)\S*|[<>].*)?", value)
            if option == "--file":
                self._note_file(folder, value)
            elif option or not found or is_plumbing(found[1]) or is_defaults_only(found[1]):
                continue
            elif found[1] == "python" and "." in (found[2] or ""):
                self.pythons.append((".".join(found[2].split(".")[:2]), origin))
            elif is_well_known(name := _project_called(pypi_name(found[1]))):
                yield Preference(name=name, specifier=_series(found[2]) if found[2] else "", origin=origin)

    def _note_file(self, folder: Path | None, written: str) -> None:
        if folder and (path := self._inside(folder / written)):
            self.spec_files.append(path)

    def _note_package(self, folder: Path | None, written: str) -> None:
        if folder and (path := self._inside(folder / written)):
            self.packages.append(path)

    def _enter(self, folder: Path, written: str) -> Path:
        """Follow a `cd`, which may start from the top again, or from the folder that holds the clone."""
        below_clone = written.partition("/")[2]
        return (
            self._inside(folder / written)
            or self._inside(self.root / written)
            or self._inside(self.root / below_clone)
            or self.root
        )

    def _inside(self, path: Path) -> Path | None:
        plain = Path(os.path.normpath(path))
        return plain if plain.is_relative_to(self.root) and os.path.exists(plain) else None  # noqa: PTH110


def read_notes(root: Path) -> Notes:
    notes = Notes(root)
    for path in (root / ".python-version", root / "runtime.txt"):
        for number, line in _lines(path)[:5]:
            if found := re.match(r"\s*(?:c?python-?)?([23]\.\d+)", line):
                notes.pythons.append((found[1], Origin(path, number, line.strip())))
    paths = [path for folder in ("", "docs", "doc") for path in sorted((root / folder).glob("*"))]
    documents = {path: _lines(path) for path in paths if _DOCUMENT.fullmatch(path.name.lower())}
    for path, lines in documents.items():
        notes.read_commands(path, lines)
    for path, lines in documents.items():
        notes.read_prose(path, lines)
        notes.read_lists(path, lines)
    for path in (*sorted(root.glob(".github/workflows/*.y*ml"))[:50], root / ".travis.yml"):
        _read_workflow(notes, path, _lines(path))
    return notes


def _read_workflow(notes: Notes, path: Path, lines: list[tuple[int, str]]) -> None:
    if not any(re.search(r"pytest|unittest|nosetests|\btox\b|\btest", line) for _, line in lines):
        return  # one that lints or publishes does so on any Python
    notes.read_commands(path, lines, is_ci=True)
    text = "\n".join(line for _, line in lines)
    lists = list(re.finditer(r"\bpython(?:[-_]versions?)?: *((?:\n *- *)?[\[\"' ]*3\.(?:[\d.,\"' ]|\n *- *)+)", text))
    minors = sorted({int(minor) for found in lists for minor in re.findall(r"(?<![\d.])3\.(\d+)", found[1])})
    if minors:
        number, line = lines[text.count("\n", 0, lists[0].start())]
        wanted = f"3.{minors[0]}" if len(minors) == 1 else f">=3.{minors[0]},<3.{minors[-1] + 1}"
        notes.pythons.append((wanted, Origin(path, number, line.strip())))


def _lines(path: Path) -> list[tuple[int, str]]:
    with suppress(InputError, OSError):
        if path.is_file():
            lines = as_typed(load(path).text).split("\n")[:MAX_LINES]
            return [(number, line[:MAX_LINE]) for number, line in enumerate(lines, 1)]
    return []


def _joined(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    first, text = 0, ""
    for number, line in lines:
        first, text = first or number, text + line.rstrip()[:MAX_LINE]
        if text.endswith("\\") and len(text) < MAX_LINE:
            text = text[:-1] + " "
        else:
            yield first, text
            first, text = 0, ""


def _commands_in(line: str) -> Iterator[list[str]]:
    for found in _COMMAND.finditer(line):
        with suppress(TooLarge):
            for command in commands(found[1].partition("</code>")[0], 0, {}):
                if words := [word.text for word in command.words if word.text != "sudo"]:
                    yield words


def _pip_package(text: str, origin: Origin) -> Preference | None:
    parts = split(text)
    address = parts.url or text
    if repository := re.match(
        r"git\+https://[^/]+/[^/]+/([\w.-]+?)(?:\.git)?/?(?:@[^#]*)?(?:#egg=([\w.-]+))?$", address
    ):
        name = parts.name if parts.url else repository[2] or repository[1]
        return Preference(name=canonicalize_name(name), url=address.partition("#")[0], origin=origin)
    if not parts.name or parts.url or is_location(text):
        return None
    specifier = re.sub(r"\+[^,]*", "", parts.specifier)  # the build, such as +cu101, is chosen for the target
    try:
        specifier = "" if UNKNOWN in specifier else str(SpecifierSet(specifier))
    except InvalidSpecifier:
        specifier = ""
    name = canonicalize_name(parts.name)
    return Preference(name=meant_project(name) or name, specifier=specifier, origin=origin)


def _project_called(word: str) -> str:
    name = canonicalize_name(word)
    known = name if is_well_known(name) else distribution_for(word)
    return _OTHER_NAMES.get(name) or meant_project(name) or known or name


def _series(version: str) -> str:
    """Read "1.7" as any 1.7, and "1.7.1" as just that."""
    numbers = re.findall(r"\d+", version)
    return f"=={'.'.join(numbers)}" + (".*" if len(numbers) < 3 else "")


def _keep(kept: dict[str, Preference], found: Preference) -> None:
    known = kept.get(found.name)
    if not known or (found.specifier and not known.specifier):
        kept[found.name] = found
