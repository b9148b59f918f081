"""A product and its gradient, compiled by XLA for the CPU."""

import os


def main() -> "dict[str, object]":
    os.environ.update(JAX_PLATFORMS="cpu", JAX_PLATFORM_NAME="cpu")  # the second is the name before 0.3
    import jax
    import jax.numpy as jnp

    compiled = jax.jit(jax.value_and_grad(lambda matrix: jnp.dot(matrix, matrix).sum()))
    total, gradient = compiled(jnp.array([[1.0, 2.0], [3.0, 4.0]]))
    return {"values": [float(total), float(gradient[0, 0])]}
