// A block loads each value once, and 16 of its threads use it. Zeros beyond the edges add nothing to a sum.
__global__ void tiled_matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float of_a[16][16], of_b[16][16];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int start = 0; start < k; start += 16) {
    of_a[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
    of_b[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();  // the tiles are whole
    for (int i = 0; i < 16; ++i) sum += of_a[y][i] * of_b[i][x];
    __syncthreads();  // nobody still reads them
  }
  if (row < m && column < n) c[row * n + column] = sum;
}
