"""A product and its gradient on the CPU, in TensorFlow 1 or 2."""

import os


def main() -> "dict[str, object]":
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    import tensorflow as tf

    matrix = tf.constant([[1.0, 2.0], [3.0, 4.0]])
    if getattr(tf, "executing_eagerly", bool)():
        with tf.GradientTape() as tape:
            tape.watch(matrix)
            total = tf.reduce_sum(tf.matmul(matrix, matrix))
        total, gradient = total.numpy(), tape.gradient(total, matrix).numpy()
    else:
        total = tf.reduce_sum(tf.matmul(matrix, matrix))
        total, gradient = tf.Session().run([total, tf.gradients(total, matrix)[0]])
    return {"values": [float(total), float(gradient[0, 0])]}
