__global__ void transpose_squares(const float* x, float* y) {
  __shared__ float tile[32][32];
  int i = blockIdx.x * 32 * 32 + threadIdx.y * 32 + threadIdx.x;
  tile[threadIdx.y][threadIdx.x] = x[i];
  __syncthreads();
  y[i] = tile[threadIdx.x][threadIdx.y];  // what the thread across the diagonal brought in
}
