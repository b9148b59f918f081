"""What a repository asks for: its specs, its notes and its code."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from stackmend.model.finding import Finding
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.model.target import Target

# needed: an entry point reaches it. side: its file needs it, but no entry point reaches that file.
# lazy: imported only if some function or branch runs. optional: the code is ready for its absence.
Need = Literal["needed", "side", "lazy", "optional"]

TEST_COMMAND = "--test"  # the `file` of a use that is written in the user's test command


@dataclass(frozen=True, slots=True)
class Use:
    """An import of a package, or a dotted name that is used through one."""

    module: str  # "scipy" in `from scipy import integrate`
    name: str  # "scipy.integrate.simps"; the module itself for a plain import
    file: str  # relative to the root
    line: int  # in a notebook, of the file as it is saved
    need: Need = "needed"
    keywords: tuple[str, ...] = ()  # those that it is called with

    @property
    def needed(self) -> bool:
        return self.need == "needed"

    @property
    def place(self) -> str:
        return "the test" if self.file == TEST_COMMAND else f"{self.file}:{self.line}"


@dataclass(frozen=True, kw_only=True, slots=True)
class Code:
    root: Path
    files: tuple[str, ...] = ()  # scripts, modules and notebooks, relative to the root
    unread: tuple[str, ...] = ()  # those of them that are Python 2, or do not parse
    entries: tuple[str, ...] = ()  # those from which imports were followed
    core: frozenset[str] = frozenset()  # the scripts among those, and what they cannot start without
    uses: tuple[Use, ...] = ()  # the needed ones first; of the standard library, only names that it has dropped
    local_modules: frozenset[str] = frozenset()  # top-level names that the repository supplies itself
    strict: bool = False  # the user named the entry points, so an unmet use that is needed is a failure


@dataclass(frozen=True, kw_only=True, slots=True)
class Unmet:
    """A use that does not work."""

    use: Use
    name: str  # as far as its first missing part: "tensorflow.contrib" of "tensorflow.contrib.layers.flatten"
    kind: Literal["module", "name", "keyword", "broken"]  # "broken": it is installed, but fails when imported
    reason: str
    keyword: str | None = None
    log: str = ""  # a traceback, where it was tried in an environment


@dataclass(frozen=True, kw_only=True, slots=True)
class Gap:
    """A module that the code imports and no listed package provides."""

    use: Use  # the first that needs it
    module: str
    package: str | None  # None where nothing vouches for any
    url: str | None = None  # where the notes install it from, if that is not an index
    companion: bool = False  # the code does not import it, but `use` fails without it


@dataclass(frozen=True, kw_only=True, slots=True)
class Preference:
    """A package that a README, a workflow or a notebook names. Its version yields to the spec and to any failure."""

    name: str  # on PyPI, normalised
    specifier: str = ""  # "==1.7.1", "==1.7.*" or "<2"; empty where it only vouches for the name
    url: str | None = None
    origin: Origin


@dataclass(frozen=True, kw_only=True, slots=True)
class OwnPackage:
    """A package that is installed, editable, from the repository."""

    name: str  # normalised; "" where only running its setup.py would tell
    folder: Path
    compiled: bool = False
    build_imports: tuple[str, ...] = ()  # modules of other packages that its setup.py imports
    build_requirements: tuple[Requirement, ...] = ()  # what it declares for its build

    @property
    def extensions(self) -> str:
        """The name under which a plan gives up its extensions alone."""
        return f"{self.folder} (extensions)"


@dataclass(frozen=True, kw_only=True, slots=True)
class Project:
    root: Path
    specs: tuple[Spec, ...]  # best first; never empty, and each is whole, with its extras and groups selected
    code: Code | None = None  # None where a spec file was named, or the code is not to be read
    packages: tuple[OwnPackage, ...] = ()  # each is an editable requirement of every spec too
    own_names: frozenset[str] = frozenset()  # normalised; never to be installed from an index
    day: date | None = None  # when the code last changed
    python: str | None = None  # what the notes ask for: a minor version ("3.8") or a specifier (">=3.7")
    python_origin: Origin | None = None
    preferences: tuple[Preference, ...] = ()  # one a package
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True)
class Checked:
    """What `check` found, without installing."""

    spec: Spec  # with every extra and group
    target: Target
    findings: tuple[Finding, ...]
    code: Code | None = None
    unmet: tuple[Unmet, ...] = ()
