__global__ void add_vectors(const float* a, const float* b, float* y) {
  // The blocks before this one have taken blockDim.x elements each.
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = a[i] + b[i];
}
