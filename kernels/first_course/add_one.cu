__global__ void add_one(const float* x, float* y) {
  int i = threadIdx.x;
  y[i] = x[i] + 1;
}
