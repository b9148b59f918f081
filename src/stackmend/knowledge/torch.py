"""torch's releases, their companions, and which of their builds suits a target."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from stackmend.knowledge import gpu, table
from stackmend.model.target import Target
from stackmend.model.version import numbers, three_numbers

COMPANIONS = ("torchvision", "torchaudio")


@dataclass(frozen=True, kw_only=True, slots=True)
class TorchRelease:
    version: str
    companions: dict[str, str]
    pythons: tuple[str, str]  # the oldest and the newest
    cudas: tuple[str, ...]
    pypi_cuda: str

    def takes_python(self, python: str) -> bool:
        return numbers(self.pythons[0]) <= numbers(python)[:2] <= numbers(self.pythons[1])

    def takes_glibc(self, glibc: str) -> bool:
        return numbers(glibc) >= (2, 28) or numbers(self.version) < numbers(_wheels("glibc-2-28-from"))

    def cuda_on_pypi(self, target: Target) -> str | None:
        """Return the CUDA of PyPI's wheel, or `None` where that is a CPU build."""
        has_cuda = target.machine == "x86_64" or numbers(self.version) >= numbers(_wheels("arm-cuda-from"))
        return self.pypi_cuda if has_cuda and target.system == "linux" else None

    def kernels(self, cuda: str, machine: str) -> list[str]:
        """List the compute capabilities compiled into a build: none where there is no such build."""
        rows = table("torch")["kernels"].get(machine, [])
        fitting = [row for row in rows if numbers(cuda) >= numbers(row[0]) and numbers(self.version) >= numbers(row[1])]
        return str(fitting[-1][2]).split() if fitting else []


@dataclass(frozen=True, kw_only=True, slots=True)
class TorchChoice:
    version: str | None  # the release that this is about; `None` where the tables do not know it
    build: str | None  # "cpu" or such as "cu126"; `None` where none suits the GPU, or the release is unknown
    pypi_build: str | None  # what PyPI's wheel of that release is
    pypi_objection: str | None  # why that wheel cannot use the target's GPU
    newest_on_pypi: str | None  # the newest torch whose PyPI wheel suits the target


def is_unsound(version: str, python: str) -> bool:
    """Tell whether this torch is known to crash on this Python, although it has a wheel for it."""
    return bool(table("torch")["unsound"].get(version) == python)


@cache
def releases() -> tuple[TorchRelease, ...]:
    """List the releases, oldest first."""
    return tuple(
        TorchRelease(
            version=f"{series}.{patch}",
            companions={"torchvision": vision} | ({"torchaudio": audios.split()[patch]} if audios else {}),
            pythons=tuple(pythons.split()),
            cudas=tuple(cudas.split()),
            pypi_cuda=pypi_cuda,
        )
        for series, (visions, audios, pythons, cudas, pypi_cuda) in table("torch")["series"].items()
        for patch, vision in enumerate(visions.split())
    )


def series_of(version: str) -> list[TorchRelease]:
    return [known for known in releases() if numbers(known.version)[:2] == (*numbers(version), 0)[:2]]


def release(version: str) -> TorchRelease | None:
    """Look up a release. A patch release that the tables lack is taken to be built like the last of its series."""
    series = series_of(version)
    matches = [known for known in series if numbers(known.version) == numbers(version)] or series
    return matches[-1] if matches else None


def installable(target: Target, python: str | None = None) -> list[TorchRelease]:
    """List the releases with a wheel on PyPI for the target's Python and glibc, where those are known."""
    python = python or target.python
    return [
        known
        for known in releases()
        if known.version not in table("torch")["wheels"]["not-on-pypi"]
        and (not python or known.takes_python(python))
        and (not target.glibc or known.takes_glibc(target.glibc))
    ]


def oldest_torch_for(companion: str, version: str) -> str | None:
    """Return the oldest torch for a torchvision or torchaudio that takes every later one too."""
    since, oldest = table("torch")["open-ended"][companion]
    return str(oldest) if three_numbers(version) >= numbers(since) else None


def misfit(companion: str, version: str) -> str | None:
    """Return the release of a companion that installs beside this torch, and does not work with it."""
    untied: str | None = table("torch")["untied"].get(companion)
    oldest = untied and oldest_torch_for(companion, untied)
    return untied if oldest and three_numbers(version) < numbers(oldest) else None


