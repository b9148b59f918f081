"""Reading Pipfile and Pipfile.lock."""

from stackmend.model.spec import Spec
from stackmend.specs.project import Project
from stackmend.specs.source import Source
from stackmend.specs.toml.document import Document, JsonDocument, Key
from stackmend.specs.toml.entries import add_entry
from stackmend.specs.toml.indexes import read_pipenv_sources

_SETTINGS = ("source", "requires", "scripts", "pipenv", "_meta")  # every other table is a category of packages


def read_pipfile(source: Source) -> Spec:
    document, project = Document(source), Project(source)
    read_pipenv_sources(project.builder, document, ("source",))
    _read_packages(project, document, ("requires",))
    if document.get(("pipenv", "allow_prereleases")):
        project.builder.set_option("pre", True)
    return project.spec("pipfile")


def read_lock(source: Source) -> Spec:
    document, project = JsonDocument(source), Project(source)
    read_pipenv_sources(project.builder, document, ("_meta", "sources"))
    _read_packages(project, document, ("_meta", "requires"))
    return project.spec("pipfile-lock")


def _read_packages(project: Project, document: Document, requires: Key) -> None:
    for table, entries in document.data.items():
        if table not in _SETTINGS and isinstance(entries, dict):
            category = "dev" if table == "develop" else table.removesuffix("-packages")
            group = None if table in ("packages", "default") else project.group(category, "group")
            for name in entries:
                add_entry(project, document, (table, name), group)
    versions = document.table(*requires)
    python = str(versions.get("python_full_version") or versions.get("python_version") or "")
    project.builder.python = (f"=={python}.*" if python.isdigit() else python) or None
