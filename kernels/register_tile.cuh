// The heart of every float GEMM: one thread's tile of sums, kept in registers.
// One value of k costs ROWS + COLUMNS loads and pays ROWS * COLUMNS multiply-adds, which is why
// larger tiles run faster until the registers give out.
#pragma once

#include "ptx.cuh"

template <int ROWS, int COLUMNS>
struct RegisterTile {
  float sums[ROWS][COLUMNS] = {};

  // a is a piece of one column of A, and b a piece of the matching row of B.
  DEVICE void add_outer_product(const float (&a)[ROWS], const float (&b)[COLUMNS]) {
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
#pragma unroll
      for (int turn = 0; turn < COLUMNS; ++turn) {
        // Odd rows run backwards, so each multiply-add shares an operand with the one before it.
        // The register file can supply two new operands a cycle, not three.
        const int column = row % 2 ? COLUMNS - 1 - turn : turn;
        sums[row][column] += a[row] * b[column];
      }
    }
  }
};

// LENGTH neighbouring elements, which move in instructions of up to 16 bytes. A run must start on a
// multiple of its own size, or of 16 bytes if that is less. A run of 3 moves element by element.
template <class T, int LENGTH>
struct alignas(LENGTH == 3 ? sizeof(T) : LENGTH * sizeof(T) < 16 ? LENGTH * sizeof(T) : 16) Run {
  T elements[LENGTH];
};

DEVICE void assign(float& to, float value) { to = value; }
DEVICE void assign(Half& to, float value) { to = to_half(value); }

template <int LENGTH, class T>
DEVICE void load_run(float* values, const T* from) {
  const Run<T, LENGTH> run = *reinterpret_cast<const Run<T, LENGTH>*>(from);
#pragma unroll
  for (int i = 0; i < LENGTH; ++i) values[i] = to_float(run.elements[i]);
}

template <int LENGTH, class T>
DEVICE void store_run(T* to, const float* values) {
  Run<T, LENGTH> run;
#pragma unroll
  for (int i = 0; i < LENGTH; ++i) assign(run.elements[i], values[i]);
  *reinterpret_cast<Run<T, LENGTH>*>(to) = run;
}
