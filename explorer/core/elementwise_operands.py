"""The ways to spell an elementwise operand, and the one plain form that they all become."""

from collections.abc import Mapping
from typing import Any

from explorer import checks
from explorer.tensors.storage import Shape
from explorer.tensors.strides import NAMED_STRIDES, Strided, named_view

Operand = tuple[Shape, str | tuple[int, ...]]  # a shape, and a layout's name or strides in elements
MAX_AXES = 7
_LARGEST = 2**40


def is_array(value: Any) -> bool:
    return hasattr(value, "strides") and hasattr(value, "dtype") and not checks.is_integer(value)


def operand(field: str, value: Any) -> Operand:
    """From a shape, (shape, layout), (shape, strides), a dict of those, or a NumPy or CuPy array."""
    shape, layout = _shape_and_layout(field, value)
    lengths = (shape,) if checks.is_integer(shape) else shape
    if not isinstance(lengths, tuple | list) or len(lengths) > MAX_AXES:
        checks.refuse(f"{field}.shape", shape, f"a tuple of at most {MAX_AXES} lengths")
    if not lengths:
        return (1,), "contiguous"
    shape = tuple(checks.integer(f"{field}.shape", length, 1, _LARGEST) for length in lengths)
    if isinstance(layout, str):
        return shape, checks.name(f"{field}.layout", layout.replace("_", " "), NAMED_STRIDES)
    if not isinstance(layout, tuple | list) or len(layout) != len(shape):
        checks.refuse(f"{field}.strides", layout, f"{len(shape)} whole numbers, one for each axis of {shape}")
    strides = tuple(checks.integer(f"{field}.strides", stride, -_LARGEST, _LARGEST) for stride in layout)
    names = [name for name in NAMED_STRIDES if named_view(name, shape).same_as(Strided(shape, strides))]
    return shape, names[0] if names else strides


def view_of(operand: Operand) -> Strided:
    shape, layout = operand
    return named_view(layout, shape) if isinstance(layout, str) else Strided(shape, layout)


def _shape_and_layout(field: str, value: Any) -> tuple[Any, Any]:
    if is_array(value):
        size = value.dtype.itemsize
        if any(stride % size for stride in value.strides):
            checks.refuse(f"{field}.strides", value.strides, f"multiples of the element's {size} bytes")
        return value.shape, tuple(stride // size for stride in value.strides)
    if isinstance(value, Mapping):
        if set(value) not in ({"shape"}, {"shape", "layout"}, {"shape", "strides"}):
            checks.refuse(field, value, "a dict with 'shape', and at most one of 'layout' and 'strides'")
        return value["shape"], value.get("strides", value.get("layout", "contiguous"))
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if is_pair and isinstance(value[1], str | tuple | list):
        return value[0], value[1]
    return value, "contiguous"
