__global__ void blend_images(const float* a, const float* b, float* y, int rows, int columns) {
  // A warp's lanes differ in threadIdx.x, so that must choose the column.
  int row = blockIdx.y * 32 + threadIdx.y;
  int column = blockIdx.x * 32 + threadIdx.x;
  if (row < rows && column < columns) {
    int i = row * columns + column;
    y[i] = (a[i] + b[i]) / 2;
  }
}
