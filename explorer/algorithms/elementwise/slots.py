"""The workspace that MegEngine's Cambricon backend takes for one elementwise operation."""

import math
from dataclasses import dataclass

from explorer.core.elementwise import Elementwise
from explorer.core.workspace import Slot, Workspace
from explorer.tensors.bundles import Bundle
from explorer.tensors.storage import Shape
from explorer.tensors.strides import broadcast_shape, dense

ALIGNMENT = 256
CONDITIONAL_MOVES = ("cond_lt_mov", "cond_leq_mov")
_EXPANDING = ("switch_gt0", "sigmoid_grad", "softplus_grad")
# Each of these asks the vendor's library how much it needs, under this name.
_PACKING = {
    **dict.fromkeys(("add", "sub", "mul"), "OpTensor"),
    **dict.fromkeys(("max", "min"), "Maximum"),
    "pow": "Pow",
    "floor_div": "FloorDiv",
    "mod": "FloorModTrunc",
}
_PASSING_STRIDES = {"true_div": "Div", "and": "LogicOp"}


@dataclass(frozen=True)
class Part:
    name: str = "unused"
    size: int = 0
    query: str | None = None  # set where the size is the vendor's answer
    operand: str | None = None  # set where it holds a dense copy of that operand
    shape: Shape = ()  # of the dense tensor that it holds


def pair_shape(problem: Elementwise) -> Shape:
    """The broadcast of x and y alone."""
    return broadcast_shape([shape for shape, _ in problem.operands[:2]]) or ()


def staging_parts(problem: Elementwise, vendor_bytes: int) -> list[Part]:
    """Upstream's slots in its order, the empty ones included."""
    op, views, output = problem.op, problem.views, dense(problem.output_shape)

    def vendor(query: str, purpose: str = "") -> Part:
        return Part(f"vendor's {query} scratch{purpose}", vendor_bytes, query=query)

    def holding(name: str, shape: Shape, operand: str | None = None) -> Part:
        return Part(name, math.prod(shape) * problem.element_bytes, operand=operand, shape=shape)

    def packed(name: str) -> Part:
        return Part() if views[name].is_contiguous else holding(f"packed {name}", views[name].shape, name)

    def expanded(name: str, shape: Shape) -> Part:
        return Part() if views[name].same_as(output) else holding(f"expanded {name}", shape, name)

    if op in _PACKING:
        query = "FloorMod" if (op, problem.dtype) == ("mod", "int32") else _PACKING[op]
        return [vendor(query), packed("x"), packed("y")]
    if op in _PASSING_STRIDES:
        return [vendor(_PASSING_STRIDES[op]), Part(), Part()]
    if op in _EXPANDING:
        return [Part(), Part(), Part(), expanded("x", output.shape), expanded("y", output.shape)]
    if op in CONDITIONAL_MOVES:
        pair = pair_shape(problem)
        return [vendor("LogicOp"), expanded("x", pair), holding("mask", pair), vendor("OpTensor")]
    if op == "fuse_mul_add3":
        product = holding("product", pair_shape(problem))
        return [vendor("OpTensor", ", multiply"), vendor("OpTensor", ", add"), product]
    if op == "clip":
        return [Part(), packed("x")]
    return [vendor("LogicOp")] if op == "not" else []


def staging_workspace(parts: list[Part]) -> Workspace:
    bundle = Bundle(tuple(part.size for part in parts), ALIGNMENT)
    slots = tuple(
        Slot(part.name, offset, part.size, "given" if part.query else "data")
        for part, offset in zip(parts, bundle.offsets(), strict=True)
        if part.size
    )
    return Workspace(bundle.total_bytes, slots)
