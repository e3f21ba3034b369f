// GEMM tuned for NVIDIA GPUs. It reads the same packed matrices as gemm_direct.cu, but a block
// fetches each operand once, into shared memory, and fetches it several steps before it is needed.
//
// Interleaved and with runs along x, a packed row is a plain panel: BLOCK_M or BLOCK_N values for
// k = 0, then for k = 1, and so on. A block multiplies one panel of A by one of B.
//
//   for step in range(k / STEP_K):
//     start copying step + STAGES - 1 into a free stage
//     for k in range(K0):
//       load the operands of k + 1 from shared memory
//       sums += outer(a, b), with the operands of k
//
// With SPLIT_K > 1, that many teams of warps each take K0 of every step, and add up their sums at
// the end. That gives an SM enough warps when the output has few tiles.
//
// Constants: M0, N0, K0, BLOCK_M, BLOCK_N, STEP_K, SPLIT_K, STAGES, THREADS, MIN_BLOCKS, LANES_M,
// LANES_N, A_PITCH, B_OFFSET, BAND, LHS_PACKED, LHS_ASYNC, RHS_ASYNC, IMAGE.
#include "gemm_copies.cuh"

constexpr int WARP_M = LANES_M * M0, WARP_N = LANES_N * N0;
constexpr int WARPS_M = BLOCK_M / WARP_M, WARPS_N = BLOCK_N / WARP_N;
constexpr int A_STAGE = STEP_K * A_PITCH, B_STAGE = STEP_K * BLOCK_N;

// A thread's part of the block's tile. Its rows and columns come in runs of four, spread across the
// warp's tile, so that the lanes' 16-byte loads lie side by side and meet no bank conflict.
struct Seat {
  int team, first_row, first_column;

  DEVICE Seat() {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    // Each four lanes form a 2 x 2 square. Then every load has pairs of lanes on one address, and
    // shared memory serves the warp in two passes instead of four.
    const int square = lane / 4;
    const int lane_m = square / (LANES_N / 2) * 2 + lane / 2 % 2;
    const int lane_n = square % (LANES_N / 2) * 2 + lane % 2;
    team = SPLIT_K == 1 ? 0 : warp / (WARPS_M * WARPS_N);
    first_row = warp / WARPS_N % WARPS_M * WARP_M + 4 * lane_m;
    first_column = warp % WARPS_N * WARP_N + 4 * lane_n;
  }

  DEVICE int row(int i) const { return first_row + i / 4 * 4 * LANES_M + i % 4; }
  DEVICE int column(int j) const { return first_column + j / 4 * 4 * LANES_N + j % 4; }
};

struct Operands {
  float a[M0], b[N0];

  DEVICE void load(const float* a_stage, const float* b_stage, const Seat& seat, int k) {
    k += seat.team * K0;
#pragma unroll
    for (int i = 0; i < M0; i += 4) load_run<4>(a + i, a_stage + k * A_PITCH + seat.row(i));
#pragma unroll
    for (int j = 0; j < N0; j += 4) load_run<4>(b + j, b_stage + k * BLOCK_N + seat.column(j));
  }
};

// Blocks go down a band of BAND panels of A before they move right. Those that run together then
// cover a squarish patch of the output, and find most of their panels in L2.
DEVICE void find_panels(const Product& product, int& panel_m, int& panel_n) {
  const int per_band = BAND * ceil_div(product.n, BLOCK_N);
  const int top = blockIdx.x / per_band * BAND, within = blockIdx.x % per_band;
  const int height = min(BAND, ceil_div(product.m, BLOCK_M) - top);
  panel_m = top + within % height;
  panel_n = within / height;
}

