__global__ void count_digits(const int* digits, int* counts, int n) {
  __shared__ int own[10];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  if (t < 10) own[t] = 0;
  __syncthreads();  // no counting until all ten are cleared
  if (i < n) atomicAdd(&own[digits[i]], 1);
  __syncthreads();  // no handing in until all have counted
  if (t < 10) atomicAdd(&counts[t], own[t]);  // other blocks add to counts too
}
