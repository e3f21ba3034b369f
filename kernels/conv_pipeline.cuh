// The main loop that the dp4a and the IMMA kernel share: bring the tiles of each step of k into shared
// memory, STAGES - 1 steps ahead of the arithmetic. The image's padding is never stored anywhere: a copy
// from outside the image writes zeros.
#pragma once
#include "conv_tiles.cuh"

// Shares out the copying of a tile: SLICES slices of ROWS rows, BYTES at a time.
// Neighbouring threads take the pieces of one chunk and then the next row, which is the order of global
// memory. If the threads outnumber those pieces, they form teams that take different chunks and slices.
template <int SLICES, int ROWS, int BYTES>
struct TileCopy {
  static constexpr int PIECES = CHUNK / BYTES;
  static constexpr int TEAM = ROWS * PIECES < THREADS ? ROWS * PIECES : THREADS;
  static constexpr int TEAMS = THREADS / TEAM;
  static constexpr int ROUNDS = ceil_div(ROWS * PIECES, TEAM);
  static constexpr int TURNS = ceil_div(SLICES * CHUNKS, TEAMS);

  static DEVICE uint32 row(int round) { return (thread_index() % TEAM + round * TEAM) / PIECES; }

  // `locate(round, slice, byte, offset)` sets the offset in `tensor`, and says whether anything is there.
  template <typename Locate>
  DEVICE void start(uint8* tile, const int8* tensor, Locate locate) {
    const uint32 team = TEAM == THREADS ? 0 : thread_index() / TEAM;
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
#pragma unroll
      for (int turn = 0; turn < TURNS; ++turn) {
        const uint32 chunk = team + turn * TEAMS, slice = chunk / CHUNKS;
        const uint32 byte = chunk % CHUNKS * CHUNK + thread_index() % PIECES * BYTES;
        // Each test is made only where the tile does not divide evenly.
        const bool is_mine = (THREADS % TEAM == 0 || team < TEAMS) &&
                             ((round + 1) * TEAM <= ROWS * PIECES || row(round) < ROWS) &&
                             ((turn + 1) * TEAMS <= SLICES * CHUNKS || slice < SLICES);
        const int place = tile_offset<SLICES * ROWS>(row(round), byte) + slice * ROWS * ROW_PITCH;
        int offset;
        const bool exists = locate(round, slice, byte, offset);
#if ASYNC_COPY
        if (is_mine) copy_async<BYTES>(tile + place, tensor + offset, exists);
#else
        places[round][turn] = is_mine ? place : -1;
        held[round][turn] = is_mine && exists ? *reinterpret_cast<const Piece*>(tensor + offset) : Piece{};
#endif
      }
    }
  }

#if ASYNC_COPY
  DEVICE void finish(uint8*) {}
#else
  // Before sm_80 a copy passes through registers. They are stored after the arithmetic, which hides the load.
  using Piece = Vector<uint32, BYTES / 4>;
  Piece held[ROUNDS][TURNS];
  int places[ROUNDS][TURNS];

  DEVICE void finish(uint8* tile) {
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
#pragma unroll
      for (int turn = 0; turn < TURNS; ++turn) {
        const int place = places[round][turn];
        if (place >= 0) *reinterpret_cast<Piece*>(tile + place) = held[round][turn];
      }
    }
  }
#endif
};

// Walks along k: channels fastest, then filter columns, then filter rows.
// `FilterOrder::filter_of(row)` says which of the block's filters a row of the filter tile holds.
template <typename FilterOrder>
struct Loader {
  using InputCopy = TileCopy<COLUMNS, BLOCK_N, INPUT_COPY_BYTES>;
  using FilterCopy = TileCopy<TAPS, BLOCK_M, FILTER_COPY_BYTES>;

  const Shape& shape;
  const Tensors& tensors;
  InputCopy input_copy;
  FilterCopy filter_copy;
  Strip corners[InputCopy::ROUNDS];  // the input pixel under the first tap, for each row that this thread copies
  int window_start, steps;
  int tap_y = 0, tap_x = 0, channel = 0;

