"""A small kernel for testing the runtime: y = 2x through a workspace, and ways to get it wrong."""

from dataclasses import dataclass

import numpy as np

from explorer.core.arguments import WORKSPACE, Pointer, Scalar
from explorer.core.kernel_source import KernelSource
from explorer.core.plan import Plan, Stage, Tensor, Work
from explorer.core.workload import Expected
from explorer.core.workspace import Workspace

_TEXT = """
extern "C" __global__ void scale(const float* x, float* y, int count, float factor, long long shift) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) y[index + shift] = factor * x[index];
}
"""
KERNEL = KernelSource("scale.cu", "scale", text=_TEXT)


@dataclass(frozen=True)
class Doubling:
    count: int = 1000
    output: str | None = "y"

    def inputs(self):
        return {"x": np.random.default_rng(0).uniform(1, 2, self.count).astype(np.float32)}

    def expected(self, inputs):
        return (
            {self.output: Expected(2 * inputs["x"].astype(np.float64), relative=1e-6)} if self.output else {}
        )


def stage(source="x", target="y", count=1000, factor=2.0, shift=0, name="scale", once=False):
    return Stage(
        name=name,
        kernel=KERNEL,
        grid=(-(-count // 128), 1, 1),
        block=(128, 1, 1),
        arguments=(
            Pointer(source),
            Pointer(target),
            Scalar(count),
            Scalar(factor, "float32"),
            Scalar(shift, "int64"),
        ),
        work=Work(dram_bytes=8 * count),
        once=once,
    )


def plan(*stages, count=1000, workspace_bytes=0):
    tensors = (
        Tensor("x", "float32", (count,)),
        Tensor("y", "float32", (count,), is_input=False, is_output=True),
    )
    return Plan(
        stages=stages or (stage(count=count),), main=0, tensors=tensors, workspace=Workspace(workspace_bytes)
    )


def two_stage_plan(count=1000):
    stages = stage("x", WORKSPACE, count, 4.0), stage(WORKSPACE, "y", count, 0.5)
    return plan(*stages, count=count, workspace_bytes=4 * count)
