"""Which wheels a CPython can install."""

import functools
import os
import re
import sys

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

PLATFORM = f"{sys.platform}-{os.uname().machine}"
_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@functools.cache
def supported_tags(python: str, glibc: str | None = None, machine: str | None = None) -> frozenset[str]:
    """The tags of Python `python` ("3.9") on this machine, or on a Linux with that glibc and processor."""
    major, minor = (int(part) for part in re.findall(r"\d+", python)[:2])
    platforms = _linux_platforms(glibc, machine or "x86_64") if glibc else list(tags.platform_tags())
    interpreter = f"cp{major}{minor}"
    abi = interpreter + ("m" if minor < 8 else "")
    found = [
        *tags.cpython_tags((major, minor), [abi], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    ]
    return frozenset(map(str, found))


def wheel_tags(filename: str) -> frozenset[str]:
    try:
        return frozenset(map(str, parse_wheel_filename(filename)[3]))
    except InvalidWheelFilename:
        return frozenset()


def _linux_platforms(glibc: str, machine: str) -> list[str]:
    newest = int(glibc.split(".")[1])
    names = [f"manylinux_2_{minor}" for minor in range(newest, 4, -1)]
    names += [name for minor, name in _LEGACY_MANYLINUX.items() if minor <= newest]
    return [f"{name}_{machine}" for name in (*names, "linux")]
