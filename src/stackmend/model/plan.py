"""A spec with changes made to it: what one attempt tries."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Literal, TypeVar

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Pep508
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stackmend.model.edit import (
    AddPackage,
    AsOf,
    Bound,
    BuildEdit,
    Change,
    Edit,
    FromConda,
    FromPypi,
    LeaveOut,
    MovePin,
    Placeholder,
    ReplaceChannel,
    RewriteLine,
    SetVariable,
    UsePython,
)
from stackmend.model.project import OwnPackage, Project
from stackmend.model.request import TorchWish
from stackmend.model.spec import Ecosystem, Origin, Requirement, Spec
from stackmend.model.target import Target
from stackmend.model.version import minor_of

E = TypeVar("E", bound=Edit)


def parsed(requirement: Requirement) -> Pep508 | None:
    """Parse a requirement. Returns `None` for a bare path or URL."""
    try:
        return Pep508(requirement.text)
    except InvalidRequirement:
        return None


@dataclass(frozen=True, kw_only=True, slots=True)
class RepairPolicy:
    """What repair may know and do."""

    pythons: tuple[str, ...] = ()  # the minor versions on this machine, the default first
    provided: frozenset[str] = frozenset()
    repair: bool = True
    package_rules: bool = True
    allow_unpin: bool = False
    insisted: frozenset[str] = frozenset()  # packages that are wanted whether or not the code uses them
    forbidden: frozenset[type[Edit]] = frozenset()


@dataclass(frozen=True)
class Plan:
    """All that an attempt depends on."""

    spec: Spec = field(hash=False)  # large, and the same throughout a search
    first_python: str
    changes: tuple[Change, ...] = ()
    _: KW_ONLY
    target: Target = field(default_factory=Target)
    policy: RepairPolicy = field(default_factory=RepairPolicy)
    project: Project | None = field(default=None, hash=False)  # where its code is to run
    waived: frozenset[str] = frozenset()  # the names in that code, and folders of own packages, that were given up
    unverified: frozenset[str] = frozenset()  # the spec's packages that do not import, and that code does not need
    torch: TorchWish = "auto"
    allow_cpu_torch: bool = True  # whether "auto" may choose a CPU build
    allow_slow_builds: bool = False  # whether to sit through a long source build that another plan might avoid
    dependencies: Literal["all", "light", "none"] = "all"  # "light": only if they are a small download

    @cached_property
    def identity(self) -> Hashable:
        """Equal for plans that differ only in the order of their changes, or in the reasons for them."""
        return replace(self, changes=()), frozenset(change.edit for change in self.changes)

    def edits(self, *kinds: type[E]) -> list[E]:
        return [change.edit for change in self.changes if isinstance(change.edit, kinds)]

    def with_changes(self, changes: Iterable[Change]) -> "Plan":
        """Add changes, each in place of any earlier one to the same thing."""
        slots = {change.edit.slot: change for change in self.changes}
        for change in changes:
            earlier = slots.get(change.edit.slot)
            if earlier and isinstance(earlier.edit, AddPackage) and isinstance(change.edit, Bound):
                # Bounding what was added must not take it away again.
                edit = AddPackage(change.edit.package, change.edit.specifier)
                change = replace(change, edit=edit, needed_for=change.needed_for or earlier.needed_for)
            slots[change.edit.slot] = change
        no_op = UsePython(minor_of(self.first_python))
        return replace(self, changes=tuple(change for change in slots.values() if change.edit != no_op))

    def without(self, changes: Iterable[Change]) -> "Plan":
        """Drop changes. A package that the code needs stays, and loses only its bound."""
        dropped, kept = {change.edit for change in changes}, []
        for change in self.changes:
            if change.edit not in dropped:
                kept.append(change)
            elif isinstance(change.edit, AddPackage) and change.needed_for:
                kept.append(replace(change, edit=AddPackage(change.edit.package), failing=""))
        return replace(self, changes=tuple(kept))

    @cached_property
    def own_packages(self) -> tuple[OwnPackage, ...]:
        packages = self.project.packages if self.project else ()
        return tuple(package for package in packages if str(package.folder) not in self.waived)

    @cached_property
    def core(self) -> frozenset[str]:
        return self.project.code.core if self.project and self.project.code else frozenset()

    @cached_property
    def python(self) -> str:
        return next((edit.version for edit in self.edits(UsePython)), self.first_python)

    @cached_property
    def as_of(self) -> date | None:
        return next((edit.day for edit in self.edits(AsOf)), None)

    @cached_property
    def requirements(self) -> tuple[Requirement, ...]:
        """The user's PyPI requirements as edited, less those whose markers rule them out on the target."""
        lines = (line for line in self._edited if line.ecosystem == "pypi")
        return tuple(line for line in lines if self._applies(line))

    @cached_property
    def conda_requirements(self) -> tuple[Requirement, ...]:
        return tuple(requirement for requirement in self._edited if requirement.ecosystem == "conda")

    @cached_property
    def specifiers(self) -> dict[str, SpecifierSet]:
        """What the user's lines and constraints ask of each PyPI project that comes from an index."""
        asked: dict[str, SpecifierSet] = {}
        named = {requirement.name for requirement in self.requirements}
        for requirement in (*self.requirements, *(item for item in self._constraints if item.name in named)):
            if (read := parsed(requirement)) and not read.url and self._applies(requirement):
                asked[requirement.name] = asked.get(requirement.name, SpecifierSet()) & read.specifier
        return asked

    @cached_property
    def wanted(self) -> dict[str, SpecifierSet]:
        """`specifiers`, with the packages that repair has added and the bounds that it has set."""
        asked = dict(self.specifiers)
        for edit in self.edits(Bound):
            asked[edit.package] = asked.get(edit.package, SpecifierSet()) & edit.specifier
        return asked

    @cached_property
    def constraints(self) -> tuple[str, ...]:
        return tuple(requirement.text for requirement in self._constraints)

    @cached_property
    def excludes(self) -> tuple[str, ...]:
        return (*self.spec.excludes, *(edit.package for edit in self.edits(LeaveOut)))

    @cached_property
    def pins(self) -> dict[str, str]:
        return {
            name: specifier.version
            for name, specifiers in self.specifiers.items()
            for specifier in specifiers
            if specifier.operator in ("==", "===") and "*" not in specifier.version
        }

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """For activation: "NAME=text", or a bare "NAME" to unset it."""
        chosen = dict(self.spec.variables) | {edit.name: edit.value for edit in self.edits(SetVariable)}
        chosen |= {edit.name: edit.VALUE for edit in self.edits(Placeholder)}
        return tuple(f"{name}={text}" if text else name for name, text in chosen.items())

    @cached_property
    def channels(self) -> tuple[str, ...]:
        moved = {edit.channel: edit.replacement for edit in self.edits(ReplaceChannel)}
        return tuple(dict.fromkeys(filter(None, (moved.get(channel, channel) for channel in self.spec.channels))))

    def build_edits(self, package: str) -> list[BuildEdit]:
        return sorted((edit for edit in self.edits(BuildEdit) if edit.package == package), key=lambda edit: edit.record)

    @cached_property
    def _constraints(self) -> list[Requirement]:
        moved = {edit.package for edit in self.edits(MovePin)}
        return [item for item in self.spec.constraints if item.ecosystem == "pypi" and item.name not in moved]

    def _applies(self, line: Requirement) -> bool:
        read = parsed(line) if ";" in line.text else None
        return not read or self.target.applies(read.marker, minor_of(self.python))

    @cached_property
    def _edited(self) -> tuple[Requirement, ...]:
        requirements = list(self.spec.requirements)
        for kind in (RewriteLine, FromConda, FromPypi, MovePin):
            edits = {
                edit.package: edit
                for edit in self.edits(RewriteLine, FromConda, FromPypi, MovePin)
                if type(edit) is kind
            }
            edited = (_apply(edits[item.name], item) if item.name in edits else item for item in requirements)
            requirements = [item for item in edited if item.text]
        named = {requirement.name for requirement in self.spec.requirements}
        indirect = [edit for edit in self.edits(FromConda) if edit.package not in named]
        return (*requirements, *(_written(edit.requirement, "conda", Origin(self.spec.path, 0)) for edit in indirect))


