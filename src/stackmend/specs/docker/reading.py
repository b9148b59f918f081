"""Reading a Dockerfile as the Python environment of its final image."""

import re
from collections.abc import Iterable
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stackmend.model.spec import DEFAULT_INDEX, Ecosystem, Group, Requirement, SourceHints, Spec
from stackmend.specs.builder import SpecBuilder
from stackmend.specs.docker.stage import Step
from stackmend.specs.docker.trace import trace
from stackmend.specs.pip.requirement import named, split
from stackmend.specs.shell import UNKNOWN
from stackmend.specs.source import Source

_OF_THE_IMAGE = re.compile(
    r"""(DEBIAN|DEBCONF|APT|LC|NVIDIA|PIP|UV|POETRY|PIPENV|PDM|CONDA|MAMBA|PYENV|LD|BASH|NB|GIT|PROMPT)_\w+
    |LANG(UAGE)?|TZ|TERM|HOME|USER\w*|[UG]ID|SHELL|ENV|IFS|PS\d|PORT|HOST(NAME)?|DISPLAY|VIRTUAL_ENV
    |PYTHON(UNBUFFERED|DONTWRITEBYTECODE|FAULTHANDLER|IOENCODING|STARTUP)
    |\w*(PATH|_HOME|_DIR|_ROOT|_PROXY|_URL|(?<!_PRETEND)_VERSION|_VER)
    |\w*(KEY|SECRET|TOKEN(?!IZER)|PASSW|CREDENTIAL|AUTH)\w*""",
    re.VERBOSE | re.IGNORECASE,
)


def read_dockerfile(source: Source) -> Spec:
    *earlier, final = trace(source)
    builder = SpecBuilder(source.path)
    builder.variables = _portable(final.environment.items())
    hints: list[SourceHints] = []
    # pip's index holds for one command. Where the steps differ in it, each requirement is pinned to its step's.
    indexes = [step.found.index for step in final.steps if step.tool == "pip" and step.found.requirements]
    is_mixed = len({(index.index_url, index.extra_index_urls) for index in indexes}) > 1
    for step in final.steps:
        index = step.found.index
        if step.tool == "pip" and is_mixed and index.index_url:
            index = replace(index, index_url=None, extra_index_urls=(index.index_url, *index.extra_index_urls))
            index = replace(index, strategy="first-match")
        builder.absorb(replace(step.found, requirements=(), index=index))
        hints += _hints(step, builder)
    builder.requirements = _installed(final.steps, pin=is_mixed)
    seen = set(final.steps)
    for stage in earlier:  # what only another target installs is a group named after its stage
        if own := _installed([step for step in stage.steps if step not in seen], pin=is_mixed):
            builder.groups.append(Group(name=stage.name, kind="group", label=stage.name))
            builder.requirements += [replace(item, group=stage.name) for item in own]
            builder.files |= dict.fromkeys(item.origin.path for item in own)
        seen.update(stage.steps)
    uses_conda = any(item.ecosystem == "conda" for item in builder.requirements)
    system_python = final.image.distribution_python if final.has_system_python and not uses_conda else None
    builder.python = final.python or system_python
    builder.python_line = next((step.found.python_line for step in final.steps if step.found.python_line), None)
    origin = source.origin(final.start.start)
    preinstalled = tuple(named(f"{name}=={version}", origin) for name, version in final.image.packages)
    return builder.spec(
        "dockerfile",
        base_image=None if UNKNOWN in final.reference else final.reference,
        cuda=final.image.cuda,
        preinstalled=preinstalled,
        hints=tuple(hints),
    )


def _portable(variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Keep the variables that mean the same outside the image: no folders, housekeeping or secrets."""
    return {
        name: value
        for name, value in variables
        if re.fullmatch(r"[A-Za-z_]\w{0,200}", name, re.ASCII)
        and not _OF_THE_IMAGE.fullmatch(name)
        and not re.search(rf"(^|[\s:=,]|-[IL])~?/|{UNKNOWN}|\bpip\b|\bapt-get\b", value)
    }


def _hints(step: Step, builder: SpecBuilder) -> list[SourceHints]:
    """Collect the build variables of a step such as `HOROVOD_WITH_MPI=1 pip install horovod`."""
    variables = _portable(step.variables)
    if step.tool != "pip" or not variables:
        return []
    if not all(item.name for item in step.found.requirements):
        builder.variables |= variables
        return []
    return [SourceHints(package=item.name, variables=tuple(variables.items())) for item in step.found.requirements]


def _installed(steps: list[Step], *, pin: bool) -> list[Requirement]:
    """Return what is installed after the steps. A later pin replaces an earlier one."""
    lines: dict[tuple[Ecosystem, str], list[Requirement]] = {}
    for step in steps:
        for name in step.removes:
            lines.pop(("pypi", name), None)
        own: dict[tuple[Ecosystem, str], list[Requirement]] = {}
        for item in _pinned_to_index(step) if pin else step.found.requirements:
            own.setdefault((item.ecosystem, canonicalize_name(item.name) or item.text), []).append(
                replace(item, group=None)
            )
        for key, new in own.items():
            kept = [old for old in lines.get(key, [])[-20:] if _survives(old, new[-1], step.upgrades)]
            if kept and not step.upgrades:  # it is there already, from the earlier step's index
                new = [replace(item, index=kept[0].index) for item in new]
            no_deps = all(item.no_deps for item in kept + new)
            lines[key] = list(
                dict.fromkeys(
                    replace(item, no_deps=no_deps, index=new[-1].index if pin else item.index) for item in kept + new
                )
            )
    return [item for items in lines.values() for item in items]


def _pinned_to_index(step: Step) -> list[Requirement]:
    """Return a step's requirements, each pinned to the step's index if that is its only source."""
    index = step.found.index
    if step.tool != "pip" or index.extra_index_urls or index.find_links:
        return list(step.found.requirements)
    return [
        item
        if item.index or not item.name or split(item.text).url
        else replace(item, index=index.index_url or DEFAULT_INDEX)
        for item in step.found.requirements
    ]


def _survives(old: Requirement, new: Requirement, upgrades: bool) -> bool:
    if old.text == new.text or old.text.lower() == old.name:
        return True
    if upgrades or new.version or "://" in new.text:
        return False
    if new.ecosystem == "conda" or not (bounds := split(new.text).specifier):
        return "<" not in new.text and ">" not in new.text
    return bool(old.version) and SpecifierSet(bounds).contains(old.version or "", prereleases=True)