def objection(known: TorchRelease, cuda: str | None, target: Target) -> str | None:
    """Say why a build cannot use the target's GPUs, as far as the tables tell."""
    if cuda is None:
        return "is a CPU build"
    if not (kernels := known.kernels(cuda, target.machine)):
        return f"was never built for {target.machine}"
    newest_known = max(numbers(capability) for capability in table("gpu")["capability"])[0]
    for capability in gpu.capabilities(target):
        # Of GPUs newer than the tables, only old builds can be ruled out.
        too_new_to_tell = numbers(capability)[0] > newest_known == numbers(kernels[-1])[0]
        if not too_new_to_tell and not any(gpu.runs_on(kernel, capability) for kernel in kernels):
            in_range = numbers(kernels[0]) <= numbers(capability) <= numbers(kernels[-1])
            listed = ", ".join(kernels) if in_range or len(kernels) < 3 else f"{kernels[0]} to {kernels[-1]}"
            return f"has kernels for compute capability {listed}, and the GPU is {capability}"
    needed = gpu.lowest_driver(cuda)
    if target.driver and needed and not gpu.driver_reaches(target.driver, needed):
        return f"needs driver {needed} or newer, and the target has {target.driver}"
    return None


def suitable_cudas(known: TorchRelease, target: Target) -> list[str]:
    """List the builds that suit the target: the newest that the driver fully supports, then those that it only runs."""
    ceiling = numbers(gpu.newest_cuda(target) or "")
    suitable = [cuda for cuda in known.cudas if not objection(known, cuda, target)]
    supported = [cuda for cuda in suitable if numbers(cuda) <= ceiling]
    return supported[::-1] + [cuda for cuda in suitable if cuda not in supported]


def build_name(cuda: str | None) -> str:
    return f"cu{cuda.replace('.', '')}" if cuda else "cpu"


def build_for(torch_version: str | None, target: Target) -> TorchChoice:
    """Choose a build of that release, or of the newest release for the target's Python and glibc."""
    has_gpu = bool(target.gpus or target.driver)
    candidates = installable(target)
    fitting = [known for known in candidates if not has_gpu or not objection(known, known.cuda_on_pypi(target), target)]
    newest = fitting[-1].version if fitting else None
    known = release(torch_version) if torch_version else next(reversed(candidates), None)
    if not known:
        build = None if has_gpu else "cpu"
        return TorchChoice(version=None, build=build, pypi_build=None, pypi_objection=None, newest_on_pypi=newest)
    on_pypi = known.cuda_on_pypi(target)
    against = objection(known, on_pypi, target) if has_gpu else None
    cudas = [None] if not has_gpu else suitable_cudas(known, target) if against else [on_pypi]
    return TorchChoice(
        version=known.version,
        build=build_name(cudas[0]) if cudas else None,
        pypi_build=build_name(on_pypi),
        pypi_objection=against,
        newest_on_pypi=newest,
    )


def arch_list(target: Target) -> str | None:
    """Return TORCH_CUDA_ARCH_LIST for the target, such as "7.0;8.0"."""
    return ";".join(gpu.capabilities(target)) or None


def cuda_extensions() -> list[str]:
    return str(table("torch")["extensions"]["names"]).split()


def compiles_one_file_at_a_time(name: str) -> bool:
    return name in table("torch")["extensions"]["one-file-at-a-time"].split()


def needs_cuda(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in table("torch")["extensions"]["need-cuda"].split())


def concerns_gpus(name: str) -> bool:
    """Tell whether a package may have builds for different GPUs, or bear on which build of torch is wanted."""
    is_named_so = re.search(r"torch|tensorflow|jax|cuda|cupy|nvidia|rocm|gpu|-cu\d", name)
    return bool(is_named_so) or needs_cuda(name) or name in capability_floors()


def capability_floors() -> dict[str, tuple[str, str]]:
    """Map each package that needs a recent GPU to the first version that does, and its lowest compute capability."""
    return {name: tuple(row) for name, row in table("torch")["extensions"]["lowest-capability"].items()}


def _wheels(key: str) -> str:
    return str(table("torch")["wheels"][key])
