"""Races and reads of what nothing wrote, and near misses."""

import pytest

from tests.ptx.planted import assert_found, assert_silent, cases

S = "__shared__ int s[64];\n"
ROUNDS = (
    S + "int sum = 0;\n#pragma unroll 1\nfor (int k = 0; k < n; ++k) {\n s[t] = x[t] + k; // here\n"
    "__syncthreads();\n sum += s[63 - t]; // here\n %s }\ny[i] = sum;"
)
COPY = (
    S
    + 'asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((unsigned)__cvta_generic_to_shared(s + t)), '
    '"l"(x + t) : "memory");\nasm volatile("cp.async.commit_group;" ::: "memory");\n'
)
WAIT = 'asm volatile("cp.async.wait_group %d;" ::: "memory");\n'
LAST_BLOCK = """__shared__ bool is_last;
    if (t == 0) {
      y[1 + blockIdx.x] = x[i]; // here
      %s
      is_last = atomicInc(&tickets, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && t < gridDim.x) atomicAdd(y, y[1 + t]); // here
    if (is_last && t == 0) tickets = 0;"""
TICKETS = {"before": "__device__ unsigned tickets;", "blocks": 5}
LOCKED = """if (t % 16 == 0) {
      while (atomicCAS(y + 1, 0, 1)) {}
      __threadfence();
      y[0] += x[i];
      __threadfence();
      atomicExch(y + 1, 0);
    }"""
HALVES = S + "s[t] = x[t]; // here\nSYNC(1 + t / 32, 32);\ny[i] = s[t ^ %d]; // here"

