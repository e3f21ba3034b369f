// Threads are fibers. Each warp runs as far as it can before the next one starts, which is the schedule
// that punishes a missing barrier most.
#include <sys/mman.h>
#include <ucontext.h>

#include "machine.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

Thread* current;
std::uint64_t epoch;

namespace {

Thread threads[1024];
int thread_count, votes, last_votes;
jmp_buf scheduler;
const Kernel* running_kernel;
void* const* running_arguments;

// _setjmp, unlike swapcontext, makes no system call.
void pause(Thread::State state, const void* site) {
  current->state = state;
  current->site = site;
  if (!_setjmp(current->resume)) _longjmp(scheduler, 1);
}

void fiber_main() {
  for (;;) {
    running_kernel->call(running_arguments);
    pause(Thread::FINISHED, nullptr);
  }
}

void start_fiber(Thread& thread) {
  void* stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, 4096, PROT_NONE);
  thread.stack = {Address(stack), STACK_BYTES};
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stack, 0, STACK_BYTES};
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

void resume(Thread& thread) {
  current = &thread;
  threadIdx = thread.index;
  if (_setjmp(scheduler)) return;
  if (thread.stack.start) _longjmp(thread.resume, 1);
  start_fiber(thread);
}

[[noreturn]] void fail_divergent(const char* what, Thread& waiting, Thread& other) {
  current = &waiting;
  blame(waiting.site);
  if (other.site) blame(other.site);
  const char* fate = other.number >= thread_count ? "does not exist" : other.site ? "waits elsewhere" : "has returned";
  fail("Divergent %s: thread %d waits for thread %d, which %s", what, waiting.number, other.number, fate);
}

// Returns the thread that `leader` still waits for, or null after completing its collective.
Thread* try_collective(Thread* first, Thread& leader) {
  const Collective wanted = leader.collective;
  Warp lanes = {};
  for (int lane = 0; lane < 32; ++lane) {
    Thread& other = first[lane];
    if (!(wanted.mask >> lane & 1) || (other.state == Thread::FINISHED && !wanted.is_aligned)) continue;
    const bool has_joined = other.state == Thread::AT_COLLECTIVE && other.collective.mask == wanted.mask &&
                            other.collective.complete == wanted.complete;
    if (!has_joined || (wanted.is_aligned && other.site != leader.site)) return &other;
    lanes[lane] = &other;
  }
  wanted.complete(lanes);
  for (Thread* thread : lanes)
    if (thread) thread->state = Thread::RUNNABLE;
  return nullptr;
}

void run_warp(Thread* first) {
  for (bool has_moved = true; has_moved;) {
    for (int lane = 0; lane < 32; ++lane)
      if (first[lane].state == Thread::RUNNABLE) resume(first[lane]);
    has_moved = false;
    Thread *stuck = nullptr, *missing = nullptr;
    for (int lane = 0; lane < 32; ++lane) {
      if (first[lane].state != Thread::AT_COLLECTIVE) continue;
      if (Thread* absent = try_collective(first, first[lane])) {
        stuck = &first[lane], missing = absent;
      } else {
        has_moved = true;
      }
    }
    if (stuck && !has_moved) fail_divergent("warp instruction", *stuck, *missing);
  }
}

// Returns false once every thread has finished.
bool release_barrier() {
  Thread* waiting = threads;
  while (waiting < threads + thread_count && waiting->state != Thread::AT_BARRIER) ++waiting;
  if (waiting == threads + thread_count) return false;
  for (int number = 0; number < thread_count; ++number) {
    if (threads[number].site != waiting->site) fail_divergent("barrier", *waiting, threads[number]);
    threads[number].state = Thread::RUNNABLE;
  }
  last_votes = votes;
  votes = 0;
  return true;
}

}  // namespace

void run_block(const Kernel& kernel, void* const* arguments) {
  running_kernel = &kernel;
  running_arguments = arguments;
  thread_count = blockDim.x * blockDim.y * blockDim.z;
  for (int number = 0; number < (thread_count + 31) / 32 * 32; ++number) {
    Thread& thread = threads[number];
    thread.state = number < thread_count ? Thread::RUNNABLE : Thread::FINISHED;
    thread.number = number;
    thread.index = {number % blockDim.x, number / blockDim.x % blockDim.y, number / blockDim.x / blockDim.y};
    thread.copies.clear();
  }
  poison_shared();
  do {
    ++epoch;
    for (int first = 0; first < thread_count; first += 32) run_warp(threads + first);
  } while (release_barrier());
  current = nullptr;
}

int sync_block(bool predicate) {
  votes += predicate;
  pause(Thread::AT_BARRIER, CALL_SITE);
  return last_votes;
}

void join(Collective collective, const void* site) {
  if (!(collective.mask >> current->number % 32 & 1)) fail("A lane is not in its own mask %#x", collective.mask);
  current->collective = collective;
  pause(Thread::AT_COLLECTIVE, site);
}

}  // namespace emulator
