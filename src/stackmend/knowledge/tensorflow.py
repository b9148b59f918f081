"""What TensorFlow's wheels need to use a GPU."""

from dataclasses import dataclass

from stackmend.knowledge.gpu import minor_of, numbers
from stackmend.knowledge.tables import table


@dataclass(frozen=True, slots=True)
class GpuLibraries:
    cuda: str
    cudnn: str


def gpu_libraries(version: str) -> GpuLibraries | None:
    rows = table("tensorflow")["series"].items()
    return next((GpuLibraries(*row) for series, row in rows if minor_of(version) in series.split()), None)


def is_gpu_build(project: str, version: str) -> bool:
    """Before 2.1 the plain project was for CPUs, but for 1.15."""
    return project == "tensorflow-gpu" or numbers(version) >= (2, 1) or minor_of(version) == "1.15"
