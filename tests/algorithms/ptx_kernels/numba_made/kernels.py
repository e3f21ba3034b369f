"""Numba kernels. Running this file writes their PTX beside it, and needs numba-cuda but no GPU.

The stored PTX is from numba-cuda 0.30.4 with CUDA 12.9's NVVM, so that either CUDA's assembler reads it.
"""

import math
import re
from pathlib import Path

from numba import boolean, complex64, cuda, float32, float64, int32, int64, types

TILE = 16


def transpose(x, y):
    tile = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    if row < x.shape[0] and column < x.shape[1]:
        tile[cuda.threadIdx.y, cuda.threadIdx.x] = x[row, column]
    cuda.syncthreads()
    row = cuda.blockIdx.x * TILE + cuda.threadIdx.y
    column = cuda.blockIdx.y * TILE + cuda.threadIdx.x
    if row < y.shape[0] and column < y.shape[1]:
        y[row, column] = tile[cuda.threadIdx.x, cuda.threadIdx.y]


def histogram(x, counts, bounds):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        place = (math.tanh(x[i]) - bounds[0]) / (bounds[1] - bounds[0])
        cuda.atomic.add(counts, math.floor(place * len(counts)), 1)


def wave(n, turn, is_damped, y):
    i = cuda.grid(1)
    if i < n:
        y[i] = turn.real * math.sin(i * turn.imag) * (math.exp(-i / n) if is_damped else 1.0)


SIGNATURES = {
    transpose: (float32[:, ::1], float32[:, :]),
    histogram: (float64[::1], int32[::1], types.UniTuple(float64, 2)),
    wave: (int64, complex64, boolean, float32[::1]),
}


if __name__ == "__main__":
    for each, signature in SIGNATURES.items():
        text, _ = cuda.compile_ptx(each, signature, cc=(7, 5), lineinfo=True)
        text = re.sub(r'(\.file\s+\d+\s+")[^"\n]*/', r"\1", text)
        Path(__file__).with_name(f"{each.__name__}.ptx").write_text(text)
