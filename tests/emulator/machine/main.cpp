// Reads the job that launch.py writes, and runs its stages in order. Buffers are files, changed in place.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>

#include <cstdarg>

#include "machine.h"

namespace emulator {
namespace {

int stage_number = -1;
std::vector<Address> buffer_starts;

char* read_line() {
  char* text = nullptr;
  return std::scanf(" %m[^\n]", &text) == 1 ? text : nullptr;
}

Address read_number() {
  Address number;
  if (std::scanf("%zu", &number) != 1) fail("The job is cut short");
  return number;
}

uint3 read_three() { return {unsigned(read_number()), unsigned(read_number()), unsigned(read_number())}; }

Address read_pointer() {
  const Address start = buffer_starts.at(read_number());
  return start + read_number();
}

void* read_argument(int position, Address wanted_bytes) {
  enum Kind { BYTES, POINTER, TEXTURE };
  auto* value = static_cast<unsigned char*>(std::aligned_alloc(128, 4096));
  const Address kind = read_number(), bytes = kind == BYTES ? read_number() : sizeof(Address);
  if (bytes != wanted_bytes || bytes > 4096)
    fail("Argument %d has %zu bytes, but its parameter has %zu", position, bytes, wanted_bytes);
  if (kind == BYTES) {
    for (Address i = 0; i < bytes; ++i) value[i] = read_number();
  } else if (kind == POINTER) {
    *(Address*)value = read_pointer();
  } else {
    *(Texture**)value = new Texture{read_pointer(), read_number(), read_number(), read_number(), read_number()};
  }
  return value;
}

int find_segments(dl_phdr_info* info, size_t, void* path) {
  if (std::strcmp(info->dlpi_name, static_cast<char*>(path))) return 0;
  library = {info->dlpi_addr, 0};
  static_shared = {};
  for (const auto* segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; ++segment) {
    if (segment->p_type == PT_LOAD) library.bytes = segment->p_vaddr + segment->p_memsz;
    if (segment->p_type == PT_TLS) static_shared = {info->dlpi_tls_modid, segment->p_memsz};
  }
  return 1;
}

extern "C" void* __tls_get_addr(Address* module_and_offset);

const Kernel& load_kernel(char* path) {
  void* handle = dlopen(path, RTLD_NOW);
  if (!handle) fail("%s", dlerror());
  dl_iterate_phdr(find_segments, path);
  Address first_byte[] = {static_shared.start, 0};
  if (static_shared.bytes) static_shared.start = Address(__tls_get_addr(first_byte));
  return *static_cast<const Kernel*>(dlsym(handle, "emulated_kernel"));
}

void run_stage() {
  const Kernel& kernel = load_kernel(read_line());
  gridDim = read_three();
  blockDim = read_three();
  start_stage(read_number());
  trace_file = read_number() ? std::fopen("trace", "w") : nullptr;
  const int count = read_number();
  if (count != kernel.parameter_count) fail("%d arguments are given for %d parameters", count, kernel.parameter_count);
  std::vector<void*> arguments;
  for (int i = 0; i < count; ++i) arguments.push_back(read_argument(i, kernel.parameter_bytes[i]));
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        run_block(kernel, arguments.data());
        if (trace_file) std::exit(0);
      }
    }
  }
}

void catch_signals() {
  static char spare_stack[1 << 16];
  const stack_t stack = {spare_stack, 0, sizeof spare_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = [](int signal) { fail("%s", signal == SIGFPE ? "Division by zero" : strsignal(signal)); };
  action.sa_flags = SA_ONSTACK;
  for (int signal : {SIGSEGV, SIGFPE, SIGILL, SIGBUS, SIGTRAP}) sigaction(signal, &action, nullptr);
}

}  // namespace

void blame(const void* site) { std::fprintf(stderr, "other %zx\n", Address(site) - library.start - 1); }

void fail(const char* format, ...) {
  void* frames[32];
  for (int i = 0, count = backtrace(frames, 32); i < count; ++i)
    if (library.holds(Address(frames[i]))) std::fprintf(stderr, "frame %zx\n", Address(frames[i]) - library.start - 1);
  std::fprintf(stderr, "stage %d\nmessage ", stage_number);
  va_list values;
  va_start(values, format);
  std::vfprintf(stderr, format, values);
  if (current)
    std::fprintf(stderr, " (thread %u,%u,%u of block %u,%u,%u)", current->index.x, current->index.y,
                 current->index.z, blockIdx.x, blockIdx.y, blockIdx.z);
  std::fflush(nullptr);
  std::_Exit(1);
}

}  // namespace emulator

int main() {
  using namespace emulator;
  catch_signals();
  map_buffer("shared", nullptr, 0, true);
  buffer_starts.push_back(0);  // the null pointer
  for (Address left = read_number(); left; --left) {
    const char* name = read_line();
    const Address bytes = read_number();
    buffer_starts.push_back(map_buffer(name, name, bytes, read_number()));
  }
  for (Address left = read_number(); left; --left) {
    ++stage_number;
    run_stage();
  }
}
