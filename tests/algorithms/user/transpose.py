"""A tiled transpose, written as a new user would write it."""

import numpy as np

from explorer.algorithms.user.kernel import Kernel

SOURCE = """
__global__ void transpose(const float* x, float* y, int n) {
  __shared__ float tile[TILE][TILE + PAD];
  int column = blockIdx.x * TILE + threadIdx.x, row = blockIdx.y * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += ROWS)
    if (column < n && row + j < n) tile[threadIdx.y + j][threadIdx.x] = x[(row + j) * n + column];
  __syncthreads();
  column = blockIdx.y * TILE + threadIdx.x, row = blockIdx.x * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += ROWS)
    if (column < n && row + j < n) y[(row + j) * n + column] = tile[threadIdx.x][threadIdx.y + j];
}
"""


def transpose(n=70, **changes):
    x = np.random.default_rng(0).random((n, n), dtype=np.float32)
    settings = {
        "source": SOURCE,
        "knobs": {"TILE": [16, 32, 64], "ROWS": [4, 8, 32], "PAD": [0, 1]},
        "arguments": {"x": x, "y": np.zeros_like(x), "n": n},
        "block": lambda TILE, ROWS: (TILE, ROWS),
        "grid": lambda TILE, n: (n / TILE, n / TILE),
        "legal": lambda TILE, ROWS: ROWS <= TILE,
        "reference": lambda x: x.T,
    }
    return Kernel(**{**settings, **changes})
