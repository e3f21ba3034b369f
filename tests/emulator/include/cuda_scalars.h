// CUDA's arithmetic built-ins. Kernels are built with -ffp-contract=off, so only an explicit fma is fused.
#pragma once

#define MATH_1(name) \
  extern "C" float name##f(float) noexcept; \
  extern "C" double name(double) noexcept; \
  BUILT_IN float name(float x) { return name##f(x); }
MATH_1(fabs) MATH_1(sqrt) MATH_1(floor) MATH_1(ceil) MATH_1(trunc) MATH_1(round) MATH_1(rint) MATH_1(nearbyint)
MATH_1(exp) MATH_1(exp2) MATH_1(expm1) MATH_1(log) MATH_1(log2) MATH_1(log10) MATH_1(log1p) MATH_1(erf)
MATH_1(erfc) MATH_1(sin) MATH_1(cos) MATH_1(tan) MATH_1(asin) MATH_1(acos) MATH_1(atan) MATH_1(tanh)
#define MATH_2(name) \
  extern "C" float name##f(float, float) noexcept; \
  extern "C" double name(double, double) noexcept; \
  BUILT_IN float name(float x, float y) { return name##f(x, y); }
MATH_2(fmin) MATH_2(fmax) MATH_2(pow) MATH_2(fmod) MATH_2(atan2) MATH_2(copysign) MATH_2(hypot)
extern "C" float fmaf(float, float, float) noexcept;
extern "C" double fma(double, double, double) noexcept;
extern "C" int abs(int) noexcept;
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" void* memset(void*, int, size_t) noexcept;
BUILT_IN float abs(float x) { return fabsf(x); }
BUILT_IN long long abs(long long x) { return x < 0 ? -x : x; }
BUILT_IN bool isnan(float x) { return x != x; }
BUILT_IN bool isinf(float x) { return __builtin_isinf(x); }
BUILT_IN bool isfinite(float x) { return __builtin_isfinite(x); }
BUILT_IN float rsqrtf(float x) { return 1 / sqrtf(x); }
#define __expf expf
#define __logf logf
#define __powf powf
#define __sinf sinf
#define __cosf cosf

// Not constexpr, as in CUDA. Of a NaN and a number, both give the number.
template <class T, class U> BUILT_IN auto min(T a, U b) { return b < a || a != a ? b + T() : a + U(); }
template <class T, class U> BUILT_IN auto max(T a, U b) { return b > a || a != a ? b + T() : a + U(); }

BUILT_IN float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
BUILT_IN float __fmul_rn(float a, float b) { return a * b; }
BUILT_IN float __fadd_rn(float a, float b) { return a + b; }
BUILT_IN float __fsub_rn(float a, float b) { return a - b; }
BUILT_IN float __fdiv_rn(float a, float b) { return a / b; }
BUILT_IN float __fdividef(float a, float b) { return a / b; }
BUILT_IN float __frcp_rn(float x) { return 1 / x; }
BUILT_IN float __fsqrt_rn(float x) { return sqrtf(x); }
BUILT_IN float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
BUILT_IN float __int2float_rn(int x) { return float(x); }
BUILT_IN float __uint2float_rn(unsigned x) { return float(x); }
static inline int __float2int_rz(float x) {
  return x != x ? 0 : x >= 2147483648.f ? 2147483647 : x <= -2147483648.f ? -2147483647 - 1 : int(x);
}
BUILT_IN int __float2int_rn(float x) { return __float2int_rz(rintf(x)); }
BUILT_IN int __float2int_rd(float x) { return __float2int_rz(floorf(x)); }
BUILT_IN int __float2int_ru(float x) { return __float2int_rz(ceilf(x)); }

BUILT_IN float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
BUILT_IN float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
BUILT_IN int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
BUILT_IN unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

BUILT_IN unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
BUILT_IN int __mulhi(int a, int b) { return (long long)a * b >> 32; }
BUILT_IN unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
BUILT_IN int __popc(unsigned x) { return __builtin_popcount(x); }
BUILT_IN int __ffs(int x) { return __builtin_ffs(x); }
BUILT_IN int __clz(int x) { return x ? __builtin_clz(x) : 32; }
BUILT_IN int __dp4a(int a, int b, int sum) { return emulator::dp4a(a, b, sum); }
BUILT_IN unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
BUILT_IN unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}
static inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}
