"""`bin/activate`, the same for a venv and a conda prefix, and needing neither stackmend nor conda."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from stackmend.store.environments import activation_mark
from stackmend.system.files import write_atomically

_SCRIPT = """\
# Use with `. {shown}/bin/activate`. `deactivate` undoes it.

if [ "$(command -v deactivate)" = deactivate ]; then deactivate; fi

_stackmend_saved=
_stackmend_save() {{
    eval "_stackmend_old_$1=\\${{$1-}} _stackmend_had_$1=\\${{$1+yes}}"
    _stackmend_saved="$1 $_stackmend_saved"
}}
deactivate() {{
{undo}    for _stackmend_name in $(echo "$_stackmend_saved"); do
        if eval "[ -n \\"\\$_stackmend_had_$_stackmend_name\\" ]"; then
            eval "$_stackmend_name=\\$_stackmend_old_$_stackmend_name"
        else
            unset "$_stackmend_name"
        fi
        unset "_stackmend_old_$_stackmend_name" "_stackmend_had_$_stackmend_name"
    done
    unset _stackmend_saved _stackmend_name
    unset -f deactivate _stackmend_save
    hash -r 2>/dev/null || true
}}
for _stackmend_name in {saved}; do _stackmend_save "$_stackmend_name"; done

{body}
if [ -n "${{PS1-}}" ] && [ -z "${{VIRTUAL_ENV_DISABLE_PROMPT-}}" ]; then PS1="({shown}) $PS1"; fi
hash -r 2>/dev/null || true

# While this mark is recent, a rebuild keeps these files for the job that may be using them.
[ -n "${{STACKMEND_PROBING-}}" ] || touch {mark} 2>/dev/null || true
"""


def write_activation(
    generation: Path,
    variables: Sequence[str],
    conda_prefix: Path | None = None,
    hooks: tuple[str, str] = ("", ""),
    *,
    with_libraries: bool = False,
) -> None:
    """`conda_prefix` is the generation itself, or a folder of libraries that were supplied to a venv.

    `hooks` are the lines that activate and deactivate it.
    """
    front = {"PATH": [generation / "bin"]}
    if conda_prefix and (with_libraries or conda_prefix != generation):
        front = {
            "PATH": [*dict.fromkeys([generation / "bin", conda_prefix / "bin"])],
            "LD_LIBRARY_PATH": [conda_prefix / "lib"],
        }
    lines = ["unset PYTHONHOME"]
    for name, folders in front.items():
        lines.append(f'export {name}={shlex.quote(":".join(map(str, folders)))}"${{{name}:+:${name}}}"')
    if conda_prefix != generation:
        lines.append(f"export VIRTUAL_ENV={shlex.quote(str(generation))}")
    lines.append(hooks[0])
    settings = [variable.replace("${PREFIX}", str(conda_prefix)).partition("=") for variable in variables]
    lines += [f"export {name}={shlex.quote(text)}" if sign else f"unset {name}" for name, sign, text in settings]
    saved = dict.fromkeys([*front, "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PS1", *(item[0] for item in settings)])
    # A prompt expands what is in it, so the name shown there is cut down to harmless characters.
    shown = "".join(letter if letter.isalnum() or letter in "._-" else "_" for letter in generation.parent.name)
    mark = shlex.quote(str(activation_mark(generation)))
    body = "\n".join(filter(None, lines))
    script = _SCRIPT.format(shown=shown, saved=" ".join(saved), body=body, undo=hooks[1], mark=mark)
    write_atomically(generation / "bin/activate", script)
