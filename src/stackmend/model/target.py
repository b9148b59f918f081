"""Where an environment must run."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, slots=True)
class Gpu:
    model: str
    capability: str | None = None  # compute capability, such as "7.0"


@dataclass(frozen=True, kw_only=True, slots=True)
class Target:
    """Detected or declared: a login node has no GPU. `None` means not known."""

    system: str = "linux"
    machine: str = "x86_64"
    glibc: str | None = None
    python: str | None = None
    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    gcc: str | None = None
    nvcc: str | None = None
    mpi: str | None = None  # the site's own: "openmpi", "mpich" or "intel"