  DEVICE Loader(const Shape& shape, const Tensors& tensors) : shape(shape), tensors(tensors) {
#pragma unroll
    for (int round = 0; round < InputCopy::ROUNDS; ++round) {
      const Strip strip = Strip::of(shape, InputCopy::row(round));
      corners[round] = {strip.image, strip.y * shape.stride_down - shape.pad_top,
                        strip.x * shape.stride_across - shape.pad_left};
    }
    int last_tap_y = shape.kernel_height - 1;
    if constexpr (BATCH_INNERMOST) {  // the whole block is on one row, so it can skip taps outside the image
      const int top = corners[0].y;
      while (tap_y < last_tap_y && top + tap_y * shape.dilation_down < 0) ++tap_y;
      while (tap_y < last_tap_y && top + last_tap_y * shape.dilation_down >= shape.height) --last_tap_y;
    }
    window_start = shape.window_start(first_filter());
    steps = (last_tap_y + 1 - tap_y) * (shape.kernel_width / TAPS) * ceil_div(shape.window, BLOCK_K);
  }

  DEVICE void start_step(uint8* stage) {
    const Strides& strides = tensors.input_strides;
    const int first_channel = window_start + channel;
    const int down = tap_y * shape.dilation_down, across = tap_x * shape.dilation_across;
    const int input_step = strides.of_pixel(0, down, across) + strides.of_channel<PACK>(first_channel);
    input_copy.start(stage, tensors.input, [&](int round, int column, int byte, int& offset) {
      const Strip& corner = corners[round];
      const int x = corner.x + column * (TAPS > 1 ? 1 : shape.stride_across);
      offset = input_step + (strides.of_pixel(corner.image, corner.y, x) + strides.of_channel<PACK>(byte));
      return (corner.image < shape.batch) & (uint32(corner.y + down) < uint32(shape.height)) &
             (uint32(x + across) < uint32(shape.width)) & (byte < shape.channels - first_channel);
    });

    const int tap_bytes = shape.filters * FILTER_PACK, row_bytes = shape.kernel_width * tap_bytes;
    const Strides filter = {FILTER_PACK, shape.kernel_height * row_bytes, row_bytes, tap_bytes};
    const int filter_step = filter.of_pixel(0, tap_y, tap_x) + filter.of_channel<FILTER_PACK>(channel);
    filter_copy.start(stage + FILTER_OFFSET, tensors.filter, [&](int round, int tap, int byte, int& offset) {
      const int m = first_filter() + FilterOrder::filter_of(FilterCopy::row(round));
      offset = filter_step + (filter.of_pixel(m, 0, tap) + filter.of_channel<FILTER_PACK>(byte));
      return (m < shape.filters) & (byte < shape.window - channel);
    });

    channel += BLOCK_K;
    if (channel >= shape.window) channel = 0, tap_x += TAPS;
    if (tap_x == shape.kernel_width) tap_x = 0, ++tap_y;
  }

  DEVICE void finish_step(uint8* stage) {
    input_copy.finish(stage);
    filter_copy.finish(stage + FILTER_OFFSET);
  }
};

DEVICE void close_step() {
  if constexpr (ASYNC_COPY) commit_copies();
}

// Afterwards every thread's copies have landed, but for the newest PENDING steps.
template <int PENDING>
DEVICE void await_steps() {
  if constexpr (ASYNC_COPY) wait_for_copies<PENDING>();
  __syncthreads();
}

// Calls `multiply(input_tile, filter_tile)` once for each step of k.
template <typename FilterOrder, typename Multiply>
DEVICE void run_pipeline(const Shape& shape, const Tensors& tensors, const Epilogue& epilogue,
                         Multiply multiply) {
  Loader<FilterOrder> loader(shape, tensors);
  const auto stage = [](uint32 step) { return dynamic_shared() + step % STAGES * STAGE_BYTES; };
  const auto load = [&](int step) {
    if (step < loader.steps) {
      loader.start_step(stage(step));
      loader.finish_step(stage(step));
    }
    close_step();  // an empty group too, so that the count of pending groups holds to the end
  };

#pragma unroll 1
  for (int step = 0; step < STAGES - 1; ++step) load(step);
  load_bias(shape, tensors, epilogue);

  int step = 0;
#pragma unroll 1
  do {  // there is always a step, and a loop that says so needs no second way into the epilogue
    if constexpr (STAGES == 1) {  // nothing overlaps, unless another block shares the SM
      __syncthreads();
      load(step);
      await_steps<0>();
      multiply(stage(step), stage(step) + FILTER_OFFSET);
    } else {
      // One barrier does two jobs: this step has landed, and everyone is done with the stage to refill.
      await_steps<(STAGES > 1 ? STAGES - 2 : 0)>();
      const int ahead = step + STAGES - 1;
      if (ahead < loader.steps) loader.start_step(stage(ahead));
      close_step();
      multiply(stage(step), stage(step) + FILTER_OFFSET);
      if (ahead < loader.steps) loader.finish_step(stage(ahead));
    }
  } while (++step < loader.steps);
}
