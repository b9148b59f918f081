"""Where an environment must run, and which markers and wheels apply there."""

import functools
import platform
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from packaging import tags

from stackmend.model.version import full_version, minor_of, numbers

if TYPE_CHECKING:
    from packaging.markers import Marker

_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_ANY_GLIBC = "2.99"
_NEWEST_MACOS = (26, 0)


@dataclass(frozen=True, kw_only=True, slots=True)
class Gpu:
    model: str
    capability: str | None = None  # compute capability, such as "7.0"


@dataclass(frozen=True, kw_only=True, slots=True)
class Target:
    """A machine, detected or declared: a login node has no GPU. `None` means not known."""

    system: str = "linux"
    machine: str = "x86_64"
    glibc: str | None = None
    python: str | None = None
    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    gcc: str | None = None
    nvcc: str | None = None
    mpi: str | None = None  # the site's own: "openmpi", "mpich" or "intel"

    @property
    def platform(self) -> str:
        """The platform's name in a lock, such as "linux-x86_64"."""
        return f"{self.system}-{self.machine}"

    def applies(self, marker: "str | Marker | None", python: str) -> bool:
        """Evaluate a marker for CPython `python` on this target. A missing or unreadable marker applies."""
        if not marker:
            return True
        from packaging.markers import Marker  # noqa: PLC0415 (slow to load)

        environment = {
            "implementation_name": "cpython",
            "implementation_version": full_version(python),
            "os_name": "nt" if self.system == "win32" else "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_system": "Windows" if self.system == "win32" else self.system.capitalize(),
            "python_full_version": full_version(python),
            "python_version": minor_of(python),
            "sys_platform": self.system,
        }
        try:
            return (Marker(marker) if isinstance(marker, str) else marker).evaluate(environment)
        except (ValueError, KeyError):
            return True

    def wheel_tags(self, python: str) -> frozenset[str]:
        """Return the tags that CPython `python` can install here, such as "cp39-cp39-manylinux2014_x86_64"."""
        return _wheel_tags(numbers(python)[:2], self.system, self.machine, self.glibc)


@functools.cache
def _wheel_tags(python: tuple[int, ...], system: str, machine: str, glibc: str | None) -> frozenset[str]:
    interpreter = f"cp{python[0]}{python[1]}"
    abi = f"{interpreter}m" if python < (3, 8) else interpreter
    platforms = _platform_tags(system, machine, glibc)
    found = [*tags.cpython_tags(python, [abi], platforms), *tags.compatible_tags(python, interpreter, platforms)]
    return frozenset(map(str, found))


def _platform_tags(system: str, machine: str, glibc: str | None) -> list[str]:
    if not glibc and (system, machine) == (sys.platform, platform.machine()):
        return list(tags.platform_tags())  # this machine may have musl
    if system == "darwin":
        return list(tags.mac_platforms(_NEWEST_MACOS, machine))
    newest = numbers(glibc or _ANY_GLIBC)[1]
    names = [f"manylinux_2_{minor}" for minor in range(newest, 4, -1)]
    names += [name for minor, name in _LEGACY_MANYLINUX.items() if minor <= newest]
    return [f"{name}_{machine}" for name in (*names, "linux")]
