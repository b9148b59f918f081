"""An exception with all that is known around it, and the wording of the fixes that mismatches share."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise, takewhile
from shlex import join, quote

from stackmend.diagnose.packages import Packages, asking_frame, is_downloaded, is_working
from stackmend.diagnose.tracebacks import is_users
from stackmend.knowledge.families import is_released_with, last_year_of
from stackmend.model.edit import Edit
from stackmend.model.finding import Finding
from stackmend.model.traceback import Frame, Traceback

# What an interface that has changed leads to. Other exceptions say more about data and resources.
DRIFT = r"(?:Type|Attribute|Import|ModuleNotFound|Key|Name|NotImplemented)Error|ValueError: .*values to unpack"
SEARCH = "To find versions that work"


@dataclass(frozen=True)
class Case:
    error: Traceback
    message: str  # all its lines
    packages: Packages
    values: Mapping[str, str]  # the log's, as rules get them
    log: str = ""  # all its text
    handled: Traceback | None = None  # the exception before it in a chain

    @cached_property
    def frame(self) -> Frame | None:
        return asking_frame(self.error.frames)

    @cached_property
    def caller(self) -> str | None:
        """The distribution whose code failed; `None` if that is the user's own, or was downloaded with a model."""
        if lazily := re.search(r"Failed to import (\w+)\.\S+ because of", self.message):
            return self.packages.project(lazily[1])
        return self.packages.project_of(self.frame) if self.frame else None

    @cached_property
    def libraries(self) -> list[str]:
        """The distributions that the traceback passes through, innermost first."""
        return self.packages.projects_in(self.error.frames)

    @cached_property
    def working_libraries(self) -> list[str]:
        """The same, without those that only pass a call or a look-up on."""
        return self.packages.projects_in(filter(is_working, self.error.frames))

    @property
    def inner_libraries(self) -> list[str]:
        """Those that call each other inside the user's last frame."""
        return self.packages.projects_in(takewhile(lambda frame: not is_users(frame), self.error.frames))

    @property
    def is_importing(self) -> bool:
        """Whether it passed the top level of an installed module, other than one that `python -m` runs."""
        imported = (frame for frame, outer in pairwise(self.error.frames) if "runpy" not in outer.file)
        return any(frame.function == "<module>" and frame.package for frame in imported)

    @property
    def is_on_purpose(self) -> bool:
        return bool(self.frame and self.frame.source.startswith(("raise ", "assert ")))

    @property
    def in_notebook(self) -> bool:
        return any(re.match(r"Cell In|<ipython-input|.*ipykernel_\d", frame.file) for frame in self.error.frames)

    @property
    def subject(self) -> str:
        """What a sentence calls the code that failed."""
        if self.frame and is_downloaded(self.frame):
            return "The code that was downloaded with the model"
        return self.caller or (f"{self.place}," if self.place else "The code")

    @property
    def place(self) -> str:
        """The innermost line of the user's own code."""
        frames = [frame for frame in self.error.frames if is_users(frame)]
        if not frames:
            return ""
        return f"{frames[0].file}, line {frames[0].line}" if frames[0].line else frames[0].file

    @property
    def python(self) -> str:
        return self.packages.python or self.values.get("python", "")

    @property
    def missing(self) -> str | None:
        """The module or dotted name that was not found."""
        return self.error.missing_module or self.error.missing_name

    @property
    def headline(self) -> str:
        return self.error.error[:300].partition(". Did you mean")[0].rstrip(". ")

    def install(self, *arguments: str) -> str:
        return f"`{self.values['pip']} install {join(arguments)}`"

    def reinstall(self, removed: str, *arguments: str) -> str:
        pip = self.values["pip"]
        return f"`{pip} uninstall {quote(removed)}; {pip} install {join(arguments)}`"

    def install_as_of(self, day: date, *projects: str) -> str:
        return f"`uv pip install --upgrade --exclude-newer {day} {join(projects)}`"

    def upgrade(self, *projects: str) -> str:
        """Word the command. A package that another in the traceback pins moves only with that one."""
        leaders = [lead for lead in self.libraries for name in projects if is_released_with(lead, name)]
        return self.install("--upgrade", *dict.fromkeys([*leaders, *projects]))

    def last_year_of(self, project: str) -> int | None:
        return last_year_of(project) if self.packages.package_rules else None

    def bring_together(self, caller: str, *providers: str) -> str:
        """Word the fix for libraries that do not fit: the newest of each, unless the caller has been given up."""
        if not (year := self.last_year_of(caller)):
            names = " and ".join((caller, *providers))
            return f"Upgrade {names}{' together' if providers else ''}: {self.upgrade(caller, *providers)}"
        older = " and ".join(providers) or "libraries"
        command = self.install_as_of(date(year + 1, 1, 1), caller, *providers)
        return f"{caller} is no longer kept up, so install the older {older} of its day: {command}"

    @property
    def search(self) -> str:
        """The fix for when the log cannot tell which versions work."""
        scripts = [frame.file for frame in self.error.frames if is_users(frame) and frame.function == "<module>"]
        if not scripts or not re.fullmatch(r"[^`]+\.py", scripts[-1]) or "ipykernel" in scripts[-1]:
            return f"{SEARCH}, run `stackmend build` with the failing command as its `--test`."
        command = quote(f"python {quote(scripts[-1])}")
        return f"{SEARCH}, run this, with the script's arguments: `stackmend build --test {command}`"


def mismatch(
    rule: str,
    package: str | None,
    summary: str,
    advice: Iterable[str],
    edits: Iterable[tuple[Edit, ...]] = (),
    *,
    guess: bool = False,
) -> Finding:
    """Make a finding, still without evidence. Fixes that are empty are left out."""
    return Finding(
        rule=rule,
        kind="import",
        package=package,
        summary=summary,
        advice=tuple(fix for fix in advice if fix),
        candidate_edits=tuple(edits),
        guess=guess,
    )
