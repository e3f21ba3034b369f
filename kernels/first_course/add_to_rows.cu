__global__ void add_to_rows(const float* x, const float* bias, float* y, int rows, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && column < columns) {
    int i = row * columns + column;  // each row above this one is `columns` long
    y[i] = x[i] + bias[column];
  }
}
