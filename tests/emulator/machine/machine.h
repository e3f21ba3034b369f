// The state that the parts of the machine share. One block runs at a time.
#pragma once
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "machine_calls.h"

#define CALL_SITE __builtin_return_address(0)

namespace emulator {

using Address = std::uintptr_t;
constexpr int POISON = 0xA5;
constexpr Address STACK_BYTES = 256 << 10;

struct Span {
  Address start = 0, bytes = 0;
  bool holds(Address address, Address count = 1) const {
    return address - start < bytes && address - start + count <= bytes;
  }
};

struct Thread;
using Warp = Thread* [32];  // null for a lane that takes no part

// An instruction that the lanes in `mask` execute together. `complete` fills in every lane's results.
struct Collective {
  void (*complete)(Warp& lanes);
  unsigned mask;
  bool is_aligned;  // all 32 lanes must be at this very instruction
  void* operands;
};

struct PendingCopy {
  Address to;
  int bytes, group;
  unsigned char data[16];
};

struct Thread {
  enum State { RUNNABLE, AT_COLLECTIVE, AT_BARRIER, FINISHED } state;
  int number;
  uint3 index;
  const void* site;  // where it waits
  Collective collective;
  std::vector<PendingCopy> copies;
  int open_group;
  Span stack;
  jmp_buf resume;
};

// scheduler.cpp
extern Thread* current;
extern std::uint64_t epoch;  // counts barriers and blocks
void run_block(const Kernel& kernel, void* const* arguments);
void join(Collective collective, const void* site);

// memory.cpp
enum Use { READ, WRITE, ATOMIC };
enum Space { ANY, GLOBAL, SHARED };
extern Span library, static_shared;
extern std::FILE* trace_file;  // set while the first warp's accesses are to be written down
Address map_buffer(const char* name, const char* path, Address bytes, bool is_writable);
void start_stage(Address dynamic_bytes);
void poison_shared();
void check(Address address, Address bytes, Address alignment, Use use, Space space, const void* site);

// main.cpp
[[noreturn]] void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));
void blame(const void* site);  // adds a place to the coming failure

struct Texture {
  Address base, element_bytes, width, height, pitch_bytes;
};

}  // namespace emulator