RACES = {
    "no barrier": (
        "reads `tile[0][1]` in thread 8, and line 8 writes it in thread 1, with no barrier",
        "__shared__ int tile[TILE][TILE + 1];\ntile[t / 8][t % 8] = x[t]; // here\n"
        "y[i] = t < 8 ? 0 : tile[t % 8][t / 8]; // here",
    ),
    "no barrier before the next round": (
        "writes `s[0]` in thread 0, and line 13 reads it in thread 63",
        ROUNDS % "",
    ),
    "the same in a sample with a skipped loop": (
        "`s[0]`",
        ROUNDS % "",
        {"blocks": 500, "n": 9999, "steps": 1},
    ),
    "a warp in lockstep": ("`s[1]` in thread 0", S + "s[t] = x[t]; // here\ny[i] = s[t ^ 1]; // here"),
    "__syncwarp across warps": (
        "`s[32]` in thread 0",
        S + "s[t] = x[t]; // here\n__syncwarp();\ny[i] = s[t ^ 32]; // here",
    ),
    "a fence for a barrier": (
        "`s[32]` in thread 0",
        S + "s[t] = x[t]; // here\n__threadfence();\ny[i] = s[t ^ 32]; // here",
    ),
    "a named barrier of other warps": ("`s[32]` in thread 0", HALVES % 32),
    "a sum with no atomic": ("writes `y[0]`", "y[0] += x[i]; // here"),
    "two blocks": ("and blocks run in any order", "y[t] = x[i]; // here", {"blocks": 2}),
    "in place across blocks": (
        "`y[0]` in thread 0 of block 0, and line 7 reads it in thread 0 of block 1",
        "int v = y[i ^ 64]; // here\n__syncthreads();\ny[i] = v + 1; // here",
        {"blocks": 2},
    ),
    "zeroing beside atomics": (
        "updates `total` in thread 1",
        "__shared__ int total;\nif (t == 0) total = 0; // here\natomicAdd(&total, x[t]); // here\n"
        "__syncthreads(); y[i] = total;",
    ),
    "all zeroing beside atomics": (
        "updates `y[0]`",
        "y[0] = 0; // here\natomicAdd(y, x[i]); // here",
    ),
    "bins read while others still count": (
        "reads `s[0]` in thread 0, and line 9 updates it in thread 63",
        S
        + "s[t] = 0; __syncthreads();\natomicAdd(s + x[t] % 64, 1); // here\natomicAdd(y + t, s[t]); // here",
    ),
    "a total that one thread works out": (
        "`total` in thread",
        "__shared__ int total;\nif (t == 0) total = x[n - 1]; // here\ny[i] = x[i] / total; // here",
    ),
    "a last block with no fence": ("reads `y[1]` in thread 0 of block 4", LAST_BLOCK % "", TICKETS),
    "a copy that only its own thread waited for": (
        "`s[63]` in thread 0",
        COPY.replace('t) : "memory");', 't) : "memory"); // here') + WAIT % 0 + "y[i] = s[63 - t]; // here",
    ),
}
UNINITIALISED = {
    "half a tile": (
        "reads `s[63]` in thread 0, which no thread has written",
        S + "if (t < n / 2) s[t] = x[t];\n__syncthreads();\ny[i] = s[63 - t]; // here",
    ),
    "in a later block only": (
        "in thread 0 of block 1",
        S + "if (blockIdx.x == 0) s[t] = x[t];\n__syncthreads();\ny[i] = s[63 - t]; // here",
        {"blocks": 2},
    ),
    "bins that were not zeroed": (
        "updates `s[1]` in thread 0",
        S + "atomicAdd(s + x[t] % 64, 1); // here\n__syncthreads();\ny[i] = s[t];",
    ),
    "the end of a vector": (
        "`s[3]` in thread 0",
        "__shared__ __align__(16) int s[4];\nif (t < 3) s[t] = x[t];\n__syncthreads();\n"
        "y[i] = s[0] + s[1] + s[2] + s[3]; // here",
    ),
    "no wait": ("cp.async has not been waited for", COPY + "__syncthreads();\ny[i] = s[63 - t]; // here"),
    "a wait that leaves it pending": ("cp.async", COPY + WAIT % 1 + "y[i] = s[t]; // here"),
}
NEAR_MISSES = {
    "two barriers a round": (ROUNDS % "__syncthreads();",),
    "the same in a sample": (ROUNDS % "__syncthreads();", {"blocks": 500, "n": 9999, "steps": 1}),
    "__syncwarp in each arm": (
        S + "if (t & 1) { s[t] = x[t]; __syncwarp(); y[i] = s[t - 1]; }\n"
        "else { s[t] = __expf(x[t]); __syncwarp(); atomicAdd(y + i, s[t + 1]); }",
    ),
    "__syncwarp in a warp": (S + "s[t] = x[t]; __syncwarp(); y[i] = s[t ^ 31];",),
    "a named barrier of its own warp": (HALVES % 31,),
    "named barriers in a chain": (
        S + "if (t < 32) { s[t] = x[t]; SYNC(1, 64); } else if (t < 64) { SYNC(1, 64); SYNC(2, 64); }"
        "else { SYNC(2, 64); y[i] = s[t - 64]; }",
        {"block": 96},
    ),
    "a producer and a consumer": (
        S + "for (int k = 0; k < n; ++k) if (t < 32) { s[t] = x[t] + k; ARRIVE(1, 64); SYNC(2, 64); }"
        "else { SYNC(1, 64); y[i] += s[63 - t]; ARRIVE(2, 64); }",
        {"n": 5},
    ),
    "neighbouring bytes": (
        "__shared__ char c[64]; c[t] = x[t]; __syncthreads(); ((char*)y)[t] = c[63 - t];",
    ),
    "one value from all": ("if (x[i] % 2) y[0] = 7;", {"blocks": 3}),
    "one value, again and again": (
        S + "for (int k = 0; k < n; ++k) { s[x[0]] = n; y[i] += s[x[1] - 1]; }",
        {"n": 3},
    ),
    "one value from two lines": (
        S + "if (t == 0) s[x[0]] = n;\nif (t == 1) s[x[1] - 1] = n;\nif (t < 2) y[i] = s[1];",
    ),
    "atomics": (
        S + "s[t] = 0; __syncthreads(); atomicAdd(s + x[t] % 4, 1); __syncthreads(); atomicAdd(y + t, s[t]);",
    ),
    "an exchange as the first write": (S + "atomicExch(s + t, t); __syncthreads(); y[i] = s[63 - t];",),
    "a look before an atomic": ("if (x[i] > y[0]) atomicMax(y, x[i]);", {"blocks": 2}),
    "the last to count resets the counter": ("if (atomicAdd(y, 1) == 127) y[0] = 0;", {"blocks": 2}),
    "a volatile warp sum": (
        S + "s[t] = x[t]; __syncthreads(); volatile int* v = s;"
        "if (t < 32) for (int d = 32; d; d /= 2) v[t] += v[t + d]; if (t == 0) y[0] = s[0];",
    ),
    "global memory across a barrier": (
        "y[i] = x[i]; __syncthreads(); int v = y[i ^ 63]; __syncthreads(); y[i] = v;",
    ),
    "padding that nobody reads": (
        "__shared__ int tile[8][9]; tile[t / 8][t % 8] = x[t]; __syncthreads(); y[i] = tile[t % 8][t / 8];",
    ),
    "a look before a shared atomic": (
        S
        + "s[t] = 0; __syncthreads(); for (int k = 0; k < n; ++k) if (x[t] * k > s[0]) atomicMax(s, x[t] * k);"
        "__syncthreads(); y[i] = s[0];",
        {"n": 7},
    ),
    "loads that the compiler makes ahead of their condition": (
        S + "if (t < 2) s[t] = x[t]; __syncthreads(); int v = 0;"
        "for (int w = 0; w < 8; ++w) if (w < n / 32) v += s[w]; y[i] = v;",
    ),
    "one such load, of what another thread writes": (
        "__shared__ int a; if (t == 0) a = x[0]; y[i] = t == 0 ? a : 3; __syncthreads(); y[i] += a;",
    ),
    "three of a vector's four": (
        "__shared__ int4 p[64]; p[t].x = t; p[t].y = x[t]; p[t].z = n; __syncthreads();"
        "y[i] = p[63 - t].x + p[63 - t].y * p[63 - t].z;",
    ),
    "a struct's padding": (
        "struct P { double key; int place; }; __shared__ P p[64]; p[t].key = x[t]; p[t].place = t;"
        "__syncthreads(); ((P*)y)[t] = p[63 - t];",
        {"shape": 256},
    ),
    "its own copy": (COPY + WAIT % 0 + "y[i] = s[t];",),
    "a copy, a wait and a barrier": (COPY + WAIT % 0 + "__syncthreads(); y[i] = s[63 - t];",),
    "filled by a skipped loop": (
        "__shared__ int s[8192];\n#pragma unroll 1\nfor (int k = t; k < n; k += 64) s[k] = k;"
        "__syncthreads(); y[i] = s[t * 100];",
        {"n": 8192, "steps": 1},
    ),
}


