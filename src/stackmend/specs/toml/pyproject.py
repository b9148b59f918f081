"""Reading pyproject.toml: the standard tables, and those of Poetry, uv and PDM."""

import re
from collections import defaultdict
from dataclasses import replace

from packaging.utils import canonicalize_name

from stackmend.model.spec import Requirement, Spec
from stackmend.specs.builder import Unreadable
from stackmend.specs.pip.requirement import all_of, fault_in, split
from stackmend.specs.poetry import python_specifier_of
from stackmend.specs.project import Project
from stackmend.specs.source import Source
from stackmend.specs.toml.document import Document, Key
from stackmend.specs.toml.entries import add_entry, read_entry
from stackmend.specs.toml.indexes import read_pdm_sources, read_poetry_sources
from stackmend.specs.toml.uv import UV, UvProject

POETRY = ("tool", "poetry")
_PDM = ("tool", "pdm", "resolution")


def read_pyproject(source: Source) -> Spec:
    document = Document(source)
    project = Project(source, document.text("project", "name") or document.text(*POETRY, "name"))
    project.builder.python = document.text("project", "requires-python").replace(" ", "") or None
    for extra in (*document.table("project", "optional-dependencies"), *document.table(*POETRY, "extras")):
        project.group(extra, "extra")
    read_array(project, document, ("project", "dependencies"), None)
    for extra in document.table("project", "optional-dependencies"):
        read_array(project, document, ("project", "optional-dependencies", extra), project.group(extra, "extra"))
    read_array(project, document, ("tool", "flit", "metadata", "requires"), None)
    if document.table("tool", "pixi"):
        project.builder.report_unapplied("[tool.pixi]", document.origin(("tool", "pixi")))
    _read_dynamic(project, document)
    read_poetry_sources(project.builder, document)
    _read_poetry(project, document)
    for table in (("dependency-groups",), ("tool", "pdm", "dev-dependencies")):
        for name in document.table(*table):
            read_array(project, document, (*table, name), project.group(name, "group"))
    if document.array(*UV, "dev-dependencies"):
        read_array(project, document, (*UV, "dev-dependencies"), project.group("dev", "group"))
    _read_pdm(project, document)
    UvProject(project, document).apply()
    for_build = tuple(
        requirement
        for key in document.keys_in("build-system", "requires")
        if not fault_in(text := document.text(*key))
        for requirement in project.parse(text, document.origin(key))
    )
    format = "pyproject-poetry" if uses_poetry(document) else "pyproject-pep621"
    return project.spec(format, build_requirements=for_build)


def uses_poetry(document: Document) -> bool:
    return bool(document.table(*POETRY)) and document.get(("project", "dependencies")) is None


def read_array(project: Project, document: Document, key: Key, group: str | None) -> None:
    if isinstance(document.get(key), dict):  # Poetry's form under the standard's heading
        for name in document.table(*key):
            add_entry(project, document, (*key, name), group)
        return
    for at, item in enumerate(document.array(*key)):
        if isinstance(item, dict):
            project.include(group, project.group(document.text(*key, at, "include-group"), "group"))
        elif text := document.text(*key, at).strip():
            text = re.sub(r"file:///\$\{PROJECT_ROOT\}|\{root:uri\}", ".", text)  # PDM's and Hatch's
            project.add(text, document.origin((*key, at)), group)


def _read_dynamic(project: Project, document: Document) -> None:
    """Read the requirements files that the build back end takes its dependencies from."""
    setuptools = ("tool", "setuptools", "dynamic")
    lists: list[tuple[Key, str | None]] = [
        ((*setuptools, "dependencies", "file"), None),
        (("tool", "hatch", "metadata", "hooks", "requirements_txt", "files"), None),
    ]
    for extra in document.table(*setuptools, "optional-dependencies"):
        lists.append(((*setuptools, "optional-dependencies", extra, "file"), project.group(extra, "extra")))
    for key, group in lists:
        for name in document.texts(*key):
            project.add_file(name, document.origin(key), group)


def _read_poetry(project: Project, document: Document) -> None:
    extras_of = defaultdict(list)
    for extra in document.table(*POETRY, "extras"):
        for name in document.texts(*POETRY, "extras", extra):
            extras_of[canonicalize_name(split(name).name)].append(project.group(extra, "extra"))
    standard = {item.name for item in project.builder.requirements}
    for name in document.table(*POETRY, "dependencies"):
        key = (*POETRY, "dependencies", name)
        if name.lower() == "python":
            _read_python(project, document, key)
        elif canonicalize_name(name) in standard:
            _enrich(project, read_entry(project, document, key))
        elif uses_poetry(document):  # otherwise Poetry installs only what [project] lists
            optional = document.get((*key, "optional")) or document.get((*key, 0, "optional"))
            groups = (extras_of[canonicalize_name(name)] or [project.group("optional", "extra")]) if optional else [""]
            for group in groups:
                add_entry(project, document, key, group or None)
    _read_poetry_groups(project, document)


def _read_poetry_groups(project: Project, document: Document) -> None:
    tables: list[tuple[Key, str]] = [((*POETRY, "dev-dependencies"), "dev")]
    for label in document.table(*POETRY, "group"):
        tables.append(((*POETRY, "group", label, "dependencies"), label))
        for other in document.texts(*POETRY, "group", label, "include-groups"):
            project.include(project.group(label, "group"), project.group(other, "group"))
    for table, label in tables:
        for name in document.table(*table):
            if name.lower() != "python":
                add_entry(project, document, (*table, name), project.group(label, "group"))


def _read_python(project: Project, document: Document, key: Key) -> None:
    try:
        specifier = python_specifier_of(document.text(*key, "version") or str(document.get(key)))
    except Unreadable as problem:
        project.builder.report_unreadable(problem, document.origin(key))
        return
    is_version = re.fullmatch(r"==[\d.]+", specifier)
    project.builder.python = project.builder.python or (specifier[2:] if is_version else specifier) or None


def _enrich(project: Project, details: list[Requirement]) -> None:
    """Add to the requirements of [project] the source, bounds or marker that Poetry's own table gives them."""
    enriched = []
    for item in project.builder.requirements:
        if not details or item.name != details[0].name:
            enriched.append(item)
            continue
        for detail in details:
            old, new = split(item.text), split(detail.text)
            specifier = ",".join(filter(None, (old.specifier, new.specifier)))
            parts = old._replace(specifier=specifier, url=new.url or old.url, marker=all_of(old.marker, new.marker))
            origin = item.origin if parts == old else replace(item.origin, span=None)
            version = item.version or detail.version
            enriched.append(replace(detail, text=str(parts), origin=origin, version=version, group=item.group))
    project.builder.requirements = enriched


def _read_pdm(project: Project, document: Document) -> None:
    read_pdm_sources(project.builder, document)
    project.builder.excludes += map(canonicalize_name, document.texts(*_PDM, "excludes"))
    for name in document.table(*_PDM, "overrides"):
        value = document.text(*_PDM, "overrides", name)
        joint = " @ " if "://" in value else "==" if value[:1].isdigit() else ""
        project.builder.overrides += project.parse(name + joint + value, document.origin((*_PDM, "overrides", name)))
    if document.get((*_PDM, "allow-prereleases")):
        project.builder.set_option("pre", True)
