"""A spec with changes made to it: what one attempt tries."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Pep508
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stackmend.model.change import Change
from stackmend.model.edit import Edit, EditKind
from stackmend.model.spec import Ecosystem, Origin, Requirement, Spec


def project_in(text: str) -> str:
    """The name that a requirement or a conda spec starts with."""
    return canonicalize_name(re.split(r"[^\w.-]", text.rpartition("::")[2], maxsplit=1)[0])


def parsed(requirement: Requirement) -> Pep508 | None:
    """`None` for a bare path or URL."""
    try:
        return Pep508(requirement.text)
    except InvalidRequirement:
        return None


def minor_of(python: str) -> str:
    return ".".join(python.split(".")[:2])


@dataclass(frozen=True)
class Plan:
    spec: Spec
    first_python: str
    changes: tuple[Change, ...] = ()

    @cached_property
    def identity(self) -> frozenset[Edit]:
        return frozenset(change.edit for change in self.changes)

    def edits(self, *kinds: EditKind) -> list[Edit]:
        return [change.edit for change in self.changes if change.edit.kind in kinds]

    def with_changes(self, changes: Iterable[Change]) -> "Plan":
        """A change takes the place of an earlier one to the same thing."""
        slots = {_slot(change.edit): change for change in self.changes}
        for change in changes:
            earlier = slots.get(_slot(change.edit))
            if earlier and earlier.edit.kind == "add":  # bounding what was added must not take it away again
                change = replace(change, edit=replace(change.edit, kind="add"))
            slots[_slot(change.edit)] = change
        no_op = Edit("python", value=minor_of(self.first_python))
        return replace(self, changes=tuple(change for change in slots.values() if change.edit != no_op))

    def without(self, changes: Iterable[Change]) -> "Plan":
        dropped = {change.edit for change in changes}
        return replace(self, changes=tuple(change for change in self.changes if change.edit not in dropped))

    @cached_property
    def python(self) -> str:
        return next((edit.value for edit in self.edits("python")), self.first_python)

    @cached_property
    def requirements(self) -> tuple[Requirement, ...]:
        """The user's PyPI requirements as edited, less those whose markers rule them out."""
        markers = {"python_version": minor_of(self.python), "python_full_version": f"{minor_of(self.python)}.99"}
        return tuple(
            requirement
            for requirement in self._edited
            if requirement.ecosystem == "pypi"
            and not ((read := parsed(requirement)) and read.marker and not read.marker.evaluate(markers))
        )

    @cached_property
    def conda_requirements(self) -> tuple[Requirement, ...]:
        return tuple(requirement for requirement in self._edited if requirement.ecosystem == "conda")

    @cached_property
    def specifiers(self) -> dict[str, SpecifierSet]:
        """What the user's lines and constraints ask of each PyPI project that comes from an index."""
        asked: dict[str, SpecifierSet] = {}
        named = {requirement.name for requirement in self.requirements}
        for requirement in (*self.requirements, *(item for item in self._constraints if item.name in named)):
            if (read := parsed(requirement)) and not read.url:
                asked[requirement.name] = asked.get(requirement.name, SpecifierSet()) & read.specifier
        return asked

    @cached_property
    def constraints(self) -> tuple[str, ...]:
        return tuple(requirement.text for requirement in self._constraints)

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
        chosen = dict(self.spec.variables) | {edit.package: edit.value for edit in self.edits("variable")}
        return tuple(f"{name}={text}" if text else name for name, text in chosen.items())

    @cached_property
    def channels(self) -> tuple[str, ...]:
        moved = {edit.package: edit.value for edit in self.edits("channel")}
        return tuple(dict.fromkeys(filter(None, (moved.get(channel, channel) for channel in self.spec.channels))))

    def build_edits(self, package: str) -> list[Edit]:
        return sorted(edit for edit in self.identity if edit.changes_a_build and edit.package == package)

    @cached_property
    def _constraints(self) -> list[Requirement]:
        moved = {edit.package for edit in self.edits("move-pin")}
        return [item for item in self.spec.constraints if item.ecosystem == "pypi" and item.name not in moved]

    @cached_property
    def _edited(self) -> tuple[Requirement, ...]:
        requirements = list(self.spec.requirements)
        for kind in ("rewrite", "from-conda", "from-pypi", "move-pin"):
            edits = {edit.package: edit for edit in self.identity if edit.kind == kind}
            edited = (_apply(edits[item.name], item) if item.name in edits else item for item in requirements)
            requirements = [item for item in edited if item.text]
        named = {requirement.name for requirement in self.spec.requirements}
        indirect = [edit for edit in self.edits("from-conda") if edit.package not in named]
        return (*requirements, *(_written(edit.value, "conda", Origin(self.spec.path, 0)) for edit in indirect))


def _apply(edit: Edit, requirement: Requirement) -> Requirement:
    if edit.kind == "rewrite" and edit.value == requirement.text:
        return requirement
    if edit.kind == "move-pin" and requirement.ecosystem == "pypi" and (read := parsed(requirement)):
        read.specifier = SpecifierSet(edit.value)
        return _written(str(read), "pypi", requirement.origin)
    moved: dict[EditKind, Ecosystem] = {"from-conda": "conda", "from-pypi": "pypi"}
    text = requirement.name + edit.value if edit.kind == "move-pin" else edit.value
    return _written(text, moved.get(edit.kind, requirement.ecosystem), requirement.origin)


def _written(text: str, ecosystem: Ecosystem, origin: Origin) -> Requirement:
    name, version = re.findall(r"^(?:\S+::)?([\w.-]*)(?:\[.*?\])?\s*(?:==?\s*([\w.+!*-]+))?", text)[0]
    name = name.lower() if ecosystem == "conda" else canonicalize_name(name)
    return Requirement(name=name, text=text, origin=origin, ecosystem=ecosystem, version=version or None)


def _slot(edit: Edit) -> tuple[str, ...]:
    if edit.kind in ("build-requirement", "build-supply", "build-variable", "override"):
        return edit.kind, edit.package, project_in(edit.value)
    return {"add": "bound", "from-pypi": "rewrite"}.get(edit.kind, edit.kind), edit.package
