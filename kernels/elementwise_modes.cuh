// What each elementwise mode computes, following MegEngine's portable definitions.
// float16 is computed as float, and bool as int.
#pragma once
#include "ptx.cuh"

enum class Mode {
  COPY, RELU, EXP, LOG, SQRT, SIGMOID, LOGSIGMOID, NEGATE, NOT,
  ADD, SUB, MUL, MAX, MIN, POW, FLOOR_DIV, MOD, TRUE_DIV, AND, SWITCH_GT0, SIGMOID_GRAD, SOFTPLUS_GRAD,
  LESS, LESS_EQUAL,  // the masks of a staged conditional move
  CLIP, COND_LT_MOV, COND_LEQ_MOV, FUSE_MUL_ADD3,
};

DEVICE float widen(float value) { return value; }
DEVICE float widen(Half value) { return to_float(value); }
DEVICE int widen(int value) { return value; }
DEVICE int widen(uint8 value) { return value; }

template <typename Element, typename Value>
DEVICE Element narrow(Value value) {
  if constexpr (sizeof(Element) == sizeof(Half)) return to_half(value);
  else return Element(value);
}

// These read the same for floats and ints.
template <typename Value>
DEVICE Value common_mode(Mode mode, Value x, Value y, Value z) {
  switch (mode) {
    case Mode::NEGATE: return -x;
    case Mode::ADD: return x + y;
    case Mode::SUB: return x - y;
    case Mode::MUL: return x * y;
    case Mode::MAX: return x > y ? x : y;  // a NaN on either side yields y
    case Mode::MIN: return x < y ? x : y;
    case Mode::SWITCH_GT0: return x > 0 ? y : 0;
    case Mode::LESS: return x < y;
    case Mode::LESS_EQUAL: return x <= y;
    case Mode::CLIP: return x <= y ? y : x <= z ? x : z;
    case Mode::COND_LT_MOV: return x < y ? z : 0;
    case Mode::COND_LEQ_MOV: return x <= y ? z : 0;
    case Mode::FUSE_MUL_ADD3: return x * y + z;
    default: return x;
  }
}

// `mode` is always a constant, so only one case of each switch is compiled.
template <typename Element>
DEVICE float compute(Mode mode, float x, float y, float z) {
  switch (mode) {
    case Mode::RELU: return x <= 0 ? 0 : x;
    case Mode::EXP: return expf(x);
    case Mode::LOG: return logf(x);
    case Mode::SQRT: return sqrtf(x);
    case Mode::SIGMOID: return 1 / (1 + expf(-x));
    case Mode::LOGSIGMOID: return (x < 0 ? x : 0) - log1pf(expf(-fabsf(x)));  // this form cannot overflow
    case Mode::POW: return powf(x, y);
    case Mode::FLOOR_DIV: return floorf(widen(narrow<Element>(x / y)));  // of the rounded quotient
    case Mode::MOD: return fmodf(x, y);                                  // the sign of x
    case Mode::TRUE_DIV: return x / y;
    case Mode::SIGMOID_GRAD: return x * (1 - x) * y;
    case Mode::SOFTPLUS_GRAD: return y / (1 + expf(-x));
    default: return common_mode(mode, x, y, z);
  }
}

// Wraps on overflow. A negative exponent truncates 1 / x^-y, which leaves 0 unless x is 1 or -1.
DEVICE int integer_power(int x, int y) {
  if (y < 0 && x != 1 && x != -1) return 0;
  uint32 power = 1, square = x;
  for (uint32 bits = y < 0 ? y & 1 : y; bits; bits >>= 1, square *= square) {
    if (bits & 1) power *= square;
  }
  return int(power);
}

// Python's // and %. Dividing by zero gives 0, as in NumPy.
DEVICE int2 floor_divide(int x, int y) {
  if (y == 0) return {0, 0};
  if (y == -1) return {int(0u - uint32(x)), 0};  // the lowest int would overflow below
  const int quotient = x / y, remainder = x % y;
  const bool was_rounded_up = remainder != 0 && (remainder < 0) != (y < 0);
  return {quotient - was_rounded_up, was_rounded_up ? remainder + y : remainder};
}

template <typename Element>
DEVICE int compute(Mode mode, int x, int y, int z) {
  switch (mode) {
    case Mode::NOT: return !x;
    case Mode::AND: return x && y;
    case Mode::POW: return integer_power(x, y);
    case Mode::FLOOR_DIV: return floor_divide(x, y).x;
    case Mode::MOD: return floor_divide(x, y).y;  // the sign of y
    default: return common_mode(mode, x, y, z);
  }
}
