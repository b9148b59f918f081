"""Activate an environment: its search paths, its variables and its `bin/activate`.

The script is the same for a venv and a conda prefix, and needs neither stackmend nor conda.
"""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse
from pathlib import Path

from stackmend.model.edit import Placeholder
from stackmend.store import other_shells
from stackmend.store.pip import write_pip
from stackmend.system.files import write_atomically

# Where programs, compilers and the loader look, and the folders of a prefix that each is given.
SEARCH_PATHS = {
    "PATH": ("bin",),
    "LD_LIBRARY_PATH": ("lib",),
    "LIBRARY_PATH": ("lib",),
    "CPATH": ("include",),
    "PKG_CONFIG_PATH": ("lib/pkgconfig", "share/pkgconfig"),
    "CMAKE_PREFIX_PATH": ("",),
}
# conda's mpicc calls conda's compiler, whether or not that is installed.
MPI_COMPILERS = {"OMPI_CC": "cc", "OMPI_CXX": "c++", "MPICH_CC": "cc", "MPICH_CXX": "c++"}

# python-dotenv does not replace a variable that is set. A generation is three folders below the user's own.
_UNLESS_THE_USER_HAS_ONE = (
    '[ -n "${{{name}-}}" ] || grep -Eqs "^ *(export +)?{name} *="'
    ' .env "${{VIRTUAL_ENV:-${{CONDA_PREFIX-}}}}/../../../.env" || export {name}={text}'
)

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
            [ "$_stackmend_name" = PS1 ] || export "$_stackmend_name"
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

# bin/activate stays the one definition: these run it in sh, and take over the variables that it changed.
_FISH_SCRIPT = """\
# Use with `source {shown}/bin/activate.fish`. `deactivate` undoes it.
# It sets what bin/activate does: {saved}, and any variables of conda packages.

functions -q deactivate; and deactivate
{translate} fish | source
function _stackmend_restore_prompt; end
if test -z "$VIRTUAL_ENV_DISABLE_PROMPT"; and functions -q fish_prompt
    functions -c fish_prompt _stackmend_prompt
    function fish_prompt
        set -l prompt (_stackmend_prompt)
        printf '({shown}) '
        string join -- \\n $prompt
    end
    function _stackmend_restore_prompt
        functions -e fish_prompt
        functions -c _stackmend_prompt fish_prompt
        functions -e _stackmend_prompt
    end
end
"""
_CSH_SCRIPT = """\
# Use with `source {shown}/bin/activate.csh`. `deactivate` undoes it.
# It sets what bin/activate does: {saved}, and any variables of conda packages.

if ( "`alias deactivate`" != "" ) then
    deactivate
endif
set _stackmend_lines = `mktemp`
{translate} csh >! $_stackmend_lines:q
source $_stackmend_lines:q
\\rm -f $_stackmend_lines:q
unset _stackmend_lines
alias _stackmend_restore_prompt :
if ( $?prompt && ! $?VIRTUAL_ENV_DISABLE_PROMPT ) then
    set _stackmend_old_prompt = $prompt:q
    set prompt = "({shown}) "$prompt:q
    alias _stackmend_restore_prompt 'set prompt = $_stackmend_old_prompt:q'
endif
rehash
"""

# conda's own bin/activate takes arguments and needs conda, so a prefix that we did not make is activated by hand.
ACTIVATE_ANY_PREFIX = """
if [ -f "$prefix/pyvenv.cfg" ] || grep -qs STACKMEND_PROBING "$prefix/bin/activate"; then
    [ -f "$prefix/bin/activate" ] && STACKMEND_PROBING=1 . "$prefix/bin/activate"
else
    export CONDA_PREFIX="$prefix" PATH="$prefix/bin:$PATH"
    for script in "$prefix"/etc/conda/activate.d/*.sh; do [ -f "$script" ] && . "$script"; done
fi
case "$PATH" in "$prefix/bin:"*) ;; *) PATH="$prefix/bin:$PATH" ;; esac
"""


