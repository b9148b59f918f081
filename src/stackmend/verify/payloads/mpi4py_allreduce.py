"""An allreduce over MPI_COMM_WORLD. With the argument "alone", only loads the library."""

import array
import ctypes


def cuda_support(extension: str) -> "str | None":
    symbols = ctypes.CDLL(extension)  # a look-up here also searches the libraries that the extension links
    try:
        # Open MPI before 5 has a switch, which its MPIX_Query_cuda_support does not always heed.
        built = ctypes.c_bool.in_dll(symbols, "opal_built_with_cuda_support").value
        switched_on = ctypes.c_bool.in_dll(symbols, "opal_cuda_support").value
    except ValueError:
        built = switched_on = None  # type: ignore[assignment]
    if built is False:
        return "not built in"
    if switched_on is False:
        return "built in, but switched off"
    if hasattr(symbols, "MPIX_Query_cuda_support"):
        return "on" if symbols.MPIX_Query_cuda_support() else "off"
    return None


def main(mode: str = "") -> "dict[str, object]":
    import mpi4py

    mpi4py.rc.initialize = mode != "alone"  # even one rank needs the launcher's daemon to start
    from mpi4py import MPI

    if mode == "alone":
        return {}
    world = MPI.COMM_WORLD
    total = array.array("d", [0])
    world.Allreduce([array.array("d", [world.rank + 1]), MPI.DOUBLE], [total, MPI.DOUBLE])
    name, version = MPI.get_vendor()
    return {
        "world": world.size,
        "sum": total[0],
        "vendor": "{} {}".format(name, ".".join(map(str, version))),
        "cuda": cuda_support(MPI.__file__),
    }
