"""Arm Compute Library's float32 tables for Mali Bifrost GPUs, as of v20.08."""

from dataclasses import dataclass, replace

from explorer.algorithms.gemm.image import image_fault
from explorer.algorithms.gemm.packing import Packing, clamp_group
from explorer.core.gemm import Gemm
from explorer.hardware.device import ImageLimits


@dataclass(frozen=True)
class Entry:
    """One cell of a table. The fields are knobs of ReshapedGemm."""

    m0: int
    n0: int
    k0: int
    v0: int = 1
    h0: int = 1
    lhs_interleave: bool = False
    rhs_interleave: bool = False
    lhs_transpose: bool = False
    rhs_transpose: bool = False
    image: bool = False


@dataclass(frozen=True)
class Choice:
    entry: Entry
    reasons: tuple[str, ...]


def select_variant(problem: Gemm, gpu: str = "G76", rhs_constant: bool = True) -> tuple[str, str]:
    """Arm's name for the kernel, and a clause on why. Those ending in _v1 are older and have no knobs."""
    m, n, k = problem.m, problem.n, problem.k
    if not rhs_constant:
        return "native_v1", "B changes with every call, so packing it would not pay"
    if m == 1:
        return "only_rhs", "A is a single row"
    is_deep = k > 256 and m > 4
    if n < 16 or (is_deep and (gpu == "G76" or n >= (145 if k > 1024 else 257))):
        is_small = gpu != "G76" and m * n <= 32000
        why = "N is below 16" if n < 16 else "K is over 256 and M is over 4"
        return "reshaped_v1" if is_small else "reshaped", why
    return "only_rhs" if gpu == "G76" else "native_v1", "the product is too small to repay packing A"


def configure(
    problem: Gemm, variant: str, limits: ImageLimits, gpu: str = "G76", revision: str = "2025"
) -> Choice:
    """The table's image entry if that passes the checks, and otherwise its buffer entry."""
    if variant == "native":
        return Choice(_native(problem, gpu), ())
    table = _reshaped if variant == "reshaped" else _only_rhs
    candidate, buffer = table(problem, gpu)
    buffer = _clamped(buffer, problem, revision)
    if candidate is None:
        return Choice(buffer, ("Its table offers no image for this shape, so B is read as a buffer.",))
    candidate = replace(_clamped(candidate, problem, revision), image=True)
    rhs = Packing(
        side="rhs",
        extent=problem.n,
        k=problem.k,
        batch=problem.batch,
        x0=candidate.n0,
        k0=candidate.k0,
        group=candidate.h0,
        transpose=candidate.rhs_transpose,
    )
    if fault := image_fault(rhs, problem.dtype, limits, revision):
        return Choice(buffer, (f"The image was lost: {fault.reason}. B is read as a buffer instead.",))
    size = f"{rhs.width // 4:,} × {rhs.rows:,} texels"
    return Choice(candidate, (f"B is read as an image of {size}, which passes every check.",))


def _entry(m0: int, n0: int, k0: int, v0: int, h0: int, flags: str) -> Entry:
    """`flags` names those that are on: Li and Ri interleave, Lt and Rt transpose."""
    return Entry(m0, n0, k0, v0, h0, *(flag in flags for flag in ("Li", "Ri", "Lt", "Rt")))


def _clamped(entry: Entry, problem: Gemm, revision: str) -> Entry:
    v0 = clamp_group(entry.v0, problem.m, entry.m0, revision)
    return replace(entry, v0=v0, h0=clamp_group(entry.h0, problem.n, entry.n0, revision))


def _reshaped(problem: Gemm, gpu: str) -> tuple[Entry | None, Entry]:
    if problem.n <= 4:
        return None, _entry(4, 2, 8, 16, 16, "Li Rt")
    if gpu != "G76":
        return None, _entry(5, 4, 4, 2, 16, "Ri Rt")
    is_large = (problem.m // 4) * (problem.n // 4) >= 2560
    candidate = _entry(4, 4, 4, 2, 8, "Li Ri Lt") if is_large else _entry(2, 4, 4, 1, 1, "Li Ri Lt")
    return candidate, _entry(4, 4, 2, 8, 16, "Rt")


def _only_rhs(problem: Gemm, gpu: str) -> tuple[Entry | None, Entry]:
    n = problem.n
    if problem.m == 1:
        if gpu == "G76" and n >= 8192:
            return None, _entry(1, 4, 8, 1, n // 4, "Ri Rt")
        if gpu != "G76" and n > 2048:
            return None, _entry(1, 4, 4, 1, n // 4, "Ri Rt")
        return None, _entry(1, 2, 8, 1, max(1, n // 2), "Ri Rt")
    if gpu != "G76":
        return None, _entry(4, 4, 4, 1, 4, "Ri Rt")
    h0 = min(16, max(1, n // 4))
    if problem.m * n * problem.batch >= 32768:
        return _entry(4, 4, 4, 1, h0, "Ri"), _entry(4, 4, 4, 1, h0, "Ri Rt")
    small = _entry(2, 4, 8, 1, h0, "Ri Rt")
    return (small if n >= 128 else None), small


def _native(problem: Gemm, gpu: str) -> Entry:
    n, k = problem.n, problem.k
    if gpu == "G76":
        if problem.m > 1:
            return Entry(2, 8, 2)
        if n > 4196:  # Arm's figure, not a slip for 4096
            return Entry(1, 4, 2)
        return Entry(1, 2, 2 if k < 2048 else 4 if k < 16384 else 8)
    if gpu == "G71":
        return Entry(5, 4, 2) if problem.m > 1 else Entry(1, 2 if n < 2048 else 4 if n < 8192 else 8, 4)
    return Entry(5, 4, 4)
