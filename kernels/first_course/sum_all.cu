__global__ void sum_all(const float* x, float* total, int n) {
  __shared__ float of_warp[8];
  int t = threadIdx.x, lane = t % 32, warp = t / 32;
  float sum = 0;
  for (int i = blockIdx.x * 256 + t; i < n; i += gridDim.x * 256) sum += x[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  if (lane == 0) of_warp[warp] = sum;
  __syncthreads();
  if (t == 0) {
    for (int other = 1; other < 8; ++other) sum += of_warp[other];  // it has its own warp's already
    atomicAdd(total, sum);
  }
}
