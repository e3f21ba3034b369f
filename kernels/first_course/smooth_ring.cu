__global__ void smooth_ring(const float* x, float* y, int rounds) {
  __shared__ float ring[128];
  int t = threadIdx.x, left = (t + 127) % 128, right = (t + 1) % 128;
  ring[t] = x[blockIdx.x * 128 + t];
  for (int r = 0; r < rounds; ++r) {
    __syncthreads();  // all have written, so all may read
    float mean = (ring[left] + ring[t] + ring[right]) / 3;
    __syncthreads();  // all have read, so all may write
    ring[t] = mean;
  }
  y[blockIdx.x * 128 + t] = ring[t];  // its own element, which needs no barrier
}
