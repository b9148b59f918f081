"""Says what a framework was compiled for ("build"), or runs a kernel on each GPU that it sees ("run")."""

import glob
import os

MATRIX = [[1.0, 2.0], [3.0, 4.0]]


def torch_build() -> "dict[str, object]":
    import torch

    # torch.cuda.get_arch_list answers [] when it cannot use the driver.
    flags = getattr(torch._C, "_cuda_getArchFlags", str)() if torch.version.cuda else ""
    return {"cuda": bool(torch.version.cuda), "architectures": (flags or "").split()}


def torch_run() -> "dict[str, object]":
    import torch

    torch.cuda.init()  # raises the reason, where is_available would only say no
    matrices = [torch.tensor(MATRIX, device="cuda:{}".format(index)) for index in range(torch.cuda.device_count())]
    return {"values": [matrix.mm(matrix).sum().item() for matrix in matrices]}


def tensorflow_build() -> "dict[str, object]":
    import tensorflow as tf

    facts = tf.sysconfig.get_build_info() if hasattr(tf.sysconfig, "get_build_info") else {}
    return {"cuda": tf.test.is_built_with_cuda(), "architectures": list(facts.get("cuda_compute_capabilities", []))}


def tensorflow_run() -> "dict[str, object]":
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # or it takes all of every GPU's memory
    import tensorflow as tf

    if not tf.executing_eagerly():
        tf.enable_eager_execution()
    tf.config.set_soft_device_placement(False)  # or a missing kernel quietly runs on the CPU
    values = []
    for device in tf.config.experimental.list_logical_devices("GPU"):
        with tf.device(device.name):
            values.append(float(tf.reduce_sum(tf.matmul(MATRIX, MATRIX))))
    return {"values": values}


def jax_build() -> "dict[str, object]":
    import pkgutil

    import jaxlib

    plugin = any(module.name.startswith("jax_cuda") for module in pkgutil.iter_modules())
    built_in = glob.glob(os.path.join(jaxlib.__path__[0], "cuda", "*.so"))  # before CUDA became a plugin
    return {"cuda": plugin or bool(built_in), "architectures": []}  # XLA compiles for the GPU that it finds


def jax_run() -> "dict[str, object]":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    matrices = [jax.device_put(jax.numpy.array(MATRIX), device) for device in jax.devices("gpu")]
    return {"values": [float(matrix.dot(matrix).sum()) for matrix in matrices]}


def main(framework: str, action: str) -> object:
    return globals()["{}_{}".format(framework, action)]()
