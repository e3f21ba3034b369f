"""The elementwise operations: how many operands each takes, and of which types."""

from typing import NamedTuple

DTYPES = ("float32", "float16", "int32", "bool")
_FLOAT, _NUMBER, _BOOL = DTYPES[:2], DTYPES[:3], DTYPES[3:]


class Mode(NamedTuple):
    operands: int
    dtypes: tuple[str, ...]


MODES: dict[str, Mode] = {
    **dict.fromkeys(("add", "sub", "mul", "max", "min", "pow", "floor_div", "mod"), Mode(2, _NUMBER)),
    **dict.fromkeys(("true_div", "sigmoid_grad", "softplus_grad"), Mode(2, _FLOAT)),
    "switch_gt0": Mode(2, _NUMBER),
    "and": Mode(2, _BOOL),
    **dict.fromkeys(("relu", "exp", "log", "sqrt", "sigmoid", "logsigmoid"), Mode(1, _FLOAT)),
    "negate": Mode(1, _NUMBER),
    "not": Mode(1, _BOOL),
    **dict.fromkeys(("clip", "cond_lt_mov", "cond_leq_mov", "fuse_mul_add3"), Mode(3, _NUMBER)),
}
