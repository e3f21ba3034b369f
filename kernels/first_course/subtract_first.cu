__global__ void subtract_first(const float* x, float* y, int n) {
  __shared__ float first;
  int i = blockIdx.x * 256 + threadIdx.x;
  if (threadIdx.x == 0) {
    first = x[i];
  }
  __syncthreads();  // outside the branch, so that the readers wait too
  if (i < n) y[i] = x[i] - first;
}
