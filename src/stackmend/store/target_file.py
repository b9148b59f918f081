"""The file that `stackmend target` prints and `--target` reads."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stackmend.model.errors import InputError
from stackmend.model.target import Gpu, Target

SCHEMA = 1
_DOTTED = r"\d{1,4}(\.\d{1,4}){1,3}"
_NUMBER = r"\d{1,4}(\.\d{1,4}){0,3}"
_FORMS = {
    "system": ("linux|darwin", "linux"),
    "machine": (r"(?!amd64|x64)\w+", "x86_64 or aarch64"),
    "glibc": (_DOTTED, "2.28"),
    "python": (_DOTTED, "3.11"),
    "driver": (_NUMBER, "535.104.05"),
    "gcc": (_NUMBER, "12.2"),
    "nvcc": (_DOTTED, "12.1"),
    "mpi": ("openmpi|mpich|intel", "openmpi, mpich or intel"),
    "model": (r"[^\x00-\x1f]{1,200}", "A100"),
    "capability": (r"\d{1,2}\.\d", "8.0"),
}


def dump_target(target: Target) -> str:
    return json.dumps({"schema": SCHEMA, **asdict(target)}, indent=2)


def read_target(path: Path) -> Target:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from None
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    # A job's output often has the scheduler's or the modules' chatter around it.
    start = re.search(r'^[ \t]*(\{)\s*"', text, re.M)
    if not start:
        raise InputError("this is not a target file; `stackmend target` prints one", path)
    try:
        fields, _ = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode(text, start.start(1))
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
    try:
        return _target(fields)
    except _BadField as error:
        key, cause = error.args
        place = text.find(f'"{key}"')
        raise InputError(cause, path, text.count("\n", 0, place) + 1 if place >= 0 else None) from None


def complaint_about(key: str, value: object) -> str | None:
    """What is wrong with `value` as that field of a target."""
    pattern, example = _FORMS[key]
    fits = isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII)
    return None if fits else f"expected a value such as {example}, not {json.dumps(value)}"


class _BadField(Exception):
    pass


def _target(fields: dict[str, Any]) -> Target:
    schema = fields.pop("schema", None)
    if schema != str(SCHEMA):
        newer = str(schema).isdecimal() and int(schema) > SCHEMA
        cause = f"its format, {schema}, is of a newer stackmend: upgrade" if newer else f'expected "schema": {SCHEMA}'
        raise _BadField("schema", cause)
    gpus = fields.pop("gpus", None) or []
    if not isinstance(gpus, list) or not all(isinstance(gpu, dict) and gpu.get("model") for gpu in gpus):
        raise _BadField("gpus", 'expected "gpus" to be a list such as [{"model": "A100"}]')
    return Target(gpus=tuple(Gpu(**_checked(gpu, Gpu)) for gpu in gpus), **_checked(fields, Target))


def _checked(fields: dict[str, Any], owner: type[Target] | type[Gpu]) -> dict[str, Any]:
    given = {key: _tidied(key, value) for key, value in fields.items() if value not in (None, "")}
    for key, value in given.items():
        if key not in owner.__slots__:
            raise _BadField(key, f'unknown field "{key}"; the fields are {", ".join(owner.__slots__)}')
        if complaint := complaint_about(key, value):
            raise _BadField(key, f'"{key}": {complaint}')
    return given


def _tidied(key: str, value: object) -> object:
    """A file may be written by hand, from what `uname` and `nvidia-smi` print."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split())
    return text if key == "model" else text.lower()
