"""The 2D convolution problem (a cross-correlation, as in every network library)."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from explorer import checks
from explorer.core.knobs import FLAG, knob
from explorer.core.problem import Problem
from explorer.errors import ExplorerError
from explorer.tensors.elements import FP8, element_bytes, element_type

DTYPES = ("int8", "float32", "float16", "bfloat16", FP8)
LAYOUT_NAMES = ("NCHW", "NHWC", "NCHW4", "CHWN4", "CHWN16")
ACTIVATIONS = ("identity", "relu", "h_swish")
SCALE_NAMES = ("input", "filter", "output", "bias", "residual")

Pair = tuple[int, int]
_POWERS = tuple(2**power for power in range(12))


def _extent(choices: Any, help: str, default: Any = MISSING, *, label: str) -> Any:
    return knob(
        choices, help, default=default, group="problem", limits=(1, checks.LARGEST_INT32), label=label
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Conv(Problem):
    """`size`, `kernel`, `stride`, `dilation` and `padding` are an int or (h, w).

    `padding` may also be ((top, bottom), (left, right)). `layout=None` is the algorithm's own.
    `scales` maps "input", "filter", "output", "bias" and "residual" to quantisation scales (or lists
    them in that order); `None` picks scales at which random data rarely saturates. In FP8 the output, the
    bias and the residual are bfloat16, and a scale that is not given is 1.
    """

    noun = "convolution"
    vendor = "cuDNN"
    layouts = LAYOUT_NAMES
    comparisons = ("Memory budget", "Compare layouts")

    batch: int = _extent(_POWERS[:9], "Images per call.", 1, label="Images")
    channels: int = _extent(_POWERS, "Input channels.", label="Input channels")
    size: int | Pair = _extent(
        (7, 14, 28, 56, 112, 224), "Height and width of the input.", label="Image size"
    )
    filters: int = _extent(_POWERS, "Output channels.", label="Output channels")
    kernel: int | Pair = _extent((1, 3, 5, 7), "Height and width of a filter.", label="Filter size")
    stride: int | Pair = _extent((1, 2, 3, 4), "Step between output pixels.", 1, label="Filter step")
    padding: int | Pair | tuple[Pair, Pair] = knob(
        range(4),
        "Zeros around the image, on each side.",
        default=0,
        group="padding",
        limits=(0, 2**20),
        label="Border of zeros",
    )
    dilation: int | Pair = _extent((1, 2, 3, 4), "Step between filter taps.", 1, label="Tap spacing")
    groups: int = _extent(_POWERS[:6], "Independent slices of the channels.", 1, label="Channel groups")
    dtype: str = knob(
        DTYPES, "Type of the input and the filter.", default="int8", group="problem", label="Element type"
    )
    layout: str | None = knob(
        (None, *LAYOUT_NAMES),
        "How the input and output lie in memory.",
        group="layout",
        label="Tensor layout",
    )
    bias: bool = knob(
        FLAG, "Add one value per output channel.", default=True, group="problem", label="Add a bias"
    )
    residual: bool = knob(
        FLAG, "Add a tensor of the output's shape.", default=False, group="problem", label="Add a tensor"
    )
    activation: str = knob(
        ACTIVATIONS, "Applied last, before rounding.", default="identity", group="problem", label="Last step"
    )
    scales: Any = None

    def __post_init__(self) -> None:
        counts = ("batch", "channels", "filters", "groups")
        pairs = ("size", "kernel", "stride", "dilation")
        activation = self.activation
        if isinstance(activation, str):
            activation = activation.replace("-", "_")
        self._set(
            **{name: checks.integer(name, getattr(self, name)) for name in counts},
            **{name: _shortest(_pair(name, getattr(self, name), 1)) for name in pairs},
            padding=_padding(self.padding),
            dtype=element_type("dtype", self.dtype, DTYPES),
            layout=None if self.layout is None else checks.name("layout", self.layout, LAYOUT_NAMES),
            bias=checks.flag("bias", self.bias),
            residual=checks.flag("residual", self.residual),
            activation=checks.name("activation", activation, ACTIVATIONS),
        )
        self._set(scales=_scales(self.scales, self.dtype))
        if self.channels % self.groups or self.filters % self.groups:
            both = f"a divisor of both channels={self.channels} and filters={self.filters}"
            checks.refuse("groups", self.groups, both)
        if min(self.output_hw) < 1:
            raise ExplorerError(
                f"kernel={self.kernel} at dilation={self.dilation} spans {_by(self.span_hw)}, more than the "
                f"padded input of {_by(self.padded_hw)}. Shrink the kernel, or raise size or padding."
            )
        if self.scales is not None and self.dtype not in ("int8", FP8):
            checks.refuse("scales", self.scales, f"None for {self.dtype}, which is not quantised")

    @property
    def result_type(self) -> str:
        return "bfloat16" if self.dtype == FP8 else self.dtype

    @property
    def is_depthwise(self) -> bool:
        return self.groups == self.channels > 1

    @property
    def tied_sizes(self) -> tuple[str, ...]:
        is_tied = self.channels == self.filters == self.groups > 1
        return ("channels", "filters", "groups") if is_tied else ()

    @property
    def input_hw(self) -> Pair:
        return _both(self.size)

    @property
    def kernel_hw(self) -> Pair:
        return _both(self.kernel)

    @property
    def stride_hw(self) -> Pair:
        return _both(self.stride)

    @property
    def dilation_hw(self) -> Pair:
        return _both(self.dilation)

    @property
    def pads(self) -> tuple[Pair, Pair]:
        """((top, bottom), (left, right))."""
        rows, columns = _both(self.padding)
        return _both(rows), _both(columns)

    @property
    def padded_hw(self) -> Pair:
        (height, width), (rows, columns) = self.input_hw, self.pads
        return height + sum(rows), width + sum(columns)

    @property
    def span_hw(self) -> Pair:
        """The input area under one dilated filter."""
        (taps_h, taps_w), (step_h, step_w) = self.kernel_hw, self.dilation_hw
        return (taps_h - 1) * step_h + 1, (taps_w - 1) * step_w + 1

    @cached_property
    def output_hw(self) -> Pair:
        (height, width), (span_h, span_w), (step_h, step_w) = self.padded_hw, self.span_hw, self.stride_hw
        return (height - span_h) // step_h + 1, (width - span_w) // step_w + 1

    @property
    def read_hw(self) -> Pair:
        """The input's rows and columns that are read. A stride longer than the filter skips some."""
        height, width = map(
            min, self.input_hw, (a * b for a, b in zip(self.output_hw, self.kernel_hw, strict=True))
        )
        return height, width

    @property
    def input_shape(self) -> tuple[int, int, int, int]:
        return (self.batch, self.channels, *self.input_hw)

    @property
    def filter_shape(self) -> tuple[int, int, int, int]:
        return (self.filters, self.channels // self.groups, *self.kernel_hw)

    @property
    def output_shape(self) -> tuple[int, int, int, int]:
        return (self.batch, self.filters, *self.output_hw)

    @property
    def reduction(self) -> int:
        """Products summed into each output."""
        return math.prod(self.filter_shape[1:])

    @property
    def operations(self) -> int:
        return 2 * math.prod(self.output_shape) * self.reduction

    @property
    def minimum_bytes(self) -> int:
        outputs = math.prod(self.output_shape) * (2 if self.residual else 1)
        inputs = self.batch * self.channels * math.prod(self.read_hw)
        operands = (inputs + math.prod(self.filter_shape)) * element_bytes(self.dtype)
        return operands + outputs * element_bytes(self.result_type)

    @property
    def unit(self) -> str:
        return "OP" if self.dtype == "int8" else "FLOP"

    @property
    def title(self) -> str:
        stride = "" if self.stride == 1 else f" stride {self.stride}"
        kind = "depthwise convolution" if self.is_depthwise else "convolution"
        groups = f" in {self.groups} groups" if self.groups > 1 and not self.is_depthwise else ""
        return (
            f"{self.dtype} {_by(self.kernel_hw)} {kind}{stride}, {self.channels}→{self.filters} "
            f"channels{groups}, {_by(self.input_hw)}, batch {self.batch}"
        )

    def for_checking(self) -> Self:
        return self.changed(scales=None)

    def without_epilogue(self) -> Self:
        return self.changed(bias=False, residual=False, activation="identity")

    def for_vendors(self) -> Self:
        return self.changed(scales=None, layout=None)

    @property
    def weight_elements(self) -> int:
        return self.filters * self.reduction

    def network_forms(self, dtype: str, has_weights: bool) -> tuple[Problem, ...]:
        """Only tensor cores multiply FP8, and a depthwise layer has no sum over channels to give them."""
        own = self.changed(dtype=self.result_type) if self.is_depthwise else self
        return (own, self.changed(dtype="float32")) if dtype == "float16" else (own,)

    @property
    def brief(self) -> str:
        names = ("stride", "dilation", "groups")
        extras = [f", {name} {self.value_of(name)}" for name in names if self.value_of(name) != 1]
        return (
            f"{_by(self.kernel_hw)}, {self.channels}→{self.filters} at {_by(self.input_hw)}{''.join(extras)}"
        )


def _by(pair: Pair) -> str:
    return f"{pair[0]}×{pair[1]}"


def _both(value: Any) -> Any:
    return value if isinstance(value, tuple) else (value, value)


def _shortest(pair: tuple[Any, Any]) -> Any:
    """One spelling per value, so that equal problems compare equal."""
    return pair[0] if pair[0] == pair[1] else pair


def _two(field: str, value: Any) -> tuple[Any, Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, tuple | list):
        return value, value
    if len(value) != 2:
        checks.refuse(field, value, "one whole number or a pair of them")
    return value[0], value[1]


def _pair(field: str, value: Any, minimum: int) -> Pair:
    first, second = _two(field, value)
    return checks.integer(field, first, minimum), checks.integer(field, second, minimum)


def _padding(value: Any) -> Any:
    rows, columns = (_pair("padding", sides, 0) for sides in _two("padding", value))
    is_even = rows[0] == rows[1] and columns[0] == columns[1]
    return _shortest((rows[0], columns[0])) if is_even else (rows, columns)


def _scales(value: Any, dtype: str) -> tuple[float, ...] | None:
    if value is None:
        return None
    if isinstance(value, tuple | list) and 3 <= len(value) <= len(SCALE_NAMES):
        value = dict(zip(SCALE_NAMES, value, strict=False))
    if not isinstance(value, Mapping):
        checks.refuse("scales", value, f"a dict with keys among {', '.join(SCALE_NAMES)}, or 3 to 5 numbers")
    scales = dict.fromkeys(("input", "filter", "output"), 1.0)
    for key, scale in value.items():
        scales[checks.name("scales", key, SCALE_NAMES)] = checks.real(
            f"scales[{key!r}]", scale, positive=True
        )
    scales.setdefault("bias", scales["input"] * scales["filter"] if dtype == "int8" else 1.0)
    scales.setdefault("residual", scales["output"] if dtype == "int8" else 1.0)
    ordered = tuple(scales[name] for name in SCALE_NAMES)
    with np.errstate(all="ignore"):
        source, weights, output, *added = np.array(ordered, np.float32)
        if not np.isfinite([output, *np.array([source * weights, *added, 1], np.float32) / output]).all():
            checks.refuse("scales", value, "numbers whose ratios to the output's scale fit in a float32")
    return ordered
