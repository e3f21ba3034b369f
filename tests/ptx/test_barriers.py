"""Barriers that not every thread reaches, loops that never end, and near misses."""

import pytest

from explorer.ptx import launch
from tests.ptx.planted import assert_found, assert_silent, cases, traced

TREE = """__shared__ int s[64];
    s[t] = x[t];
    __syncthreads();
    for (int d = n / 2; d; d /= 2) {
      if (t < d) { s[t] += s[t + d]; %s // here
    }
    if (t == 0) y[0] = s[0];"""
CHAIN = """if (t == 0) {
      volatile int* sums = y;
      int before = 0;
      if (blockIdx.x) while (!(before = sums[blockIdx.x - 1])) {}
      sums[blockIdx.x] = before + 1;
    }"""
DIVERGENT = {
    "in a branch": (
        "thread 0 wait at a barrier, but thread 40 goes on without ever reaching it",
        "if (t < 40) __syncthreads(); // here\ny[i] = x[i];",
    ),
    "in a tree's branch": ("thread 32 goes on", TREE % "__syncthreads(); }"),
    "in a loop of uneven length": (
        "thread 6 goes on",
        "int sum = 0;\n#pragma unroll 1\nfor (int k = t; k < n; k += 64) {\n sum += x[t];\n __syncthreads(); // here\n"
        "}\ny[i] = sum;",
        {"n": 70},
    ),
    "in the last block of a sample": (
        "thread 54 of block 2999 goes on",
        "if (i < n) __syncthreads(); // here\ny[i] = x[i];",
        {"blocks": 3000, "n": 191_990, "steps": 1},
    ),
    "in a function": (
        "thread 32 goes on",
        "if (t < 32) meet(y);\ny[i] += 1;",
        {"before": "__device__ __noinline__ void meet(int* y) {\n __syncthreads(); // here\n}"},
    ),
    "named, and waiting for each other": (
        "too few of its block's threads can ever reach",
        "SYNC(1 + t / 32, 64); // here\ny[i] = 1;",
    ),
}
NEAR_MISSES = {
    "after a tree's branch": (TREE % "} __syncthreads();",),
    "an early return": ("if (i >= n) return; y[i] = 1; __syncthreads(); y[i] += x[i];", {"n": 40}),
    "an early return whose last write is merged with the others'": (
        "if (i >= n) {\n y[i] = 0;\n return; }\n y[i] = 1;\n __syncthreads();\n y[i] = x[i];",
        {"n": 40},
    ),
    "a return from a loop, with a last write": (
        "for (int k = 0; k < n; ++k) { if (x[t] == k) { y[i] = k; return; } __syncthreads(); } atomicAdd(y + i, 1);",
        {"n": 9},
    ),
    "a branch that whole blocks take": ("if (blockIdx.x % 2) __syncthreads(); y[i] = 1;", {"blocks": 4}),
    "a loop whose length is its block's": (
        "for (int k = 0; k < blockIdx.x; ++k) { y[i] += k; __syncthreads(); } y[i] += 1;",
        {"blocks": 7},
    ),
    "after branches that part and meet": (
        "for (int k = 0; k < n; ++k) { if ((t + k) % 3) y[i] += x[k]; __syncthreads(); }",
        {"n": 6, "block": 50},
    ),
    "a vote that ends the loop": ("int v = x[t]; while (__syncthreads_or(v > 1)) v /= 2; y[i] = v;",),
    "a named barrier for some warps": ("if (t < 64) SYNC(1, 64); y[i] = 1;", {"block": 128}),
    "a loop that data ends": ("int v = x[t]; while (v != 1) { v = v % 2 ? 3 * v + 1 : v / 2; ++y[i]; }",),
    "a queue of work": ("for (int k; t == 0 && (k = atomicAdd(y, 1)) < n;) y[1 + k] = k;", {"n": 60}),
    "a wait for a later warp": (
        "volatile int* flag = y; if (t == 0) while (!*flag) {} else if (t == 63) *flag = 1;",
    ),
}


@pytest.mark.parametrize(("words", "body", "options"), cases(DIVERGENT))
def test_divergent_barriers(words, body, options):
    assert_found("divergent barrier", words, body, **options)


def test_a_barrier_in_each_branch_names_both():
    trace, marked = traced(
        "if (t % 2) { y[i] = 1;\n __syncthreads(); // here\n atomicAdd(y + i, 1); } else {\n"
        "__syncthreads(); // here\n y[i] = x[i]; }"
    )
    (finding,) = trace.findings
    assert finding.kind == "divergent barrier" and finding.line in marked
    assert f"waits at another, on line {sum(marked) - finding.line}" in finding.message


@pytest.mark.parametrize(("body", "options"), cases(NEAR_MISSES))
def test_near_misses_are_silent(body, options):
    assert_silent(body, **options)


@pytest.mark.parametrize(
    "loop",
    [
        "for (unsigned k = 1; k != n; k += 2) // here\n y[i] += k;",
        "for (int k = 0; k < n; k += t) { // here\n for (int j = 0; j < n / 16; ++j)\n y[i] += x[j]; }",
    ],
)
def test_an_endless_loop_spends_the_budget(loop, monkeypatch):
    monkeypatch.setattr(launch, "SAMPLE_STEPS", 5e4)
    trace = assert_found("endless", "budget of 50,000 steps", loop)
    assert not trace.complete and not trace.outputs


def test_a_wait_for_what_nobody_writes_is_endless():
    assert_found("endless", "no thread will ever write", "while (!*(volatile int*)y) {} // here")


def test_blocks_that_wait_for_each_other_run_whole_if_they_can_and_are_never_called_endless():
    assert assert_silent(CHAIN, blocks=12, block=512).outputs["y"][:12].tolist() == list(range(1, 13))
    trace, _ = traced(CHAIN, blocks=12, block=512, steps=1)
    assert not (trace.findings or trace.stopped) and trace.traced_blocks < 12 and trace.is_rough
