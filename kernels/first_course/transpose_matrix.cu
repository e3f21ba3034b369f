__global__ void transpose_matrix(const float* x, float* y, int rows, int columns) {
  __shared__ float tile[32][32];
  int top = blockIdx.y * 32, left = blockIdx.x * 32;  // the corner of the tile in x

  int row = top + threadIdx.y, column = left + threadIdx.x;
  if (row < rows && column < columns) tile[threadIdx.y][threadIdx.x] = x[row * columns + column];
  __syncthreads();

  // In y the corner is at row `left` and column `top`. The lanes still go along a row, which is `rows` long.
  int y_row = left + threadIdx.y, y_column = top + threadIdx.x;
  if (y_row < columns && y_column < rows) y[y_row * rows + y_column] = tile[threadIdx.x][threadIdx.y];
}
