"""Which packages the code imports and nobody listed."""

from collections.abc import Collection, Iterator

from packaging.utils import canonicalize_name

from stackmend.knowledge.names import (
    companions_of,
    is_heavy_import,
    is_well_known,
    meant_project,
    providers_of,
    stem_of,
)
from stackmend.knowledge.stdlib import is_standard
from stackmend.model.project import Gap, Need, Preference, Project, Use


def gaps(
    project: Project, have: Collection[str], needs: tuple[Need, ...] = ("needed",), *, each_file: bool = False
) -> tuple[Gap, ...]:
    """Find what the code imports and none of the PyPI packages in `have` provides, with one gap a package.

    With `each_file`, a package has a gap for each file that imports it. Where no file lists any requirements, light
    packages that the code imports inside its functions count too.
    """
    present = {*have, *filter(None, map(meant_project, have)), *project.own_names}
    stems = set(map(stem_of, present))
    # What no table knows may well provide the module of its first word, as taming-transformers does.
    guessed = stems | {name.partition("-")[0] for name in present if not is_well_known(name)}
    is_unlisted = not project.specs[0].path.exists()
    found: dict[tuple[str, str], Gap] = {}
    for use in project.code.uses if project.code else ():
        is_needed = use.need in needs
        if not is_needed and not (is_unlisted and use.need == "lazy"):
            continue
        for gap in _gaps_of(project, use, present, stems, guessed):
            if is_needed or (gap.package and not gap.url and not is_heavy_import(use.module.partition(".")[0])):
                found.setdefault((gap.package or gap.module, use.file if each_file else ""), gap)
    return tuple(found.values())


def _gaps_of(project: Project, use: Use, present: set[str], stems: set[str], guessed: set[str]) -> Iterator[Gap]:
    top = use.module.partition(".")[0]
    if is_standard(top):
        return
    providers = providers_of(use.name)
    if present.isdisjoint(providers) and stem_of(top) not in (stems if providers else guessed):
        package, url = _source(project, use.name)
        yield Gap(use=use, module=top, package=package, url=url)
    for package in companions_of(use.name):
        if package not in present:
            yield Gap(use=use, module=package, package=package, companion=True)


def package_for(project: Project, module: str) -> str | None:
    """Name the package on the index that may be installed for a module, if anything vouches for one."""
    top = module.partition(".")[0]
    if is_standard(top) or (project.code and top in project.code.local_modules):
        return None
    package, url = _source(project, module)
    return None if url else package


def _source(project: Project, name: str) -> tuple[str | None, str | None]:
    """Choose a module's package, and its address if that is no index: as the notes have it, or else the best known."""
    providers = providers_of(name)
    if not project.own_names.isdisjoint((*providers, canonicalize_name(name.partition(".")[0]))):
        return None, None
    if providers:
        vouched = {found.name for found in project.preferences if found.specifier}
        return next((package for package in providers if package in vouched), providers[0]), None
    alike: list[Preference] = [
        item for item in project.preferences if stem_of(item.name) == stem_of(name.split(".")[0])
    ]
    return (alike[0].name, alike[0].url) if alike else (None, None)
