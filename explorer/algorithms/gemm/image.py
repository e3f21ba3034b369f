"""The packed RHS as a 2D image of four-element texels: its pitch padding and its limits."""

from dataclasses import dataclass, replace

import numpy as np

from explorer.algorithms.gemm.packing import Packing
from explorer.hardware.device import Device, ImageLimits

TEXEL = 4  # elements


@dataclass(frozen=True)
class ImageFault:
    check: str  # n0, k0, dtype, extension, alignment, width, height or pitch
    reason: str  # a clause that gives the value and the limit
    knobs: tuple[str, ...] = ()  # other than turning the image off


def image_limits(device: Device, dtype: str) -> ImageLimits:
    """OpenCL aligns the pitch in texels. CUDA aligns it in bytes, which is more texels of a narrow type."""
    if device.capability is None:
        return device.image
    narrowing = np.dtype("float32").itemsize // np.dtype(dtype).itemsize
    return replace(device.image, pitch_alignment=device.image.pitch_alignment * narrowing)


def pitch_padding(width: int, alignment: int, revision: str = "2025", existing: int = 0) -> int:
    """Elements to follow each row. With `existing` padding, v20.08 can leave the pitch misaligned."""
    if alignment == 0:
        return existing
    shortfall = -(width + existing) % (TEXEL * alignment)
    return max(existing, shortfall) if revision == "v20.08" else existing + shortfall


def padded_for_image(rhs: Packing, limits: ImageLimits, revision: str = "2025") -> Packing:
    return replace(rhs, padding=pitch_padding(rhs.width, limits.pitch_alignment, revision, rhs.padding))


def image_fault(rhs: Packing, dtype: str, limits: ImageLimits, revision: str = "2025") -> ImageFault | None:
    """The first check that fails, in Arm's order. The last is CUDA's own."""
    is_old = revision == "v20.08"
    for name, size, is_run in (("n0", rhs.x0, not rhs.transpose), ("k0", rhs.k0, rhs.transpose)):
        if size % TEXEL and (is_run or is_old):
            reason = f"{name}={size} does not fill whole texels of {TEXEL} elements, as 4, 8 or 16 would"
            return ImageFault(name, reason, (name,))
    dtypes = ("float32",) if is_old else ("float32", "float16")
    if dtype not in dtypes:
        reason = f"the {revision} rules allow an image of {' or '.join(dtypes)} only, not {dtype}"
        return ImageFault("dtype", reason, ("revision",))
    if not limits.from_buffer:
        return ImageFault("extension", "the device cannot lay an image over a buffer")
    if limits.pitch_alignment == 0:
        return ImageFault("alignment", "the device reports no pitch alignment")
    if rhs.width > TEXEL * limits.max_width:
        longest = TEXEL * limits.max_width // (rhs.x0 * rhs.group * rhs.k0) * rhs.k0
        reason = (
            f"its width would be {rhs.width // TEXEL:,} texels and the limit is {limits.max_width:,} "
            f"(with n0={rhs.x0} and h0={rhs.group}, K can be at most {longest:,})"
        )
        return ImageFault("width", reason, ("h0", "n0"))
    if rhs.rows > limits.max_height:
        reason = f"its height would be {rhs.rows:,} rows and the limit is {limits.max_height:,}"
        return ImageFault("height", reason, ("h0", "n0"))
    pitch_bytes = padded_for_image(rhs, limits, revision).pitch * np.dtype(dtype).itemsize
    if limits.max_pitch_bytes is not None and pitch_bytes > limits.max_pitch_bytes:
        reason = f"its pitch would be {pitch_bytes:,} bytes and the limit is {limits.max_pitch_bytes:,}"
        return ImageFault("pitch", reason, ("h0", "n0"))
    return None
