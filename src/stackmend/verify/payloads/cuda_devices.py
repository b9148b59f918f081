"""The GPUs that the driver gives to this process, which a scheduler or CUDA_VISIBLE_DEVICES may have narrowed."""

import ctypes

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # CUdevice_attribute, in cuda.h
NO_DEVICE = 100


def main() -> "dict[str, object]":
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"skipped": "this machine has no NVIDIA driver"}

    def ask(function: str, *arguments: int) -> int:
        value = ctypes.c_int()
        getattr(cuda, function)(ctypes.byref(value), *arguments)
        return value.value

    status = cuda.cuInit(0)
    if status not in (0, NO_DEVICE):
        return {"skipped": "this machine's NVIDIA driver does not start (CUDA error {})".format(status)}
    devices = []
    for index in range(ask("cuDeviceGetCount") if status == 0 else 0):
        device, name = ask("cuDeviceGet", index), ctypes.create_string_buffer(256)
        cuda.cuDeviceGetName(name, len(name), device)
        capability = [ask("cuDeviceGetAttribute", part, device) for part in (CAPABILITY_MAJOR, CAPABILITY_MINOR)]
        devices.append({"name": name.value.decode(errors="replace"), "capability": capability})
    return {"devices": devices} if devices else {"skipped": "no GPU is visible here"}
