// What NVRTC knows without any header. No standard header is included here, to keep compiles short.
#pragma once
#include "machine_calls.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// All fibers share one system thread, so the library's thread-local segment is its static shared memory.
#define __shared__ thread_local
#define __builtin_assume(condition) ((void)0)
#define BUILT_IN static __forceinline__

using size_t = decltype(sizeof 0);
using ptrdiff_t = long;
using dim3 = uint3;
constexpr int warpSize = 32;
extern "C" int printf(const char*, ...);

#define VECTOR_2(name, T) \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  BUILT_IN name##2 make_##name##2(T x, T y) { return {x, y}; }
#define VECTOR_3(name, T) \
  struct name##3 { T x, y, z; }; \
  BUILT_IN name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }
#define VECTOR_4(name, T) \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; }; \
  BUILT_IN name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define VECTORS(name, T) VECTOR_2(name, T) VECTOR_4(name, T)
VECTORS(char, signed char) VECTORS(uchar, unsigned char) VECTORS(short, short) VECTORS(ushort, unsigned short)
VECTORS(int, int) VECTORS(uint, unsigned) VECTORS(float, float) VECTORS(double, double)
VECTOR_2(longlong, long long) VECTOR_2(ulonglong, unsigned long long) VECTOR_3(int, int) VECTOR_3(float, float)
#undef VECTORS

#define CACHED_LOAD(name) template <class T> BUILT_IN T name(const T* pointer) { return *pointer; }
CACHED_LOAD(__ldg) CACHED_LOAD(__ldca) CACHED_LOAD(__ldcg) CACHED_LOAD(__ldcs)
#define CACHED_STORE(name) template <class T> BUILT_IN void name(T* pointer, T value) { *pointer = value; }
CACHED_STORE(__stwb) CACHED_STORE(__stcg) CACHED_STORE(__stcs)
BUILT_IN size_t __cvta_generic_to_shared(const void* pointer) { return emulator::shared_address(pointer); }

BUILT_IN void __syncthreads() { emulator::sync_block(false); }
BUILT_IN int __syncthreads_count(int predicate) { return emulator::sync_block(predicate); }
BUILT_IN int __syncthreads_or(int predicate) { return emulator::sync_block(predicate) != 0; }
BUILT_IN int __syncthreads_and(int predicate) { return emulator::sync_block(!predicate) == 0; }
BUILT_IN void __threadfence() {}
BUILT_IN void __threadfence_block() {}
BUILT_IN void __trap() { __builtin_trap(); }
BUILT_IN void __syncwarp(unsigned mask = ~0u) { emulator::ballot(mask, false); }
BUILT_IN unsigned __ballot_sync(unsigned mask, int predicate) { return emulator::ballot(mask, predicate); }
BUILT_IN int __any_sync(unsigned mask, int predicate) { return emulator::ballot(mask, predicate) != 0; }
BUILT_IN int __all_sync(unsigned mask, int predicate) { return emulator::ballot(mask, !predicate) == 0; }

namespace emulator {

BUILT_IN int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <class T>
T shuffled(unsigned mask, T value, int source_lane) {
  union {
    unsigned long long bits;
    T value;
  } both = {0};
  both.value = value;
  both.bits = shuffle(mask, both.bits, source_lane);
  return both.value;
}

// Hidden from the hooks, because the arguments lie in no buffer.
template <auto KERNEL, class... Parameters>
__attribute__((no_sanitize("kernel-address"))) void call(void* const* arguments) {
  struct Call {
    Call(Parameters... values) { KERNEL(values...); }
  };
  Call{*static_cast<Parameters*>(*arguments++)...};  // braces evaluate left to right
}

template <auto KERNEL, class... Parameters>
constexpr Kernel described(void (*)(Parameters...)) {
  return {call<KERNEL, Parameters...>, sizeof...(Parameters), {sizeof(Parameters)...}};
}

}  // namespace emulator

#define SHUFFLE(name, source) \
  template <class T> BUILT_IN T name(unsigned mask, T value, int by, int width = 32) { \
    const int lane = emulator::lane(), first = lane / width * width; \
    return emulator::shuffled(mask, value, source); \
  }
SHUFFLE(__shfl_sync, first + (by & (width - 1)))
SHUFFLE(__shfl_up_sync, lane - by < first ? lane : lane - by)
SHUFFLE(__shfl_down_sync, lane + by >= first + width ? lane : lane + by)
SHUFFLE(__shfl_xor_sync, (lane ^ by) >= first + width ? lane : lane ^ by)
#undef SHUFFLE

// Fibers are never interrupted, so any update is atomic. It is hidden from the hooks, which would see a race.
#define ATOMIC(name, updated) \
  template <class T, class U> __attribute__((no_sanitize("kernel-address"))) T name(T* pointer, U given) { \
    emulator::check_atomic(pointer, sizeof(T)); \
    const T old = *pointer, value = T(given); \
    *pointer = updated; \
    return old; \
  }
ATOMIC(atomicAdd, old + value) ATOMIC(atomicSub, old - value) ATOMIC(atomicExch, value)
ATOMIC(atomicMin, value < old ? value : old) ATOMIC(atomicMax, value > old ? value : old)
ATOMIC(atomicAnd, old & value) ATOMIC(atomicOr, old | value) ATOMIC(atomicXor, old ^ value)
#undef ATOMIC

#include "cuda_scalars.h"
