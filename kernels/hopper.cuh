// Hopper's copy engine (TMA), its barriers and its clusters, one small wrapper each.
// Places in shared memory are 32-bit addresses, from shared_address().
#pragma once
#include "ptx.cuh"

// Describes a tensor and the box that one copy moves. The driver makes it on the host.
struct alignas(64) TensorMap {
  uint64 opaque[16];
};

DEVICE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// A barrier flips its phase once all its arrivals have come and all the bytes it expects have landed.
DEVICE void init_barrier(uint32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

DEVICE void arrive_expecting(uint32 barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

DEVICE void arrive(uint32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrive at the same barrier in one block of the cluster.
DEVICE void arrive_in_block(uint32 barrier, uint32 block) {
  asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
               "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier), "r"(block) : "memory");
}

// Returns once the phase of that parity is over. On a new barrier, parity 1 counts as over.
DEVICE void wait_for_phase(uint32 barrier, uint32 parity) {
  asm volatile("{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;"
               "@!over bra AGAIN; }" ::"r"(barrier), "r"(parity) : "memory");
}

DEVICE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// True in one lane of the warp. Unlike `lane == 0`, it tells the compiler that only one lane goes on.
DEVICE bool is_elected() {
  uint32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

DEVICE void load_bytes(uint32 to, const void* from, int bytes, uint32 barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(to), "l"(from), "r"(bytes), "r"(barrier) : "memory");
}

// Load the box at `corner`, into every one of the cluster's BLOCKS. What is outside the tensor reads as zero.
template <int BLOCKS>
DEVICE void load_box(uint32 to, const TensorMap& map, int4 corner, uint32 barrier) {
  if constexpr (BLOCKS == 1) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to), "l"(&map), "r"(corner.x), "r"(corner.y),
                 "r"(corner.z), "r"(corner.w), "r"(barrier) : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
        "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(barrier),
        "h"((unsigned short)((1 << BLOCKS) - 1))
        : "memory");
  }
}

// Store a box. What falls outside the tensor is dropped.
DEVICE void store_box(const TensorMap& map, int4 corner, uint32 from) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];"
               "cp.async.bulk.commit_group;" ::"l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z),
               "r"(corner.w), "r"(from) : "memory");
}

// Afterwards this thread's stores, but for the newest PENDING, have finished reading shared memory.
template <int PENDING>
DEVICE void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// Ordinary writes to shared memory reach the copy engine only through this fence.
DEVICE void publish_to_copy_engine() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// The warp stores two 8 x 8 matrices of 16-bit items, transposed. Lane l holds items 2 * (l % 4) and the
// next of row l / 4, and passes the address of stored row l % 16.
DEVICE void store_transposed(uint32 row, uint32 first, uint32 second) {
  asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(first),
               "r"(second) : "memory");
}

// Transposes one such matrix between the warp's registers.
DEVICE uint32 transposed(uint32 items) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(items));
  return items;
}
