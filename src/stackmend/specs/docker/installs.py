"""What one conda, uv, Poetry, PDM or Pipenv command of a Dockerfile installs."""

import os
import re
from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.specs import matchspec, recognise
from stackmend.specs.arguments import arguments, conda_arguments
from stackmend.specs.builder import SpecBuilder, Unreadable
from stackmend.specs.conda import environment, export
from stackmend.specs.docker.stage import Stage, Step, Written, absolute
from stackmend.specs.docker.syntax import Instruction
from stackmend.specs.pip.mend import recover
from stackmend.specs.pip.requirement import NAME, is_location
from stackmend.specs.selection import select
from stackmend.specs.shell import UNKNOWN, Word
from stackmend.specs.source import Source, load
from stackmend.specs.toml import locks, pipfile
from stackmend.specs.toml.pyproject import read_pyproject

# Each tool's subcommands that install a project; its spec and reader; its lock and reader.
_PROJECT_TOOLS = {
    "uv": ("sync export", "pyproject.toml", read_pyproject, "uv.lock", locks.read_uv_lock),
    "poetry": ("install sync export", "pyproject.toml", read_pyproject, "poetry.lock", locks.read_poetry_lock),
    "pdm": ("install sync export", "pyproject.toml", read_pyproject, "pdm.lock", locks.read_pdm_lock),
    "pipenv": ("install sync", "Pipfile", pipfile.read_pipfile, "Pipfile.lock", pipfile.read_lock),
}
_UNQUOTED = "without quotes, the shell takes its bound for a redirection"
_CHOOSING = ("--extra", "--extras", "-E", "--group", "--with", "-G")


