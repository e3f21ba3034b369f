__global__ void subtract_maximum(const float* x, float* y, int width) {
  int lane = threadIdx.x, start = blockIdx.x * width;
  float top = -INFINITY;  // 0 would beat a row of negative numbers
  for (int j = lane; j < width; j += 32) top = fmaxf(top, x[start + j]);
  for (int bit = 16; bit > 0; bit /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, bit));
  for (int j = lane; j < width; j += 32) y[start + j] = x[start + j] - top;
}
