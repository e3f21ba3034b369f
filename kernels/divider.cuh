// Division by a number that is only known at run time. A GPU has no integer divide instruction, and the
// compiler's stand-in takes about twenty others. With a reciprocal from the host it takes two.
#pragma once
#include "ptx.cuh"

struct Divider {
  int divisor;
  uint32 multiplier;  // 2^shift / divisor, rounded up
  int shift;
};

struct Division {
  int quotient, remainder;
};

// Exact for 0 <= value < 2^31.
DEVICE Division divide(int value, const Divider& by) {
  const int quotient = int(uint64(uint32(value)) * by.multiplier >> by.shift);
  return {quotient, value - quotient * by.divisor};
}
