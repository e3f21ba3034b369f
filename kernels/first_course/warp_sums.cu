__global__ void warp_sums(const float* x, float* sums, int n) {
  int i = blockIdx.x * 256 + threadIdx.x, lane = threadIdx.x % 32;
  float sum = i < n ? x[i] : 0;  // a lane past the end still takes part, with nothing to add
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  if (lane == 0 && i < n) sums[i / 32] = sum;
}
