"""The edits that a repair can make to a plan, and the change that records one with its reason."""

import re
from collections.abc import Hashable
from dataclasses import astuple, dataclass
from datetime import date
from typing import ClassVar, NamedTuple

from packaging.utils import canonicalize_name


class EditRecord(NamedTuple):
    """An edit as locks, rules and JSON write it."""

    kind: str
    package: str = ""
    value: str = ""


def project_in(text: str) -> str:
    """Return the normalised name that a requirement or a conda spec starts with."""
    return canonicalize_name(re.split(r"[^\w.-]", text.rpartition("::")[2], maxsplit=1)[0])


@dataclass(frozen=True)
class Edit:
    kind: ClassVar[str]

    @property
    def record(self) -> EditRecord:
        return EditRecord(self.kind, *astuple(self))

    @property
    def slot(self) -> Hashable:
        """Name what the edit sets. A plan holds one edit for each slot."""
        return self.kind, self.record.package


@dataclass(frozen=True)
class UsePython(Edit):
    kind = "python"
    version: str  # such as "3.9"

    @property
    def record(self) -> EditRecord:
        return EditRecord(self.kind, value=self.version)


@dataclass(frozen=True)
class AsOf(Edit):
    """Take what is not pinned as it was on that day."""

    kind = "as-of"
    day: date

    @property
    def record(self) -> EditRecord:
        return EditRecord(self.kind, value=self.day.isoformat())


@dataclass(frozen=True)
class ReplaceChannel(Edit):
    kind = "channel"
    channel: str
    replacement: str = ""  # "" drops it


@dataclass(frozen=True)
class SetVariable(Edit):
    """Set a variable at activation."""

    kind = "variable"
    name: str
    value: str = ""  # "" unsets it


@dataclass(frozen=True)
class Placeholder(Edit):
    """Give a value to an API key that the code demands but does not use, wherever the user has none."""

    kind = "placeholder"
    VALUE: ClassVar[str] = "stackmend-placeholder"
    name: str


@dataclass(frozen=True)
class PackageEdit(Edit):
    package: str  # normalised. In a finding, "" on a build edit means the package that was being built.


@dataclass(frozen=True)
class RewriteLine(PackageEdit):
    """Replace the user's line for a package."""

    kind = "rewrite"
    requirement: str = ""  # "" drops it


@dataclass(frozen=True)
class MovePin(PackageEdit):
    """Replace the specifier that the user wrote. This needs their consent."""

    kind = "move-pin"
    specifier: str = ""


@dataclass(frozen=True)
class Bound(PackageEdit):
    """Constrain a package that the user did not pin."""

    kind = "bound"
    specifier: str = ""

    @property
    def slot(self) -> Hashable:
        return Bound.kind, self.package


class AddPackage(Bound):
    """Install a package too, perhaps within a bound."""

    kind = "add"


@dataclass(frozen=True)
class Override(PackageEdit):
    """Ignore the bound that a package puts on one of its dependencies."""

    kind = "override"
    dependency: str

    @property
    def slot(self) -> Hashable:
        return self


class LeaveOut(PackageEdit):
    """Do without a package that others require, and the user did not ask for."""

    kind = "leave-out"


@dataclass(frozen=True)
class Supply(PackageEdit):
    """Give the environment a library or program from conda-forge."""

    kind = "supply"
    constraint: str = ""


@dataclass(frozen=True)
class FromConda(PackageEdit):
    """Meet a PyPI requirement with a conda package."""

    kind = "from-conda"
    requirement: str


@dataclass(frozen=True)
class FromPypi(PackageEdit):
    """Meet a conda requirement with a PyPI package."""

    kind = "from-pypi"
    requirement: str

    @property
    def slot(self) -> Hashable:
        return RewriteLine.kind, self.package


class BuildEdit(PackageEdit):
    """Change how one package is built from source."""

    @property
    def slot(self) -> Hashable:
        return self.kind, self.package, project_in(self.record.value)


@dataclass(frozen=True)
class BuildRequirement(BuildEdit):
    kind = "build-requirement"
    requirement: str  # such as "Cython<3"


@dataclass(frozen=True)
class BuildSupply(BuildEdit):
    kind = "build-supply"
    requirement: str  # a conda-forge spec, such as "cmake<4"


@dataclass(frozen=True)
class BuildHeaders(BuildEdit):
    """Let the compiler see the headers that one of the build's own requirements ships."""

    kind = "build-headers"
    folder: str  # under site-packages, such as "numpy/core/include"


@dataclass(frozen=True)
class BuildVariable(BuildEdit):
    kind = "build-variable"
    name: str
    value: str | None = None  # `None` unsets it

    @property
    def record(self) -> EditRecord:
        return EditRecord(self.kind, self.package, self.name if self.value is None else f"{self.name}={self.value}")


class IsolateBuild(BuildEdit):
    """Hide the headers, libraries and compilers of the environment's conda packages from a build."""

    kind = BuildVariable.kind
    UNSETS: ClassVar[str] = "CONDA_PREFIX"  # which is how a lock's recipe records it

    @property
    def record(self) -> EditRecord:
        return EditRecord(self.kind, self.package, self.UNSETS)


@dataclass(frozen=True)
class Repack(BuildEdit):
    """Build from a kind of source archive that uv no longer reads."""

    kind = "repack"
    version: str = ""


class FixMetadata(BuildEdit):
    """Correct the requirement strings in a source package that today's tools reject."""

    kind = "mend-metadata"


_TWO_FIELDS = (
    *(RewriteLine, ReplaceChannel, BuildRequirement, Repack, Bound, AddPackage, SetVariable),
    *(BuildHeaders, BuildSupply, Supply, FromConda, FromPypi, Override, MovePin),
)
KINDS = tuple(edit.kind for edit in (*_TWO_FIELDS, UsePython, AsOf, BuildVariable, FixMetadata, LeaveOut, Placeholder))


def edit_from(record: EditRecord) -> Edit:
    """Return the edit that a record stands for. Raises `ValueError` for an unknown kind."""
    kind, package, value = record
    match kind:
        case UsePython.kind:
            return UsePython(value)
        case AsOf.kind:
            return AsOf(date.fromisoformat(value))
        case FixMetadata.kind:
            return FixMetadata(package)
        case LeaveOut.kind:
            return LeaveOut(package)
        case Placeholder.kind:
            return Placeholder(package)
        case BuildVariable.kind if value == IsolateBuild.UNSETS:
            return IsolateBuild(package)
        case BuildVariable.kind:
            name, is_set, text = value.partition("=")
            return BuildVariable(package, name, text if is_set else None)
    for edit in _TWO_FIELDS:
        if edit.kind == kind:
            return edit(package, value)
    raise ValueError(f"`{kind}` is not a kind of edit")


@dataclass(frozen=True, slots=True)
class Change:
    edit: Edit
    reason: str = ""
    evidence: str = ""  # the line of a log or spec that called for it
    failing: str = ""  # where the edit is a guessed bound, the version seen to fail: minimising widens towards it
    needed_for: str = ""  # the module or dotted name in the user's code that asks for it
    preferred: bool = False  # the project's notes or age ask for it, and no failure does
