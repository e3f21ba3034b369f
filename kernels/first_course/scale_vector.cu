__global__ void scale_vector(const float* x, float* y, float factor, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  // The last block may have threads to spare. They must neither read nor write.
  if (i < n) y[i] = factor * x[i];
}
