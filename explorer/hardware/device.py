"""A GPU, as the limits and peaks that the models need."""

from dataclasses import dataclass
from typing import Literal

Pipe = Literal["fp32", "fp16", "dp4a", "mma", "wgmma"]


@dataclass(frozen=True, kw_only=True)
class ImageLimits:
    """Limits on a 2D image of four-element texels laid over linear memory."""

    max_width: int  # texels
    max_height: int
    pitch_alignment: int  # texels of four float32; 0 if unknown
    max_pitch_bytes: int | None = None
    base_alignment: int = 512  # bytes
    from_buffer: bool = True


@dataclass(frozen=True, kw_only=True)
class Device:
    name: str
    capability: int | None  # 86 for sm_86; None for a GPU that does not run CUDA
    sms: int
    clock_hz: float
    threads_per_sm: int
    blocks_per_sm: int
    shared_per_sm: int
    shared_per_block: int  # after opting in
    shared_reserved: int  # per block, by the driver
    registers_per_sm: int = 65536
    threads_per_block: int = 1024
    warp_size: int = 32
    l2_bytes: int
    memory_bytes: int
    bytes_per_second: float
    peaks: tuple[tuple[Pipe, float], ...]  # dense operations per second
    image: ImageLimits
    assumed: tuple[str, ...] = ()  # fields whose value is borrowed from a related GPU
    citation: str = ""

    @property
    def arch(self) -> str | None:
        return None if self.capability is None else f"sm_{self.capability}"

    def peak(self, pipe: Pipe) -> float | None:
        return dict(self.peaks).get(pipe)
