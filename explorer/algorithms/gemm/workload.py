"""Random matrices, and their product in float64."""

from dataclasses import dataclass

import numpy as np

from explorer.core.gemm import Gemm
from explorer.core.workload import Arrays, Expected

FLOAT32_ROUNDING = 2.0**-24


def matrix_shapes(problem: Gemm) -> dict[str, tuple[int, ...]]:
    """By tensor name. A single product has no batch axis, and C exists only if beta is not 0."""
    batch = (problem.batch,) if problem.batch > 1 else ()
    shapes = {"a": (*batch, problem.m, problem.k), "b": (*batch, problem.k, problem.n)}
    result = (*batch, problem.m, problem.n)
    return {**shapes, **({"c": result} if problem.beta else {}), "output": result}


@dataclass(frozen=True)
class GemmWorkload:
    """Every input has a magnitude from 0.5 to 1, so one dropped term moves a sum by at least 0.25.

    The tolerance, 8·K float32 roundings, stays below that until K is about 500,000.
    """

    problem: Gemm

    def inputs(self) -> Arrays:
        random = np.random.default_rng(0)
        arrays = {}
        for name, shape in matrix_shapes(self.problem).items():
            if name != "output":
                values = random.random(shape, np.float32) - np.float32(0.5)
                values += np.copysign(np.float32(0.5), values)
                arrays[name] = values.astype(self.problem.dtype, copy=False)
        return arrays

    def expected(self, inputs: Arrays) -> dict[str, Expected]:
        problem, precision = self.problem, np.finfo(self.problem.dtype)
        values = inputs["a"].astype(np.float64) @ inputs["b"].astype(np.float64)
        values *= problem.alpha
        if problem.beta:
            values += problem.beta * inputs["c"].astype(np.float64)
        with np.errstate(over="ignore"):
            stored = values.astype(problem.dtype)
        np.copyto(values, stored, where=np.isinf(stored))
        summing = 8 * FLOAT32_ROUNDING * (problem.k * abs(problem.alpha) + abs(problem.beta))
        absolute = summing + float(precision.smallest_subnormal)
        return {"output": Expected(values, absolute=absolute, relative=float(precision.eps))}
