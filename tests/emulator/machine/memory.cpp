// Checks every access of a kernel. Buffers lie far apart, so a stray address still says whose it was.
#include <fcntl.h>
#include <sys/mman.h>

#include "machine.h"

namespace emulator {

Span library, static_shared;
std::FILE* trace_file;

namespace {

constexpr Address FIRST_BUFFER = Address(1) << 44, BUFFER_SPACING = Address(1) << 37;
constexpr Address SHARED_LIMIT = 256 << 10;

struct Buffer {
  const char* name;
  Span span;
  bool is_writable;
};
std::vector<Buffer> buffers;  // the first is dynamic shared memory

// Who touched a byte of shared memory last. Warps run in order, so the first reader is the one to keep.
struct History {
  std::uint64_t write_epoch, read_epoch;
  const void *write_site, *read_site;
  int writer, reader;
};
History histories[2 * SHARED_LIMIT];

const char* verb(Use use) { return use == READ ? "read" : "write"; }

void check_race(Address offset, Address bytes, Use use, const void* site) {
  const int thread = current->number;
  for (History* seen = histories + offset; seen < histories + offset + bytes; ++seen) {
    const bool is_read = use == READ;
    const int other = is_read ? seen->writer : seen->reader;
    if ((is_read ? seen->write_epoch : seen->read_epoch) == epoch && other / 32 != thread / 32) {
      blame(is_read ? seen->write_site : seen->read_site);
      fail("Race on byte %td of shared memory: no __syncthreads lies between a %s by thread %d and this %s",
           seen - histories, is_read ? "write" : "read", other, verb(use));
    }
    if (!is_read) {
      seen->write_epoch = epoch, seen->write_site = site, seen->writer = thread;
    } else if (seen->read_epoch != epoch) {
      seen->read_epoch = epoch, seen->read_site = site, seen->reader = thread;
    }
  }
}

inline void hook(Address address, Address bytes, Address alignment, Use use, const void* site) {
  if (current && !current->stack.holds(address)) check(address, bytes, alignment, use, ANY, site);
}

}  // namespace

Address map_buffer(const char* name, const char* path, Address bytes, bool is_writable) {
  const Address start = FIRST_BUFFER + buffers.size() * BUFFER_SPACING;
  const int flags = MAP_FIXED | (path ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
  const int file = path ? open(path, O_RDWR) : -1;
  const Address mapped = path ? bytes : SHARED_LIMIT;
  if (mapped && mmap((void*)start, mapped, PROT_READ | PROT_WRITE, flags, file, 0) == MAP_FAILED)
    fail("Cannot map the buffer '%s'", name);
  buffers.push_back({strdup(name), {start, bytes}, is_writable});
  return start;
}

void start_stage(Address dynamic_bytes) {
  if (dynamic_bytes + static_shared.bytes > SHARED_LIMIT) fail("No GPU has that much shared memory");
  buffers[0].span.bytes = dynamic_bytes;
}

void poison_shared() {
  std::memset(dynamic_shared(), POISON, buffers[0].span.bytes);
  if (static_shared.bytes) std::memset((void*)static_shared.start, POISON, static_shared.bytes);
}

unsigned char* dynamic_shared() { return (unsigned char*)FIRST_BUFFER; }

// Static shared memory is numbered after the dynamic.
unsigned shared_address(const void* pointer) {
  const Address address = Address(pointer);
  return static_shared.holds(address) ? buffers[0].span.bytes + address - static_shared.start : address - FIRST_BUFFER;
}

void check(Address address, Address bytes, Address alignment, Use use, Space space, const void* site) {
  const Address nearest = (address - FIRST_BUFFER + BUFFER_SPACING / 2) / BUFFER_SPACING;
  Buffer buffer = {"shared", static_shared, true};
  if (nearest < buffers.size()) {
    buffer = buffers[nearest];
  } else if (space != SHARED && library.holds(address)) {
    return;  // a constant or a __device__ variable
  } else if (address - static_shared.start + 4096 > static_shared.bytes + 8192 || !static_shared.bytes) {
    fail("Out of bounds: a %zu-byte %s at %#zx, which is in no buffer", bytes, verb(use), address);
  }
  const long offset = address - buffer.span.start;
  const bool is_shared = nearest == 0 || nearest >= buffers.size();
  if (!buffer.span.holds(address, bytes))
    fail("Out of bounds: a %zu-byte %s at byte %ld of '%s', which has %zu", bytes, verb(use), offset, buffer.name,
         buffer.span.bytes);
  if (address & (alignment - 1))
    fail("Misaligned: a %zu-byte %s at byte %ld of '%s'", bytes, verb(use), offset, buffer.name);
  if (use != READ && !buffer.is_writable) fail("A write to byte %ld of the input '%s'", offset, buffer.name);
  if (space != ANY && is_shared != (space == SHARED))
    fail("This instruction cannot %s '%s': it is the wrong kind of memory", verb(use), buffer.name);
  const long place = is_shared ? shared_address((void*)address) : offset;
  if (is_shared && use != ATOMIC) check_race(place, bytes, use, site);
  if (trace_file && current->number < 32)
    std::fprintf(trace_file, "%d %zu %zu %s %ld %zu %d\n", current->number, Address(site) - library.start,
                 Address(epoch), buffer.name, place, bytes, use != READ);
}

void check_atomic(const void* pointer, int bytes) { check(Address(pointer), bytes, bytes, ATOMIC, ANY, CALL_SITE); }

// The calls that -fsanitize=kernel-address and -fsanitize=bounds put into a kernel.
extern "C" {
#define HOOKS(n) \
  void __asan_load##n##_noabort(Address address) { hook(address, n, n, READ, CALL_SITE); } \
  void __asan_store##n##_noabort(Address address) { hook(address, n, n, WRITE, CALL_SITE); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __asan_loadN_noabort(Address address, Address bytes) { hook(address, bytes, 1, READ, CALL_SITE); }
void __asan_storeN_noabort(Address address, Address bytes) { hook(address, bytes, 1, WRITE, CALL_SITE); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
void __ubsan_handle_out_of_bounds(void*, Address index) { fail("Out of bounds: index %d of an array", int(index)); }
}

}  // namespace emulator
