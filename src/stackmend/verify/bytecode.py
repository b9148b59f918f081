"""We may leave no bytecode in an environment, and without it each process would compile the whole of torch again."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from stackmend.verify.environment import Environment


@contextmanager
def bytecode_kept_aside(environment: Environment, packages: Iterable[str]) -> Iterator[Environment]:
    """Python then ignores what is installed, so this is only done if one of `packages` has none that it can use."""
    major, minor = map(int, environment.markers["python_version"].split("."))
    sources = (Path(folder, package, "__init__.py") for package in packages for folder in environment.path)
    lacking = (source.exists() and not _is_compiled(source, f"cpython-{major}{minor}") for source in sources)
    if not (environment.variables.get("PYTHONDONTWRITEBYTECODE") and (major, minor) >= (3, 8) and any(lacking)):
        yield environment
        return
    with tempfile.TemporaryDirectory(prefix="stackmend-") as folder:
        aside = {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        yield replace(environment, variables={**environment.variables, **aside})


def _is_compiled(source: Path, tag: str) -> bool:
    """uv installs no bytecode, and that in a conda package is often stale. The header is PEP 552's."""
    try:
        header = (source.parent / "__pycache__" / f"{source.stem}.{tag}.pyc").read_bytes()[:12]
    except OSError:
        return False
    return any(header[4:8]) or int.from_bytes(header[8:], "little") == int(source.stat().st_mtime)