DEVICE void write_tile(const RegisterTile<M0, N0>& tile, const Seat& seat, int first_row, int first_column,
                       const Element* c, Element* output, const Product& product) {
  float* partial = reinterpret_cast<float*>(dynamic_shared());  // [SPLIT_K][BLOCK_M][BLOCK_N], over the stages
  if constexpr (SPLIT_K > 1) __syncthreads();
#pragma unroll
  for (int i = 0; i < M0; ++i) {
#pragma unroll
    for (int j = 0; j < N0; j += 4) {
      float scaled[4];
#pragma unroll
      for (int e = 0; e < 4; ++e) scaled[e] = product.alpha * tile.sums[i][j + e];
      if constexpr (SPLIT_K == 1) {
        store_results<4>(output, c, product, first_row + seat.row(i), first_column + seat.column(j), scaled);
      } else {
        store_run<4>(partial + (seat.team * BLOCK_M + seat.row(i)) * BLOCK_N + seat.column(j), scaled);
      }
    }
  }
  if constexpr (SPLIT_K > 1) {
    __syncthreads();
#pragma unroll 4
    for (int at = 4 * threadIdx.x; at < BLOCK_M * BLOCK_N; at += 4 * THREADS) {
      float total[4], part[4];
      load_run<4>(total, partial + at);
#pragma unroll
      for (int team = 1; team < SPLIT_K; ++team) {
        load_run<4>(part, partial + team * BLOCK_M * BLOCK_N + at);
#pragma unroll
        for (int e = 0; e < 4; ++e) total[e] += part[e];
      }
      store_results<4>(output, c, product, first_row + at / BLOCK_N, first_column + at % BLOCK_N, total);
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
gemm_staged(const Element* __restrict__ a, const Element* __restrict__ b, TextureHandle image,
            const Element* __restrict__ c, Element* __restrict__ output, Product product, PackedSize a_size,
            PackedSize b_size) {
  float* a_stages = reinterpret_cast<float*>(dynamic_shared());
  float* b_stages = reinterpret_cast<float*>(dynamic_shared() + B_OFFSET);
  const Seat seat;
  int panel_m, panel_n;
  find_panels(product, panel_m, panel_n);

  // The short step comes first, as if k began below zero. The main loop then has no edge to test.
  const int steps = ceil_div(product.k, STEP_K);
  const int missing = steps * STEP_K - product.k;
#if LHS_PACKED
  PanelCopy<BLOCK_M, LHS_ASYNC, false> a_copy(a, 0, a_size, panel_m, -missing);
#else
  TransposingCopy<BLOCK_M, A_PITCH, LHS_ASYNC> a_copy(a, product, panel_m * BLOCK_M, -missing);
#endif
  PanelCopy<BLOCK_N, RHS_ASYNC, IMAGE> b_copy(b, image, b_size, panel_n, -missing);

  const auto start_copies = [&](int step, int stage, int lowest) {
    if (step < steps) {
      a_copy.start(a_stages + stage * A_STAGE, lowest);
      b_copy.start(b_stages + stage * B_STAGE, lowest);
    }
    if constexpr (LHS_ASYNC || RHS_ASYNC) commit_copies();  // even an empty group, to keep the count
  };
  const auto finish_copies = [&](int step, int stage) {
    if (step < steps) {
      a_copy.finish(a_stages + stage * A_STAGE);
      b_copy.finish(b_stages + stage * B_STAGE);
    }
  };
  const auto wait_for_next_stage = [] {
    if constexpr (LHS_ASYNC || RHS_ASYNC) wait_for_copies<STAGES - 2>();
    __syncthreads();
  };

#pragma unroll
  for (int step = 0; step < STAGES - 1; ++step) {
    start_copies(step, step, step == 0 ? missing : 0);
    finish_copies(step, step);
  }
  wait_for_next_stage();

  RegisterTile<M0, N0> tile;
  Operands operands[2];  // one set is multiplied while the other loads
  operands[0].load(a_stages, b_stages, seat, 0);
  int reading = 0, writing = STAGES - 1;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    start_copies(step + STAGES - 1, writing, 0);
#pragma unroll
    for (int k = 0; k < K0; ++k) {
      if (k == K0 - 1) {
        // The last operands of this stage are in registers, so one barrier both frees it and opens the next.
        finish_copies(step + STAGES - 1, writing);
        wait_for_next_stage();
        writing = reading;
        reading = reading + 1 == STAGES ? 0 : reading + 1;
      }
      operands[(k + 1) % 2].load(a_stages + reading * A_STAGE, b_stages + reading * B_STAGE, seat, (k + 1) % K0);
      tile.add_outer_product(operands[k % 2].a, operands[k % 2].b);
    }
  }
  write_tile(tile, seat, panel_m * BLOCK_M, panel_n * BLOCK_N, c, output, product);
}
