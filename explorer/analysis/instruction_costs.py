"""What a PTX instruction becomes in machine code: how many instructions, and on which of an SM's pipes.

The rates are those of the CUDA C++ Programming Guide's table of arithmetic throughput.
"""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from explorer.hardware.device import Device
from explorer.hardware.peaks import TENSOR_PIPES, Pipe
from explorer.ptx.syntax import Immediate, Instruction

ISSUED = "issued"
FP32, FP16, FP64 = "the float32 units", "the float16 units", "the float64 units"
INTEGER, SPECIAL, TENSOR = "the integer units", "the special-function units", "the tensor cores"

_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")
_LOGIC = {"and", "or", "xor", "shr", "shf", "setp", "set", "selp", "min", "max", "prmt", "lop3", "bfe", "bfi"}
_SPECIAL = {"ex2", "lg2", "sin", "cos", "tanh", "rsqrt", "popc", "clz", "brev", "bfind"}
_FP64_LANES = {60: 32, 70: 32, 80: 32, 90: 64, 100: 64}  # of an SM; the others have 2
# For each type of operand, the type whose peak it follows and how many operations of that one each costs.
_OPERANDS = {
    **dict.fromkeys(("s8", "u8"), ("int8", 1.0)),
    **dict.fromkeys(("s4", "u4"), ("int8", 0.5)),
    **dict.fromkeys(("e4m3", "e5m2"), ("float8_e4m3", 1.0)),
    "b1": ("int8", 0.125),
    "bf16": ("bfloat16", 1.0),
    "tf32": ("bfloat16", 2.0),
    "f64": ("float16", 16.0),
}
_WARPGROUP = 4  # warps, each of which takes a quarter of a wgmma


class Product(NamedTuple):
    """One warp's share of a tensor-core instruction."""

    pipe: Pipe
    dtype: str
    operations: float


def cost_of(instruction: Instruction, device: Device) -> Mapping[str, float]:
    """Machine instructions in all, and on each pipe. The tensor cores' figure is in clocks of one SM."""
    opcode, has = instruction.opcode, instruction.has
    is_wide = has("s64", "u64", "b64")
    if opcode in ("mov", "cvta", "neg", "abs", "not") or instruction.space == "param":
        return {}  # these become a part of the instruction that uses them
    if product := product_of(instruction, device):
        return _multiplying(product, device)
    if opcode in ("div", "rem", "sqrt", "rcp"):
        return _dividing(instruction)
    if opcode in _SPECIAL:  # subnormal values are scaled first
        return {ISSUED: 1 if has("ftz") else 3, SPECIAL: 1}
    if opcode == "cvt":
        return _converting(instruction)
    if instruction.address:
        return {ISSUED: 1}
    if has("f64"):
        return {ISSUED: 1, FP64: 1}
    if has("pred"):
        return {ISSUED: 0.3}
    if opcode in _LOGIC:  # three-input logic often takes two at once
        share = (0.75 if opcode in ("and", "or", "xor") else 1) * (1 + is_wide)
        return {ISSUED: share, INTEGER: share}
    if has("f32"):
        return {ISSUED: 1, FP32: 1}
    if has("f16", "f16x2", "bf16", "bf16x2"):
        return {ISSUED: 1, FP16: 1}
    if opcode == "shl" or has("wide"):  # joins the addition that follows
        return {ISSUED: 0.4}
    if opcode in ("mul", "mad"):
        return {ISSUED: 3 if is_wide else 1}
    return {ISSUED: 1.3 if is_wide else 1}


def per_clock(device: Device) -> dict[str, float]:
    """What one SM gets through in a clock, in the units of `cost_of`."""
    fp32 = device.peak("fp32") or 128 * device.sms * device.clock_hz
    warps = 1 / (device.sms * device.clock_hz * device.warp_size)
    return {
        FP32: fp32 / 2 * warps,
        FP16: (device.peak("fp16") or fp32) / 4 * warps,
        FP64: _FP64_LANES.get(device.capability or 0, 2) / device.warp_size,
        INTEGER: 64 / device.warp_size,
        SPECIAL: 16 / device.warp_size,
        TENSOR: 1,
    }


def is_product(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    return opcode == "mma" or (opcode in ("wmma", "wgmma") and instruction.has("mma", "mma_async"))


def product_of(instruction: Instruction, device: Device) -> Product | None:
    opcode, has = instruction.opcode, instruction.has
    if not is_product(instruction):
        return None
    pipe: Pipe = "wgmma" if opcode == "wgmma" else "mma"
    shape = next(filter(None, map(_SHAPE.fullmatch, instruction.modifiers)), None)
    operations = 2.0 * math.prod(map(int, shape.groups())) if shape else 0
    operations /= (_WARPGROUP if pipe == "wgmma" else 1) * (2 if has("sp", "sp::ordered_metadata") else 1)
    dtype, width = next((each for name, each in _OPERANDS.items() if has(name)), ("float16", 1))
    if has("f16") and not has("f32"):  # sums in float16 keep pace with int8, even where float32 ones do not
        is_halved = (device.peak(pipe) or 0) > 3 * (device.peak(pipe, "float16") or math.inf)
        if is_halved:
            dtype, width = "int8", 2 if dtype == "float16" else 1
    return Product(pipe, dtype, operations * width)


def _multiplying(product: Product, device: Device) -> Mapping[str, float]:
    pipe, dtype, operations = product
    peaks = (device.peak(each, dtype) for each in (pipe, *TENSOR_PIPES, "fp32"))
    peak = next(filter(None, peaks), 128 * device.sms * device.clock_hz)
    per_instruction = 8192 if dtype in ("int8", "float8_e4m3") else 4096  # of mma.sync, in machine code
    issued = 1 if pipe == "wgmma" else max(1, operations / per_instruction)
    return {ISSUED: issued, TENSOR: operations * device.sms * device.clock_hz / peak}


def _dividing(instruction: Instruction) -> Mapping[str, float]:
    """There is no divider: an estimate of the reciprocal is refined."""
    if instruction.has("f64"):
        return {ISSUED: 18, FP64: 9, SPECIAL: 1}
    if instruction.has("f32"):
        return {ISSUED: 3, SPECIAL: 1} if instruction.has("approx", "full") else {ISSUED: 12, SPECIAL: 1.5}
    if isinstance(instruction.operands[-1], Immediate):
        return {ISSUED: 4}
    return {ISSUED: 70, SPECIAL: 3} if instruction.has("s64", "u64") else {ISSUED: 16, INTEGER: 8, SPECIAL: 2}


def _converting(instruction: Instruction) -> Mapping[str, float]:
    if instruction.has("f16", "f16x2", "bf16", "bf16x2", "sat") and instruction.has("f32"):
        return {ISSUED: 1}
    return {ISSUED: 1, SPECIAL: 1} if instruction.has("f16", "f32", "f64") else {ISSUED: 0.5}
