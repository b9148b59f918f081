"""Find what a set of versions lacks for the user's code, or for each other, before anything is downloaded."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackmend.checks.imports import gaps
from stackmend.knowledge import history, torch
from stackmend.knowledge.clashes import clashes_in
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Failure
from stackmend.model.edit import AddPackage, Bound, Edit
from stackmend.model.finding import Evidence, Finding
from stackmend.model.history import Lifetime, Span
from stackmend.model.plan import Plan
from stackmend.model.project import Use
from stackmend.model.version import as_version, numbers


def foreseen(plan: Plan, versions: Mapping[str, str], index: Releases) -> list[Failure]:
    """List the packages that the code imports and `versions` lacks; failing those, the versions that will not do."""
    if not (plan.policy.repair and plan.policy.package_rules):
        return []
    missing = list(_missing_packages(plan, versions, index)) if plan.project else []
    return (
        missing
        or list(_missing_names(plan, versions, index))
        or list(_unpaired_companions(plan, versions, index))
        or list(_clashing_calls(plan, versions, index))
    )


def _missing_packages(plan: Plan, versions: Mapping[str, str], index: Releases) -> Iterator[Failure]:
    assert plan.project
    found = [gap for gap in gaps(plan.project, versions) if not gap.url and gap.module not in plan.waived]
    index.prefetch(gap.package for gap in found if gap.package)
    preferred = {item.name: item.specifier for item in plan.project.preferences}
    for gap in found:
        if gap.package and index.of(gap.package):
            specifier = preferred.get(gap.package, "") if follows_notes(plan) else ""
            specifier = specifier if index.is_installable(gap.package, specifier) else ""
            reason = f"needs it for {gap.use.module}" if gap.companion else "imports it"
            summary = f"{gap.use.place} {reason}"
            yield _failure("missing-package", AddPackage(gap.package, specifier), summary, gap.module, gap.use)


def follows_notes(plan: Plan) -> bool:
    """Tell whether the versions in a README count. Beside the spec of a current project, they do not."""
    return plan.as_of is not None or not plan.spec.path.exists()


def names_outside_core(plan: Plan) -> list[Lifetime]:
    """List the names that some releases of their package lack, and that no script needs to start."""
    return [found for uses in _lifetimes(plan).values() for found, use in uses.items() if use.file not in plan.core]


def _lifetimes(plan: Plan) -> dict[str, dict[Lifetime, Use]]:
    """Map each package to the needed names that some of its releases lack, each with its most vital use."""
    lifetimes: dict[str, dict[Lifetime, Use]] = defaultdict(dict)
    first_uses: dict[tuple[str, str | None], Use] = {}
    uses = plan.project.code.uses if plan.project and plan.project.code else ()
    for use in sorted(uses, key=lambda use: use.file not in plan.core):
        for keyword in (None, *use.keywords) if use.needed else ():
            first_uses.setdefault((use.name, keyword), use)
    for (name, keyword), use in first_uses.items():
        if (found := history.lifetime(name, keyword)) and found.name not in plan.waived:
            lifetimes[found.package].setdefault(found, use)
    return lifetimes


def _missing_names(plan: Plan, versions: Mapping[str, str], index: Releases) -> Iterator[Failure]:
    for package, uses in _lifetimes(plan).items():
        version = as_version(versions.get(package))
        is_free = package not in plan.pins and package not in plan.policy.provided
        if version and is_free and (failure := _better_version(package, version, uses, plan, index)):
            yield failure


def _better_version(
    package: str, current: Version, uses: Mapping[Lifetime, Use], plan: Plan, index: Releases
) -> Failure | None:
    """Bound a package to the releases that have most of the names, as near to `current` as can be."""

    def count(version: Version) -> int:
        return sum(lifetime.has(version) for lifetime in uses)

    if count(current) == len(uses):
        return None
    allowed = [item.version for item in index.matching(package, plan.specifiers.get(package))]
    nearest_first = [item for item in reversed(allowed) if item < current] + [
        item for item in allowed if item > current
    ]
    best = max([current, *nearest_first], key=count)
    gained = [lifetime for lifetime in uses if lifetime.has(best) and not lifetime.has(current)]
    if not gained:
        return None
    spans = [lifetime.nearest(best) for lifetime in uses if lifetime.has(best) and best in lifetime.nearest(best)]
    until = min((span.until for span in spans if span.until), default=None)
    if best < current:
        span, decisive = Span(until=until), min(gained, key=lambda item: item.nearest(best).until or current)
    else:
        decisive = max(gained, key=lambda item: item.nearest(best).since or current)
        span = Span(decisive.nearest(best).since, until)
    if current in span or best not in span:  # the second, where the source of `best` does not tell
        return None
    use, keyword = uses[decisive], f"({decisive.keyword}=…)" if decisive.keyword else ""
    summary = f"{use.place} uses {decisive.name}{keyword}"
    return _failure("missing-name", Bound(package, span.specifier), summary, decisive.name, use)


def _unpaired_companions(plan: Plan, versions: Mapping[str, str], index: Releases) -> Iterator[Failure]:
    """Find a companion that is too new for torch, and whose metadata does not say so."""
    for name in torch.COMPANIONS if versions.get("torch") else ():
        misfit = torch.misfit(name, versions["torch"])
        if not misfit or numbers(misfit) != numbers(versions.get(name, "")) or name in plan.policy.provided:
            continue
        cap = Span(until=Version(misfit)).specifier
        if index.matching(name, SpecifierSet(cap) & plan.wanted.get(name, "")):
            summary = f"{name} {versions[name]} does not work with torch {versions['torch']}"
            yield _failure("torch-companion-unpinned", Bound(name, cap), summary)


def _clashing_calls(plan: Plan, versions: Mapping[str, str], index: Releases) -> Iterator[Failure]:
    """Cap a dependency with which one of the code's calls fails. Where the user names what must run, that decides."""
    code = plan.project and plan.project.code
    if not code or code.strict:
        return
    for clash in clashes_in(versions):
        use = next((use for use in code.uses if use.needed and clash.breaks(use.name)), None)
        name, capped = clash.dependency, SpecifierSet(clash.cap) & plan.wanted.get(clash.dependency, "")
        is_free = name not in plan.policy.provided
        if use and use.name not in plan.waived and is_free and index.ready(name, plan.python, capped):
            summary = f"{use.place} uses {use.name}, and {clash.summary}"
            yield _failure("fails-on-first-use", Bound(name, clash.cap), summary, use.name, use)


def _failure(rule: str, edit: Bound, summary: str, name: str = "", use: Use | None = None) -> Failure:
    edits: tuple[Edit, ...] = (edit,)
    finding = Finding(
        rule=rule,
        kind="import",
        package=edit.package,
        summary=summary,
        evidence=(Evidence(0, f"{use.place}: {use.name}"),) if use else (),
        advice=(f"Require {edit.package}{edit.specifier}.",),
        candidate_edits=(edits,),
    )
    headline = (
        f"{edit.package} is not listed" if isinstance(edit, AddPackage) else f"{edit.package}{edit.specifier} is needed"
    )
    return Failure(stage="gaps", headline=headline, package=edit.package, findings=(finding,), needed_for=name)
