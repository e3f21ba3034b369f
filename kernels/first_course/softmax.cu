__global__ void softmax(const float* x, float* y, int width) {
  int lane = threadIdx.x, start = blockIdx.x * width;
  float top = -INFINITY;
  for (int j = lane; j < width; j += 32) top = fmaxf(top, x[start + j]);
  for (int bit = 16; bit > 0; bit /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, bit));
  float sum = 0;
  for (int j = lane; j < width; j += 32) sum += expf(x[start + j] - top);
  for (int bit = 16; bit > 0; bit /= 2) sum += __shfl_xor_sync(0xffffffff, sum, bit);
  // Computing each exponential again saves storing it in y and loading it back.
  for (int j = lane; j < width; j += 32) y[start + j] = expf(x[start + j] - top) / sum;
}
