__global__ void biased_softmax(const float* x, const float* bias, float* y, int width) {
  __shared__ float row[512];  // a lane reads only what it wrote itself, so there is no barrier
  int lane = threadIdx.x, start = blockIdx.x * width;
  float top = -INFINITY;
  for (int j = lane; j < width; j += 32) {
    row[j] = x[start + j] + bias[start + j];
    top = fmaxf(top, row[j]);
  }
  for (int bit = 16; bit > 0; bit /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, bit));
  float sum = 0;
  for (int j = lane; j < width; j += 32) {
    row[j] = expf(row[j] - top);
    sum += row[j];
  }
  for (int bit = 16; bit > 0; bit /= 2) sum += __shfl_xor_sync(0xffffffff, sum, bit);
  for (int j = lane; j < width; j += 32) y[start + j] = row[j] / sum;
}
