// Lets the tensor-core kernels store their float sums unrounded, with RESULT as float. Attention's scores need that.
// They are exponents: in bfloat16 a score of 200 may be off by a half, and its weight by 65%. In float16 they overflow.
//
// Constants: those of tensor_results.cuh
#pragma once
#include "tensor_results.cuh"

// Not __float_as_uint: seeing that, the compiler keeps the sums in integer registers all through the main loop,
// and copies them there while wgmma is still writing them.
DEVICE uint32 bits_of_sum(float sum) {
  uint32 bits;
  asm("mov.b32 %0, %1;" : "=r"(bits) : "f"(sum));
  return bits;
}

template <>
DEVICE uint2 Finish::two<float>(SUM left, SUM right, float2, Vector<float, 2>) const {
  return {bits_of_sum(left), bits_of_sum(right)};
}