@pytest.mark.parametrize(("words", "body", "options"), cases(RACES))
def test_races(words, body, options):
    assert_found("race", words, body, **options)


@pytest.mark.parametrize(("words", "body", "options"), cases(UNINITIALISED))
def test_uninitialised(words, body, options):
    assert len(assert_found("uninitialised", words, body, **options).findings) == 1


@pytest.mark.parametrize(("body", "options"), cases(NEAR_MISSES))
def test_near_misses_are_silent(body, options):
    assert_silent(body, **options)


def test_the_last_block_adds_up_the_others_sums():
    assert assert_silent(LAST_BLOCK % "__threadfence();", **TICKETS).outputs["y"][0] == sum(range(1, 320, 64))


def test_every_thread_gets_its_turn_to_compare_and_swap():
    body = (
        "int* p = y + t % 3; int old = *p, seen;"
        "do { seen = old; old = atomicCAS(p, seen, seen + x[i]); } while (seen != old);"
    )
    sums = assert_silent(body, blocks=2, block=96).outputs["y"][:3]
    assert sums.tolist() == [sum(range(first, 193, 3)) for first in (1, 2, 3)]


def test_a_spin_lock_guards_a_sum():
    assert assert_silent(LOCKED, blocks=2).outputs["y"][0] == sum(range(1, 128, 16))
