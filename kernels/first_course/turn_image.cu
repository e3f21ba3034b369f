__global__ void turn_image(const float* x, float* y, int n) {
  // With rows of 33 floats, each row starts one bank further on, so a column meets every bank once.
  __shared__ float tile[32 * 33];
  int tx = threadIdx.x, ty = threadIdx.y;
  int top = blockIdx.y * 32, left = blockIdx.x * 32;
  tile[ty * 33 + tx] = x[(top + ty) * n + left + tx];
  __syncthreads();
  y[(n - 1 - left - ty) * n + top + tx] = tile[tx * 33 + ty];
}
