"""The shape of every tensor in an ONNX model. Weights are dropped unread, and external ones never opened."""

import math
from collections.abc import Mapping
from typing import Any

import onnx
import onnx.inliner

from explorer.errors import ExplorerError

Dims = tuple[int | str, ...]  # a name, or "?", stands for a size that is not known

_MOST_KEPT_ELEMENTS = 256  # small tensors may be shapes or axes, which inference reads
# ONNX Runtime's quantised operators, as the standard ones of the same shape and the inputs that those take.
_SAME_SHAPE_AS = {
    "QLinearAdd": ("Add", slice(0, 4, 3)),
    "QLinearMul": ("Mul", slice(0, 4, 3)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", slice(1)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", slice(1)),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), ("Identity", slice(1))),
    **dict.fromkeys(("Gelu", "FastGelu", "BiasGelu", "QuickGelu"), ("Identity", slice(1))),
}


def parse_model(content: bytes, name: str) -> Any:
    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:  # protobuf's errors differ with its back end
        raise ExplorerError(f"{name} is not a readable ONNX model: {error}") from None
    if not model.graph.node:
        raise ExplorerError(f"{name} is not an ONNX model, or its graph is empty.")
    constants = (attribute.t for node in model.graph.node for attribute in node.attribute)
    for tensor in (*model.graph.initializer, *constants):
        if math.prod(tensor.dims) > _MOST_KEPT_ELEMENTS:
            tensor.CopyFrom(
                onnx.TensorProto(name=text(tensor.name), dims=tensor.dims, data_type=tensor.data_type)
            )
    return model


def text(value: str | bytes) -> str:
    """Protobuf hands over a string that is not UTF-8 as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def fed_inputs(graph: Any) -> list[Any]:
    """The inputs that bring activations. Old models list their weights as inputs too."""
    stored = {tensor.name for tensor in graph.initializer}
    weights = {name for node in graph.node if "Conv" in text(node.op_type) for name in node.input[1:]}
    return [value for value in graph.input if value.name not in stored and value.name not in weights]


def fix_sizes(graph: Any, dims: Mapping[str, int]) -> int:
    """Give named sizes their values, and an open batch the value 1. Returns the batch."""
    named = {text(dim.dim_param).casefold() for value in graph.input for dim in _dims(value)} - {""}
    sizes = {name.casefold(): size for name, size in dims.items()}
    if unknown := [name for name in dims if name.casefold() not in named]:
        raise ExplorerError(f"dims names {unknown[0]!r}, but the model's named sizes are: {sorted(named)}.")
    leading = [shape[0] for value in fed_inputs(graph) if len(shape := _dims(value)) > 1]
    for dim in leading:
        if dim.dim_param:
            sizes.setdefault(text(dim.dim_param).casefold(), 1)
        elif dim.dim_value < 1:
            dim.dim_value = 1
    for value in (*graph.input, *graph.value_info, *graph.output):
        for dim in _dims(value):
            if dim.dim_param and text(dim.dim_param).casefold() in sizes:
                dim.dim_value = sizes[text(dim.dim_param).casefold()]
            elif dim.dim_value < 0:
                dim.ClearField("dim_value")
    return leading[0].dim_value if leading else 1


def inferred(model: Any, name: str) -> tuple[Any, dict[str, Dims]]:
    """The graph with its functions written out, and the shapes by tensor name."""
    try:
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        graph = onnx.shape_inference.infer_shapes(_standardised(model), data_prop=True).graph
    except Exception as error:  # the C++ library raises half a dozen kinds
        raise ExplorerError(f"The shapes in {name} cannot be worked out: {error!s:.300}") from None
    shapes: dict[str, Dims] = {
        value.name: tuple(
            dim.dim_value if dim.dim_value > 0 else text(dim.dim_param) or "?" for dim in _dims(value)
        )
        for value in (*graph.value_info, *graph.output, *graph.input)
        if value.type.tensor_type.HasField("shape")
    }
    shapes.update({tensor.name: tuple(tensor.dims) for tensor in graph.initializer})
    return model.graph, shapes


def _standardised(model: Any) -> Any:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for node in copy.graph.node:
        if node.domain == "com.microsoft" and node.op_type in _SAME_SHAPE_AS:
            node.op_type, inputs = _SAME_SHAPE_AS[node.op_type]
            node.input[:] = node.input[inputs]
            node.domain = ""
    return copy


def _dims(value: Any) -> Any:
    return value.type.tensor_type.shape.dim
