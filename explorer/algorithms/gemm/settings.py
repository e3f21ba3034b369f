"""The type of a ReshapedGemm whose knobs are all filled in, for the modules that plan one."""

from typing import Protocol


class Settings(Protocol):
    staged: bool
    m0: int
    n0: int
    k0: int
    v0: int
    h0: int
    stages: int
    split_k: int
    threads_x: int
    threads_y: int
    image: bool
    revision: str
    variant: str
    rhs_constant: bool
    lhs_interleave: bool
    rhs_interleave: bool
    lhs_transpose: bool
    rhs_transpose: bool
