__global__ void square_many(const float* x, float* y, int n) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  int threads = gridDim.x * blockDim.x;
  // A grid-stride loop: in every round, neighbouring lanes take neighbouring elements.
  for (int i = thread; i < n; i += threads) y[i] = x[i] * x[i];
}
