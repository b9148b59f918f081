"""Choosing the PyPI packages of a plan. uv does it; this gets it past source packages that it cannot read."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from packaging.utils import canonicalize_name

from stackmend.backends.pip_config import site_constraints
from stackmend.backends.uv import Problem, raise_if_blocked
from stackmend.backends.wheel_files import metadata_of, write_stand_in
from stackmend.model.attempt import Failure, StageFailed
from stackmend.model.edit import Edit
from stackmend.model.finding import Evidence, Finding
from stackmend.model.lock import Archive, Built, Lock, Package
from stackmend.model.plan import Plan
from stackmend.system.process import Ran
from stackmend.workflows.assembly.bench import with_settings
from stackmend.workflows.assembly.draft import Draft
from stackmend.workflows.assembly.packages import address_of, hashed, package_at, packages_from
from stackmend.workflows.assembly.torch_choice import Entries, Offer, TorchChooser
from stackmend.workflows.assembly.workshop import Workshop

RESOLVE_SECONDS = 900.0
_UNBUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)(?:==([^`]+)| @ ([^`]+))`")
_OLD_ARCHIVE = re.compile(r"([\w.-]+)(?:==(\S+))? has a non-PEP 625.compliant source distribution filename")


class Resolver:
    def __init__(self, shop: Workshop, earlier: Lock | None) -> None:
        self._shop = shop
        self._earlier = earlier
        self.torch = TorchChooser(shop)
        self._unreadable: dict[Package, str] = {}  # source packages that uv has failed on, and with which Python

    def resolve(self, plan: Plan, draft: Draft, build: Callable[[Package], Built]) -> list[Package]:
        """Leaves out what the draft was given. `build` makes a wheel, for its metadata."""
        known = [
            item for item, python in self._unreadable.items() if python == plan.python and _surely_needed(item, plan)
        ]
        repacked = [self._repacked(edit) for edit in plan.edits("repack")]
        wheels = {package: build(package) for package in (*known, *repacked)}
        if not (plan.requirements or plan.edits("add")):
            return []
        while True:
            self._shop.step("resolving")
            variables = with_settings(os.environ, plan.variables)
            problem = self._problem(plan, draft, wheels, repacked)
            ran, entries = self._shop.uv.resolve(problem, draft.python, variables, self._shop.seconds(RESOLVE_SECONDS))
            if ran.ok:
                if "torch" not in draft.given:
                    entries = self.torch.suited(plan, entries, partial(self._with_torch, problem, draft, variables))
                chosen = packages_from([entry for entry in entries if entry["name"] not in draft.given], self._shop)
                originals = {package.name: package for package in repacked}
                return [originals.get(package.name, package) for package in chosen]
            package = self._stumbling_block(ran, plan)
            if not package or package in wheels:
                raise StageFailed(self._failure(ran, plan))
            self._unreadable[package] = plan.python
            wheels[package] = build(package)

    def _with_torch(
        self, problem: Problem, draft: Draft, variables: Mapping[str, str], offer: Offer
    ) -> tuple[Ran, Entries]:
        problem = replace(problem, constraints=[*problem.constraints, *offer.constraints])
        seconds = RESOLVE_SECONDS
        if offer.from_makers:
            problem = replace(problem, torch_build=offer.build)
            if self._shop.torch == "auto":  # nobody asked for that index, so nobody should wait for it
                variables, seconds = {**variables, "UV_HTTP_RETRIES": "0", "UV_HTTP_CONNECT_TIMEOUT": "3"}, 20
        return self._shop.uv.resolve(problem, draft.python, variables, self._shop.seconds(seconds))

    def _problem(
        self, plan: Plan, draft: Draft, wheels: Mapping[Package, Built], repacked: Sequence[Package]
    ) -> Problem:
        described: dict[Package, dict[str, Any]] = {item: metadata_of(built.wheel) for item, built in wheels.items()}
        names = {address_of(item): facts["name"] for item, facts in described.items() if item.source or item.direct}
        requirements = []
        for item in plan.requirements:
            # uv builds an address that has no name, just to learn it.
            named = next((f"{name} @ {url}" for url, name in names.items() if _same_place(item.text, url)), item.text)
            requirements.append(f"-e {named}" if item.editable else named)
        stand_ins = {name: write_stand_in(found, self._shop.scratch) for name, found in draft.given.items()}
        stand_ins |= {package.name: wheels[package].wheel for package in repacked}
        return Problem(
            requirements=[*requirements, *(edit.package + edit.value for edit in plan.edits("add"))],
            constraints=[
                *plan.constraints,
                *(edit.package + edit.value for edit in plan.edits("bound")),
                *(f"{name} @ {wheel.as_uri()}" for name, wheel in stand_ins.items()),
            ],
            constraint_files=site_constraints(),
            overrides=[(edit.package, edit.value) for edit in plan.edits("override")],
            metadata=[facts | {"version": item.version or facts["version"]} for item, facts in described.items()],
            preferences=_preferences(self._earlier, plan) if self._earlier else (),
        )

    def _stumbling_block(self, ran: Ran, plan: Plan) -> Package | None:
        self._shop.check_clock()
        raise_if_blocked(ran)
        name, version, address = next(iter(_UNBUILT.findall(ran.output)), ("", "", ""))
        if "The build backend returned an error" in ran.output and not name:  # uv had yet to learn the name
            begun = re.findall(r"^ *Building (\S+://\S+)$", ran.output, re.MULTILINE)
            address = next((url for url in begun if f"Built {url}" not in ran.output), "")
        if address:
            editable = any(item.editable and _same_place(item.text, address) for item in plan.requirements)
            return package_at(address, canonicalize_name(name), self._shop, editable=editable)
        archive = self._sdist(name, version) if name else None
        return Package(name=name, version=version, sdist=archive) if archive else None

    def _failure(self, ran: Ran, plan: Plan) -> Failure:
        headline = "resolving did not end" if ran.timed_out else "the requirements do not resolve"
        for match in _OLD_ARCHIVE.finditer(ran.output):
            name, releases = match[1], self._shop.index.releases(match[1])
            version = match[2] or plan.pins.get(name) or (str(releases[-1].version) if releases else "")
            if self._sdist(name, version):
                finding = Finding(
                    rule="old-archive-format",
                    kind="build-tooling",
                    package=name,
                    summary=f"{name} {version} comes only in a kind of archive that uv no longer reads",
                    evidence=(Evidence(0, match[0]),),
                    fixes=(f"Build its wheel first: pip wheel --no-deps {name}=={version}",),
                    remedies=((Edit("repack", name, version),),),
                )
                return Failure(stage="resolve", headline="", package=name, log=ran.output, findings=(finding,))
        return Failure(stage="resolve", headline=headline, log=ran.output)

    def _repacked(self, edit: Edit) -> Package:
        return Package(name=edit.package, version=edit.value, sdist=self._sdist(edit.package, edit.value))

    def _sdist(self, name: str, version: str) -> Archive | None:
        if not self._shop.index.sdist(name, version):
            self._shop.index.refresh(name)
        archive = self._shop.index.sdist(name, version)
        return archive and hashed(archive, self._shop)


def _preferences(earlier: Lock, plan: Plan) -> list[tuple[str, str]]:
    """A version that only a bound held back goes free with that bound, or the bound would seem to be idle."""
    freed = {change.edit.package for change in earlier.changes if change.edit.kind in ("bound", "add")}
    freed -= {edit.package for edit in plan.edits("bound", "add")} | {
        name for name, asked in plan.specifiers.items() if asked
    }
    return [(package.name, package.version) for package in earlier.packages if package.name not in freed]


def _surely_needed(package: Package, plan: Plan) -> bool:
    """Then it is built at once, without watching uv fail on it again."""
    if package.source or package.direct:
        return any(_same_place(item.text, address_of(package)) for item in plan.requirements)
    return plan.pins.get(package.name) == package.version


def _same_place(requirement: str, address: str) -> bool:
    def bare(text: str) -> str:
        return re.sub(r"^(?:[\w.\[\],-]+ ?@ ?)?(?:file://)?|(?:@HEAD)?/?(?:#.*)?$", "", text.replace("%20", " "))

    return bare(requirement) == bare(address)
