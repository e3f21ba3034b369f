__global__ void tint_pixels(const float* x, float* y, float red, float green, float blue, int pixels) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  int threads = gridDim.x * blockDim.x;
  // Share out the floats, not the pixels. A float's place says which colour it is.
  for (int i = thread; i < 3 * pixels; i += threads) {
    float gain = i % 3 == 0 ? red : i % 3 == 1 ? green : blue;
    y[i] = gain * x[i];
  }
}