def write_activation(
    generation: Path,
    variables: Sequence[str],
    conda_prefix: Path | None = None,
    hooks: tuple[str, str] = ("", ""),
    *,
    with_libraries: bool = False,
) -> None:
    """Write `bin/activate`, its counterparts for fish and csh, and a `pip`.

    `conda_prefix` is the generation itself, or a folder of libraries that were supplied to a venv.
    `hooks` are the lines that activate and deactivate it.
    """
    lines = ["unset PYTHONHOME"]
    # Unlike a venv, a conda prefix lets packages under ~/.local hide its own.
    own = ["PYTHONNOUSERSITE=1"] if conda_prefix == generation else []
    if conda_prefix and (with_libraries or conda_prefix != generation):
        lines.append(prepend_line("LD_LIBRARY_PATH", conda_prefix))
    if conda_prefix and conda_prefix != generation:
        lines.append(prepend_line("PATH", conda_prefix))
    lines.append(prepend_line("PATH", generation))
    if conda_prefix != generation:
        lines.append(setting_line(f"VIRTUAL_ENV={generation}"))
    lines += [hooks[0], *(setting_line(setting, conda_prefix) for setting in (*own, *variables))]
    names = [
        "PATH",
        "PYTHONHOME",
        "PYTHONNOUSERSITE",
        "VIRTUAL_ENV",
        "PS1",
        *(setting.partition("=")[0] for setting in variables),
    ]
    saved = dict.fromkeys([*names, "CONDA_PREFIX", *(["LD_LIBRARY_PATH"] if conda_prefix else [])])
    # A prompt expands what is in it, so the name shown there is cut down to harmless characters.
    shown = "".join(letter if letter.isalnum() or letter in "._-" else "_" for letter in generation.parent.name)
    mark = shlex.quote(str(activation_mark(generation)))
    script = _SCRIPT.format(shown=shown, saved=" ".join(saved), body="\n".join(lines), undo=hooks[1], mark=mark)
    write_atomically(generation / "bin/activate", script)
    translator = generation / "bin/activate_other_shells.py"
    write_atomically(translator, Path(other_shells.__file__).read_bytes())
    words = [str(generation / "bin/python"), "-I", "-S", str(translator)]
    for suffix, text, quoted in (
        ("fish", _FISH_SCRIPT, other_shells.quoted_for_fish),
        ("csh", _CSH_SCRIPT, other_shells.quoted_for_csh),
    ):
        script = text.format(shown=shown, saved=" ".join(saved), translate=" ".join(map(quoted, words)))
        write_atomically(generation / f"bin/activate.{suffix}", script)
    if variables or conda_prefix:  # uv's scripts for yet other shells would leave these out
        for suffix in ("nu", "ps1", "xsh"):
            (generation / f"bin/activate.{suffix}").unlink(missing_ok=True)
    write_pip(generation)


def activation_mark(generation: Path) -> Path:
    """Return the file that each activation touches."""
    return generation.with_name(f"{generation.name}.activated")


def headers_line(folders: Sequence[str], build_env: str) -> str:
    """Return the shell line that lets the compiler see a recipe's headers. `build_env` is a word for the shell."""
    paths = ":".join(f"$(echo {build_env}/lib/python3*/site-packages)/{folder}" for folder in folders)
    return f'export CPATH="{paths}${{CPATH:+:$CPATH}}"'


def prepend_line(name: str, prefix: Path) -> str:
    """Return the shell line that puts a prefix first on one of the `SEARCH_PATHS`."""
    return f'export {name}={shlex.quote(search_path(name, prefix))}"${{{name}:+:${name}}}"'


def search_path(name: str, prefix: Path) -> str:
    return os.pathsep.join(str(prefix / folder) for folder in SEARCH_PATHS[name])


def setting_line(setting: str, conda_prefix: Path | None = None) -> str:
    """Return the shell line for "NAME=text", or for a bare "NAME", which unsets it."""
    name, sign, text = _placed(setting, conda_prefix)
    if is_placeholder(setting):
        return _UNLESS_THE_USER_HAS_ONE.format(name=name, text=text)
    return f"export {name}={shlex.quote(text)}" if sign else f"unset {name}"


def is_placeholder(setting: str) -> bool:
    return setting.partition("=")[2] == Placeholder.VALUE


def with_settings(
    variables: Mapping[str, str], settings: Iterable[str], conda_prefix: Path | None = None
) -> dict[str, str]:
    """Return `variables` as they would be after each setting's line. Only a shell sets a placeholder."""
    result = dict(variables)
    for setting in filterfalse(is_placeholder, settings):
        name, sign, text = _placed(setting, conda_prefix)
        if sign:
            result[name] = text
        else:
            result.pop(name, None)
    return result


def _placed(setting: str, conda_prefix: Path | None) -> tuple[str, str, str]:
    return (setting.replace("${PREFIX}", str(conda_prefix)) if conda_prefix else setting).partition("=")
