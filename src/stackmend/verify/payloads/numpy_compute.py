"""A product large enough to go through BLAS, and a solve through LAPACK."""


def main() -> "dict[str, object]":
    import numpy

    matrix = numpy.ones((64, 64)) + numpy.eye(64)
    product = matrix.dot(matrix)
    solution = numpy.linalg.solve(matrix, numpy.full(64, 65.0))
    return {"values": [float(product[0, 0]), float(product[0, 1]), float(solution.sum())]}
