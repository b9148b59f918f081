"""Modulefiles that do what `bin/activate` does: in Tcl for Environment Modules, and in Lua for Lmod.

Activation runs shell code, conda packages' own included, so its effect is observed rather than parsed.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from stackmend.model.edit import Placeholder
from stackmend.model.errors import StackmendError
from stackmend.system import process
from stackmend.system.files import write_atomically

_EARLIER = "/stackmend-earlier-value"
# The shell's own state, and what is only kept for `deactivate`.
_IGNORED = re.compile(r"_.*|PS1|PWD|OLDPWD|SHLVL|CONDA_BACKUP_.*|.*_CONDA_BACKUP|.*\W.*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Step:
    command: str  # as Tcl spells it
    variable: str
    value: str | None = None
    separator: str = ":"


def write_modulefile(path: Path, env: Path, description: str) -> None:
    """Write `path` and `path`.lua. Lmod can read Tcl too, but garbles what is not ASCII in it."""
    steps, description = list(_steps(env)), " ".join(description.split())
    origin = "Written by stackmend from what bin/activate does. The next build replaces it."
    tcl = ["#%Module1.0", f"# {origin}", f"module-whatis {_tcl(description)}", f"conflict {_tcl(path.parent.name)}"]
    lua = [f"-- {origin}", f"whatis({_lua(description)})"]
    write_atomically(path.with_name(f"{path.name}.lua"), "\n".join([*lua, *map(_lua_line, steps), ""]))
    write_atomically(path, "\n".join([*tcl, *map(_tcl_line, steps), ""]))


def _steps(env: Path) -> Iterator[_Step]:
    bare = {"PATH": os.defpath, "HOME": os.environ.get("HOME", "/")}
    fresh = _activated(env, bare)
    touched = {name for name, value in fresh.items() if value not in (bare.get(name), Placeholder.VALUE)}
    touched |= {"PYTHONHOME", "PYTHONPATH"}
    # Starting from a marker shows whether a variable is replaced, extended or removed.
    marked = dict.fromkeys(touched, _EARLIER) | {"PATH": f"{_EARLIER}:{os.defpath}"}
    extended = _activated(env, bare | marked)
    for name in sorted(touched):
        if "\n" in fresh.get(name, ""):  # Lmod 8 can hand what follows a line break to the shell as a command
            raise StackmendError(f"activation gives {name} a value of several lines, which a module cannot set safely")
        if name not in extended:
            yield _Step("unsetenv", name)
        elif marked[name] in extended[name] and marked[name] != extended[name]:
            before, _, after = extended[name].partition(marked[name])
            if before[:-1]:
                yield _Step("prepend-path", name, before[:-1], separator=before[-1])
            if after[1:]:
                yield _Step("append-path", name, after[1:], separator=after[0])
        elif name in fresh:  # replaced, or given a default
            yield _Step("setenv", name, fresh[name])


def _activated(env: Path, start: Mapping[str, str]) -> dict[str, str]:
    script = 'dump=$2; . "$1" && /usr/bin/env -0 >"$dump"'
    with tempfile.NamedTemporaryFile() as dump:
        ran = process.run(["/bin/sh", "-c", script, "sh", env / "bin" / "activate", dump.name], env=start, timeout=120)
        if not ran.ok:
            raise StackmendError(f"{env}/bin/activate failed: {ran.output.strip() or f'exit status {ran.code}'}")
        # Name the environment by its link: the generation behind it is replaced by the next build.
        text = os.fsdecode(dump.read()).replace(str(env.resolve()), str(env))
    variables = (entry.partition("=") for entry in text.split("\0") if entry)
    return {name: value for name, _, value in variables if not _IGNORED.fullmatch(name)}


def _tcl_line(step: _Step) -> str:
    delimiter = "" if step.separator == ":" else f" --delim {_tcl(step.separator)}"
    return f"{step.command}{delimiter} {step.variable}" + ("" if step.value is None else f" {_tcl(step.value)}")


def _lua_line(step: _Step) -> str:
    arguments = [step.variable, step.value, None if step.separator == ":" else step.separator]
    return f"{step.command.replace('-', '_')}({', '.join(_lua(text) for text in arguments if text is not None)})"


def _tcl(text: str) -> str:
    return '"' + re.sub(r'[\\"$\[\]{}]', r"\\\g<0>", text).replace("\r", r"\r") + '"'


def _lua(text: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", text).replace("\r", r"\r") + '"'
