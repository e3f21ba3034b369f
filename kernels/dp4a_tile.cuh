// A thread's register tile for int8: M + N words feed M * N dp4a instructions of four products each.
#pragma once
#include "ptx.cuh"

template <int M, int N>
DEVICE void add_dp4a_products(int (&sums)[M][N], const int (&rows)[M], const int (&columns)[N]) {
#pragma unroll
  for (int m = 0; m < M; ++m) {
#pragma unroll
    for (int n = 0; n < N; ++n) sums[m][n] = dp4a(rows[m], columns[n], sums[m][n]);
  }
}
