// The kernel of lesson 11: a transpose that turns each tile in shared memory.
// Its knobs are TILE, ROWS (of threads in a block) and PAD (words after each row of the tile).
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