class Installs:
    def __init__(
        self, source: Source, stage: Stage, instruction: Instruction, folder: str, own: dict[str, str]
    ) -> None:
        self.source, self.stage, self.instruction, self.folder = source, stage, instruction, folder
        self.own = own  # the variables that this RUN set
        self.variables = ChainMap(own, *stage.variables.maps)
        self.builder = SpecBuilder(source.path)
        self.skipped: list[str] = []

    def conda(self, words: list[Word]) -> None:
        given = list(conda_arguments([word.text for word in words]))[1:]
        operands = [words[at] for option, _, at in given if not option and words[at].text != "env"][1:]
        files = [value for option, value, _ in given if option == "--file" and value]
        self.builder.channels += [value for option, value, _ in given if option == "--channel" and value]
        self.builder.channels += filter(None, self.variables.get("CONDA_CHANNELS", "").split(","))
        self.builder.no_default_channels = any(option == "--override-channels" for option, _, _ in given)
        if any(option == "--no-deps" for option, _, _ in given):
            self.builder.report_unapplied("conda's --no-deps", self._origin(words[0]))
        is_environment = "env" in [word.text for word in words[1:3]]
        for name in ["environment.yml"] if is_environment and not files else files:
            self._other_spec(name, self._origin(words[0]), _read_conda_file)
        for word in operands:
            if (text := self._known(word)) and text.partition("=")[0] not in ("conda", "mamba"):
                self._conda_requirement(text, word)
        if self.builder.python:
            written = (word for word in operands if re.match(r"python\b(?!-)", word.text) and word.whole)
            self.stage.python, self.stage.python_word = self.builder.python, next(written, None)
        self._record(tool="other" if is_environment else "conda", words=words, operands=len(operands) + len(files))

    def project(self, texts: list[str]) -> bool:
        """Follow a command that installs the current folder's project. Return whether it is one."""
        origin = self.source.origin(self.instruction.start)
        texts = texts[2:] if texts[1:2] == ["-m"] else texts
        if "setup.py" in texts[1:2] and {"install", "develop"} & {*texts}:
            self._requirement(Word(".", self.instruction.start, self.instruction.start, whole=False), editable=False)
        elif texts[1:] and (tool := _PROJECT_TOOLS.get(texts[0].rpartition("/")[2])) and texts[1] in tool[0].split():
            _, file, read, lock, read_lock = tool
            content = self.stage.content_at(absolute(lock, self.folder))
            if isinstance(content, Path) and content.is_file():
                file, read = lock, read_lock
            self._other_spec(file, origin, lambda source: _chosen(read(source), texts[2:]))
        else:
            return False
        self._record()
        return True

    def _record(self, **fields: Any) -> None:
        found = self.builder.spec("dockerfile")
        self.stage.steps.append(
            Step(instruction=self.instruction, found=found, variables=tuple(self.own.items()), **fields)
        )

    def _origin(self, word: Word) -> Origin:
        return self.source.origin(word.start, word.end if word.whole else None)

    def _known(self, word: Word) -> str | None:
        """Return the word's text, without a version that only running the script would give."""
        if UNKNOWN not in word.text and not (word.expanded and word.text.endswith(("=", "+"))):
            return word.text
        found = re.match(rf"({NAME}(?:\[[\w,-]+\])?)(==\d[\w.]*(?=\+)|(?=[=<>~]))", word.text)
        written = self.source.plain[word.start : word.end][:60]
        self.skipped.append(f"the {'version in' if found else 'value of'} {written or 'a variable'}")
        return found[0] if found else None

    def _requirement(self, word: Word, *, editable: bool) -> None:
        if not (text := self._known(word)):
            return
        is_local = (editable or is_location(text)) and not re.search(r"://|git@", text)
        if is_local and not (text := self._on_this_machine(text)):
            return
        try:
            found = recover(text, self._origin(word), self.source.path.parent, editable=editable)
        except Unreadable as problem:
            self.builder.report_unreadable(problem, self._origin(word))
            return
        for requirement in found:
            self.builder.add(self._as_written(requirement, word, placed=len(found) == 1 and not is_local))
        self.builder.python_line = None

    def _conda_requirement(self, text: str, word: Word) -> None:
        try:
            self.builder.add(self._as_written(matchspec.parse(text, self._origin(word)), word))
        except Unreadable as problem:
            self.builder.report_unreadable(problem, self._origin(word))

    def _as_written(self, requirement: Requirement, word: Word, *, placed: bool = True) -> Requirement:
        mended = requirement.mended or (_UNQUOTED if word.redirects else None)
        origin = requirement.origin if placed else replace(requirement.origin, span=None)
        return replace(requirement, origin=origin, mended=None if word.expanded else mended)

    def _on_this_machine(self, text: str) -> str | None:
        path, bracket, extras = text.partition("[")
        content = self.stage.content_at(absolute(path, self.folder))
        if isinstance(content, Path):
            inside = (content, content / "pyproject.toml", content / "setup.py")
            if any(map(os.path.isfile, inside)):
                return f"{content.absolute()}{bracket}{extras}"
        self.skipped.append(f"the install of {absolute(path, self.folder)[:100]}, which is not on this machine")
        return None

    def _out_of_reach(self, path: str, origin: Origin) -> None:
        summary = f"{path.replace(UNKNOWN, '…')} is not among the files here, so its packages are left out."
        self.builder.report("step-not-reproduced", "warning", summary, origin, "Give that file to stackmend instead.")

    def _other_spec(self, path: str, origin: Origin, read: Callable[[Source], Spec]) -> None:
        content = self.stage.content_at(absolute(path, self.folder))
        if isinstance(content, Written):
            source = Source(self.source.path, content.text)
        elif content and os.path.isfile(content):  # noqa: PTH113
            source = load(content)
        else:
            self._out_of_reach(path, origin)
            return
        spec = read(source)
        if isinstance(content, Written):  # its lines are not the Dockerfile's, so none can be edited
            spec = _placed_at(spec, content.origin)
        self.builder.absorb(spec)
        if spec.python and (read is _read_conda_file or not self.stage.python):
            self.stage.python, self.stage.python_word = spec.python, None


def _read_conda_file(source: Source) -> Spec:
    if recognise.conda_environment(source):
        return environment.read_environment(source)
    return export.read_export(source, conda_only=True)


def _chosen(spec: Spec, options: list[str]) -> Spec:
    given = list(arguments(options, _CHOOSING))
    names = {name for option, value, _ in given if option in _CHOOSING for name in re.split(r"[ ,]", value)}
    names |= {"dev"} if "--dev" in options else set()
    chosen = [group for group in spec.groups if group.name in names or f"--all-{group.kind}s" in options]
    extras, groups = ([group.name for group in chosen if group.kind == kind] for kind in ("extra", "group"))
    return select(spec, extras=extras, groups=groups)


def _placed_at(spec: Spec, origin: Origin) -> Spec:
    def moved(items: tuple[Requirement, ...]) -> tuple[Requirement, ...]:
        return tuple(replace(item, origin=origin) if item.origin.path == origin.path else item for item in items)

    return replace(spec, requirements=moved(spec.requirements), constraints=moved(spec.constraints))
