// Tiles pass through shared memory, where their rows are ours to lay out. Rows of 24 halves are a multiple of 16 bytes,
// as wmma asks, and the 16 bytes that it reads from each of eight rows fall in different banks.
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void tensor_any_depth(const half* a, const half* b, float* c, int m, int n, int k) {
  const int LDM = 24;
  __shared__ alignas(32) half tile_a[16][LDM], tile_b[16][LDM];
  int top = blockIdx.y * 16, left = blockIdx.x * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> of_a;
  fragment<matrix_b, 16, 16, 16, half, row_major> of_b;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0.0f);
  for (int start = 0; start < k; start += 16) {
    for (int i = threadIdx.x; i < 256; i += 32) {
      int y = i / 16, x = i % 16;
      tile_a[y][x] = start + x < k ? a[(top + y) * k + start + x] : half(0);
      tile_b[y][x] = start + y < k ? b[(start + y) * n + left + x] : half(0);
    }
    __syncthreads();
    load_matrix_sync(of_a, &tile_a[0][0], LDM);
    load_matrix_sync(of_b, &tile_b[0][0], LDM);
    mma_sync(sums, of_a, of_b, sums);
    __syncthreads();
  }
  store_matrix_sync(&c[top * n + left], sums, n, mem_row_major);
}
