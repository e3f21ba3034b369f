// b is stored a column at a time, so its element (i, j) is b[j * k + i]. The load takes it as it lies.
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void tensor_by_columns(const half* a, const half* b, float* c, int m, int n, int k) {
  int top = blockIdx.y * 16, left = blockIdx.x * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> of_a;
  fragment<matrix_b, 16, 16, 16, half, col_major> of_b;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0.0f);
  for (int start = 0; start < k; start += 16) {
    load_matrix_sync(of_a, &a[top * k + start], k);
    load_matrix_sync(of_b, &b[left * k + start], k);
    mma_sync(sums, of_a, of_b, sums);
  }
  store_matrix_sync(&c[top * n + left], sums, n, mem_row_major);
}
