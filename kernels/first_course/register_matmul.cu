// A thread keeps 4×4 sums in registers, so eight values from shared memory feed 16 multiply-adds.
__global__ void register_matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float of_a[64][16], of_b[16][64];
  int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 64, left = blockIdx.x * 64;
  float sums[4][4] = {};
  for (int start = 0; start < k; start += 16) {
    for (int part = 0; part < 64; part += 16) {
      // min keeps the loads in bounds with no branch. Beyond k they become 0; beyond m or n no sum is stored.
      float next_a = a[min(top + part + y, m - 1) * k + min(start + x, k - 1)];
      float next_b = b[min(start + y, k - 1) * n + min(left + part + x, n - 1)];
      of_a[part + y][x] = start + x < k ? next_a : 0;
      of_b[y][part + x] = start + y < k ? next_b : 0;
    }
    __syncthreads();
    for (int i = 0; i < 16; ++i) {
      float from_a[4], from_b[4];
      for (int r = 0; r < 4; ++r) from_a[r] = of_a[16 * r + y][i];
      for (int s = 0; s < 4; ++s) from_b[s] = of_b[i][16 * s + x];
      for (int r = 0; r < 4; ++r)
        for (int s = 0; s < 4; ++s) sums[r][s] += from_a[r] * from_b[s];
    }
    __syncthreads();
  }
  for (int r = 0; r < 4; ++r)
    for (int s = 0; s < 4; ++s) {
      int row = top + 16 * r + y, column = left + 16 * s + x;
      if (row < m && column < n) c[row * n + column] = sums[r][s];
    }
}