def _apply(edit: RewriteLine | FromConda | FromPypi | MovePin, line: Requirement) -> Requirement:
    match edit:
        case MovePin() if line.ecosystem == "pypi" and (read := parsed(line)):
            read.specifier = SpecifierSet(edit.specifier)
            return _changed(line, str(read), "pypi")
        case MovePin():
            return _changed(line, line.name + edit.specifier, line.ecosystem)
        case RewriteLine():
            return line if edit.requirement == line.text else _changed(line, edit.requirement, line.ecosystem)
    return _written(edit.requirement, "conda" if isinstance(edit, FromConda) else "pypi", line.origin)


def _changed(line: Requirement, text: str, ecosystem: Ecosystem) -> Requirement:
    """Give a line a new text. It keeps its index and options while it names the same package, but not its hashes."""
    new = _written(text, ecosystem, line.origin)
    if new.name != line.name:
        return new
    return replace(line, text=text, version=new.version, build=None, mended=None, hashes=(), files=(), any_of=())


def _written(text: str, ecosystem: Ecosystem, origin: Origin) -> Requirement:
    name, version = re.findall(r"^(?:\S+::)?([\w.-]*)(?:\[.*?\])?\s*(?:==?\s*([\w.+!*-]+))?", text)[0]
    name = name.lower() if ecosystem == "conda" else canonicalize_name(name)
    return Requirement(name=name, text=text, origin=origin, ecosystem=ecosystem, version=version or None)
