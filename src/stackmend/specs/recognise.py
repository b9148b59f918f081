"""Tell a spec's format from its text, with no need of the format's reader."""

import re

from stackmend.specs.source import Fit, Source

SCRIPT_OPENING = r"(?m)^# /// script *\n"
_IMPORTS_SETUP = r"(?m)^[ \t]{0,4}(?:from|import) +(?:setuptools|distutils|skbuild|numpy\.distutils)\b"


def conda_environment(source: Source) -> Fit:
    text = source.plain
    if "dependencies" not in text.lower():
        return Fit.NO
    if not re.search(r"""(?im)^[ \t{]*["']?dependencies["']?[ \t]*:[ \t]*(?:$|[#\[&*])""", text):
        return Fit.NO
    first = re.search(r"(?m)^[ \t]*(?!#|---|%)(\S.*)", text)
    return Fit.LIKELY if first and re.match(r"""\{|["']?[\w-]+["']?\s*:""", first[1]) else Fit.NO


def conda_export(source: Source) -> Fit:
    if "@EXPLICIT" in source.text and re.search(r"(?m)^[ \t]*@EXPLICIT\s", source.plain + "\n"):
        return Fit.CERTAIN
    entries = [entry for line in source.plain.split("\n") if (entry := line.partition("#")[0].strip("-\t "))]
    # One `=` after the name is conda's way. Two are pip's, unless a build string follows.
    conda_style = [entry for entry in entries if entry.count("=") != 2 * entry.count("==") and " " not in entry]
    built = sum(bool(re.match(r"[\w.:/-]+==?\w[\w.+!*]*=\w", entry)) for entry in conda_style)
    files = sum(entry.endswith((".conda", ".tar.bz2")) and entry.count("-") > 1 for entry in entries)
    if 2 * (built + files) > len(entries):
        return Fit.LIKELY
    if 2 * sum(bool(re.match(r"[\w.:/-]+=\w", entry)) for entry in conda_style) <= len(entries):
        return Fit.NO
    only_conda = r"conda create|# platform:|\w::\w|\b(_libgcc_mutex|libgcc-ng|ca-certificates|cudatoolkit|openssl)="
    return Fit.LIKELY if re.search(only_conda, source.plain) else Fit.NO


def conda_lock(source: Source) -> Fit:
    is_lock = "content_hash:" in source.text and re.search(r"(?m)^[ -]+manager: (conda|pip)\b", source.plain)
    return Fit.CERTAIN if is_lock else Fit.NO


def pyproject(source: Source) -> Fit:
    heading = r"(?m)^[ \t]*\[+ *(?:project[\]. ]|tool\.|build-system *\]|dependency-groups *\])"
    return Fit.LIKELY if "[" in source.text and re.search(heading, source.plain) else Fit.NO


def pipfile(source: Source) -> Fit:
    found = "packages" in source.text and re.search(r"(?m)^[ \t]*\[ *(?:dev-)?packages *\]", source.plain)
    return Fit.LIKELY if found else Fit.NO


def pipfile_lock(source: Source) -> Fit:
    return Fit.CERTAIN if '"pipfile-spec"' in source.text and re.match(r"\s*\{", source.plain) else Fit.NO


def setup_cfg(source: Source) -> Fit:
    heading = r"(?im)^[ \t]*\[(?:metadata|options(?:\.\w+)?|flake8|bdist_wheel|tool:pytest|aliases|isort)\]"
    if "[" in source.text and re.search(heading, source.plain):
        return Fit.LIKELY
    return Fit.LIKELY if source.path.name == "setup.cfg" else Fit.NO  # it may only configure some other tool


def setup_py(source: Source) -> Fit:
    if source.path.name == "setup.py":
        return Fit.CERTAIN
    is_one = "setup(" in source.text and re.search(_IMPORTS_SETUP, source.plain) and "Traceback (" not in source.text
    return Fit.LIKELY if is_one else Fit.NO


def pylock(source: Source) -> Fit:
    found = "lock-version" in source.text and re.search(r"(?m)^[ \t]*lock-version *=", source.plain)
    return Fit.CERTAIN if found and "[[package]]" not in source.text else Fit.NO  # poetry.lock has the key too


def uv_lock(source: Source) -> Fit:
    return _lock_with(source, r"source = \{ (?:registry|editable|virtual) = ")


def poetry_lock(source: Source) -> Fit:
    return _lock_with(source, r"python-versions = ")


def pdm_lock(source: Source) -> Fit:
    return _lock_with(source, r"content_hash = ")


def script(source: Source) -> Fit:
    return Fit.CERTAIN if "///" in source.text and re.search(SCRIPT_OPENING, source.plain) else Fit.NO


def dockerfile(source: Source) -> Fit:
    first = re.search(r"(?m)^[ \t]*[^#\s].*", source.plain)
    if first and re.match(r"(?i)\s*(?:ARG\s+\w|FROM\s+\S+(?!.*\simport\s))", first[0][:1000]):
        return Fit.CERTAIN if re.search(r"(?im)^[ \t]*FROM[ \t]", source.plain) else Fit.NO
    is_pasted = "\nFROM " in source.plain and re.search(r"\n(?:RUN|COPY|WORKDIR) ", source.plain)  # below a title
    return Fit.LIKELY if is_pasted else Fit.NO


def easyconfig(source: Source) -> Fit:
    keys = ("name", "version", "(?:toolchain|easyblock)")
    is_one = "toolchain" in source.text or "easyblock" in source.text
    if not is_one or not all(re.search(rf"(?m)^{key} *=", source.plain) for key in keys):
        return Fit.NO
    first = re.search(r"(?m)^[ \t]*([^#\s])", source.plain)
    return Fit.NO if first and first[1] == "[" else Fit.CERTAIN  # TOML and INI have such keys too


def _lock_with(source: Source, own_line: str) -> Fit:
    return Fit.CERTAIN if "[[package]]" in source.text and re.search(rf"(?m)^{own_line}", source.plain) else Fit.NO
