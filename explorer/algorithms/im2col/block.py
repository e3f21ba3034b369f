"""How a worker's threads are arranged over its tile: the host's half of kernels/im2col_multiply.cuh."""

from dataclasses import dataclass

from explorer.algorithms.im2col.micro_kernels import MicroKernel
from explorer.core.access import SHARED, Access
from explorer.hardware.banks import WORD_BYTES
from explorer.units import round_up

STEPS = 8  # words of the reduction between barriers
THREADS_PER_SM = 384  # leaves each 168 registers, enough for 96 sums and their operands
_LONGEST_SIDE = 64  # threads


@dataclass(frozen=True)
class Block:
    kernel: MicroKernel
    threads_m: int
    threads_n: int

    @property
    def threads(self) -> int:
        return self.threads_m * self.threads_n

    @property
    def channels(self) -> int:
        return self.threads_m * self.kernel.block[0]

    @property
    def pixels(self) -> int:
        return self.threads_n * self.kernel.block[1]

    @property
    def per_sm(self) -> int:
        """What the compiler is told to leave room for."""
        has_many_sums = self.kernel.block[0] * self.kernel.block[1] > 96
        return max(1, (256 if has_many_sums else THREADS_PER_SM) // self.threads)

    @property
    def strip_pitch(self) -> int:
        """Eight lanes load 16 bytes each at once. An odd number of those units puts them in different banks."""
        return self.kernel.block[1] | 4

    @property
    def shared(self) -> tuple[tuple[str, int], ...]:
        line = 2 * STEPS * WORD_BYTES  # two buffers
        padding = self.threads_n * self.strip_pitch - self.pixels
        parts = (
            ("filters", self.channels * line),
            ("columns", self.pixels * line),
            ("padding", padding * line),
        )
        return tuple(part for part in parts if part[1])

    def covered(self, channels: int, pixels: int) -> int:
        """Sums that are computed for a tile of this size, wanted or not."""
        return round_up(channels, self.channels) * round_up(pixels, self.pixels)

    def shared_loads(self) -> tuple[Access, Access]:
        micro_m, after_filters = self.kernel.block[0], STEPS * self.channels
        filters = (WORD_BYTES * (lane // self.threads_n * micro_m) for lane in range(32))
        columns = (
            WORD_BYTES * (after_filters + lane % self.threads_n * self.strip_pitch) for lane in range(32)
        )
        return (
            Access("load filters", SHARED, tuple(filters), 8 if micro_m % 4 else 16),
            Access("load columns", SHARED, tuple(columns), 16),
        )


def block_for(kernel: MicroKernel, threads: int, channels: int, pixels: int) -> Block:
    """The arrangement that wastes least on such a tile, and among equals the squarest."""
    sides = [side for side in (2, 4, 8, 16, 32) if 2 <= threads // side <= _LONGEST_SIDE]
    blocks = [Block(kernel, threads // side, side) for side in sides]
    # A thread carries one line of each operand for every `threads` lines, and has registers for three.
    roomy = [b for b in blocks if round_up(b.channels, threads) + round_up(b.pixels, threads) <= 3 * threads]
    return min(
        roomy or blocks, key=lambda block: (block.covered(channels, pixels), block.channels + block.pixels)
    )
