"""A convolution's tensors in the form that cuDNN takes, for both of its interfaces."""

from dataclasses import dataclass

import numpy as np

from explorer.algorithms.conv.epilogue import factors_of
from explorer.core.conv import Conv
from explorer.core.plan import Tensor
from explorer.core.workload import Expected
from explorer.runtime.references import Data, PartlyExpected, Reference
from explorer.runtime.vendors.contest import Interface
from explorer.tensors.layouts import LAYOUTS
from explorer.units import round_up

_HALF_SCALE = 2.0**-7  # on both operands, so that no sum overflows a float16
_FLOAT_TOLERANCE = 2e-3  # Winograd and FFT round more than a direct sum does
_INT8_CHANNELS = 4  # cuDNN needs a multiple of this


@dataclass(frozen=True)
class CudnnInterface(Interface):
    """It computes activation(alpha · sum + gamma · residual + bias), with a bias that is already scaled."""

    library = "cuDNN"
    problem: Conv
    layout: str
    dtype: str  # "float16" runs an int8 problem's numbers as float16

    @property
    def padded(self) -> Conv:
        """With the zero channels that a user of cuDNN would add."""
        if self.dtype != "int8" or self.problem.groups > 1:
            return self.problem
        return self.problem.changed(channels=round_up(self.problem.channels, _INT8_CHANNELS))

    @property
    def alpha(self) -> float:
        return float(factors_of(self.problem).alpha) / (_HALF_SCALE**2 if self.dtype == "float16" else 1)

    @property
    def gamma(self) -> float:
        return float(factors_of(self.problem).gamma) if self.problem.residual else 0.0

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        problem, layout, dtype = self.padded, LAYOUTS[self.layout], self.dtype
        residual = [Tensor("residual", dtype, problem.output_shape, layout)] if problem.residual else []
        return (
            Tensor("input", dtype, problem.input_shape, layout),
            Tensor("filter", dtype, problem.filter_shape, layout, is_constant=True),
            Tensor("bias", self._bias_type, (1, problem.filters, 1, 1), is_constant=True),
            *(Tensor(name, "float32", (1, 1, 1, 1), is_constant=True) for name in ("alpha", "gamma")),
            *residual,
            Tensor("output", dtype, problem.output_shape, layout, is_input=False, is_output=True),
        )

    def converted(self, reference: Reference) -> Reference:
        return reference.derived(("cudnn", self.dtype), self._convert)

    @property
    def _bias_type(self) -> str:
        return "float16" if self.dtype == "float16" else "float32"

    def _convert(self, data: Data) -> Data:
        (given, expected), problem = data, self.problem
        zeros = ((0, 0), (0, self.padded.channels - problem.channels), (0, 0), (0, 0))
        inputs = {
            name: np.pad(given[name], zeros).astype(self.dtype, copy=False) for name in ("input", "filter")
        }
        if self.dtype == "float16":
            inputs = {name: array * np.float16(_HALF_SCALE) for name, array in inputs.items()}
        if problem.residual:
            inputs["residual"] = given["residual"].astype(self.dtype, copy=False)
        bias = factors_of(problem).beta * given.get("bias", np.zeros(problem.filters))
        inputs["bias"] = bias.astype(self._bias_type).reshape(1, -1, 1, 1)
        inputs |= {
            name: np.full((1, 1, 1, 1), getattr(self, name), np.float32) for name in ("alpha", "gamma")
        }

        values = expected["output"].values
        if self.dtype == "float16":  # it neither rounds nor saturates
            return inputs, {
                "output": PartlyExpected(values, absolute=1, counts=(values > -128) & (values < 127))
            }
        # cuDNN's epilogue rounds in an order of its own, which can move a tie by one.
        return inputs, {"output": Expected(values, absolute=1 if self.dtype == "int8" else _FLOAT_TOLERANCE)}
