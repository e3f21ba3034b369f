"""MegEngine's CPU matrix-product kernels, as far as they decide sizes and the order of packed data."""

from dataclasses import dataclass
from typing import Literal

from explorer.units import round_up

PackMode = Literal["DEFAULT", "ONLY_PACKA", "NO_PACK"]


@dataclass(frozen=True)
class MicroKernel:
    name: str
    dtype: str  # of the Conv that it takes
    block: tuple[int, int, int]  # along channels, pixels and the reduction
    source_bytes: int
    sum_bytes: int
    filter_bytes: int  # once packed
    mode: PackMode = "DEFAULT"
    pack: int = 1  # channels that lie together: 4 in upstream's NCHW44
    sizes_only: str | None = None  # why no GPU kernel follows it

    @property
    def layout(self) -> str:
        return "NCHW4" if self.pack == 4 else "NCHW"

    def filter_panel_bytes(self, channels: int, reduction: int) -> int:
        return self._panel(self.filter_bytes * round_up(channels, self.block[0]), reduction)

    def column_panel_bytes(self, pixels: int, reduction: int) -> int:
        return self._panel(self.source_bytes * round_up(pixels, self.block[1]), reduction)

    def _panel(self, bytes_per_step: int, reduction: int) -> int:
        return round_up(bytes_per_step * round_up(reduction, self.block[2]), 64) + 16


_CLOSED = "Its packed filter is in a format that only Intel MKL knows, so it has sizes and no kernel."
_HALF = "It is sized for float16 tensors, which no convolution kernel here takes."
_SHORT = "It is sized for int16 sums, which no convolution kernel here produces."
_ALL = (
    MicroKernel("AARCH64_F32K8X12X1", "float32", (8, 12, 1), 4, 4, 4),
    MicroKernel("AARCH64_F32_MK4_K8X12X1", "float32", (8, 12, 1), 4, 4, 4, pack=4),
    MicroKernel("X86_F32_6x16", "float32", (6, 16, 1), 4, 4, 4),
    MicroKernel("X86_F32_BLAS", "float32", (8, 16, 1), 4, 4, 4, "NO_PACK"),
    MicroKernel("X86_F32_MKL_PACKA", "float32", (8, 16, 1), 4, 4, 4, "ONLY_PACKA", sizes_only=_CLOSED),
    MicroKernel("AARCH64_F16_K8X24X1", "float32", (8, 24, 1), 2, 2, 2, sizes_only=_HALF),
    MicroKernel("AARCH64_INT8X8X32_K8X12X4_DOTPROD", "int8", (8, 12, 4), 1, 4, 1),
    MicroKernel("AARCH64_INT8X8X32_MK4_8X12X4_DOTPROD", "int8", (8, 12, 4), 1, 4, 1, pack=4),
    MicroKernel("AARCH64_INT8X8X32_K4X4X16", "int8", (4, 4, 16), 1, 4, 1),
    MicroKernel("X86_INT8X8X32_AVX2_4X16X2", "int8", (4, 16, 2), 1, 4, 2),
    MicroKernel("AARCH64_INT8X8X16_K8X8X8", "int8", (8, 8, 8), 1, 2, 1, sizes_only=_SHORT),
)
MICRO_KERNELS = {kernel.name: kernel for kernel in _ALL}
