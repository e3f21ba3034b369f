"""Lesson 4: its exercises, and what its prose says."""

from explorer.algorithms.teaching import TEACHING
from explorer.course.first import exercise_named
from explorer.course.recorded_times import recorded_time
from explorer.hardware.catalog import find_device
from tests.course.first.support import assert_exercise, edited, starting_code

BARRIER = "__syncthreads();"


def test_subtract_first():
    start, solution = starting_code("subtract_first"), exercise_named("subtract_first").solution
    assert_exercise(
        "subtract_first",
        starts="Race",
        also_right="""__global__ void subtract_first(const float* x, float* y, int n) {
          __shared__ float all[256];
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i >= n) return;
          all[threadIdx.x] = x[i];
          __syncthreads();
          y[i] = all[threadIdx.x] - all[0];
        }""",
        mistakes={
            "Race": [
                edited(start, "first = x[i];", f"first = x[i]; {BARRIER}"),
                edited(start, "int i =", f"{BARRIER} int i ="),
            ],
            "Divergent barrier": edited(start, "first = x[i];", f"first = x[i]; {BARRIER}"),
            "subtracts x[0]": edited(solution, "first = x[i]", "first = x[0]"),
            "sectors loaded": edited(solution, "x[i] - first", "x[i] - x[blockIdx.x * 256]"),
        },
    )


def test_the_first_race_gives_a_right_output_by_luck():
    verdict = exercise_named("subtract_first").check(starting_code("subtract_first"))
    assert verdict.trace.matches_reference and verdict.lines in [(5, 7), (7, 5)]


def test_smooth_ring():
    solution = exercise_named("smooth_ring").solution
    assert_exercise(
        "smooth_ring",
        starts="Race",
        also_right="""__global__ void smooth_ring(const float* x, float* y, int rounds) {
          __shared__ float rings[2][128];
          int t = threadIdx.x;
          rings[0][t] = x[blockIdx.x * 128 + t];
          for (int r = 0; r < rounds; ++r) {
            __syncthreads();
            float* old = rings[r % 2];
            rings[1 - r % 2][t] = (old[t] + old[(t + 1) & 127] + old[(t - 1) & 127]) * (1.0f / 3);
          }
          y[blockIdx.x * 128 + t] = rings[rounds % 2][t];
        }""",
        mistakes={
            "Race": [
                edited(starting_code("smooth_ring"), "/ 3;", f"/ 3; {BARRIER}"),
                edited(solution, f"{BARRIER}  // all have written", "//"),
            ],
            "never changes": edited(solution, "ring[t] = mean;", ""),
            "after one round": edited(solution, "r < rounds", "r < 1"),
            "one round too early": edited(solution, "r = 0", "r = 1"),
        },
    )


def test_count_digits():
    solution = exercise_named("count_digits").solution
    assert_exercise(
        "count_digits",
        starts="Race",
        also_right="""__global__ void count_digits(const int* digits, int* counts, int n) {
          int i = blockIdx.x * 256 + threadIdx.x, mine = i < n ? digits[i] : -1;
          for (int digit = 0; digit < 10; ++digit) {
            int count = __syncthreads_count(mine == digit);
            if (threadIdx.x == 0) atomicAdd(counts + digit, count);
          }
        }""",
        mistakes={
            "Race": [
                edited(solution, f"{BARRIER}  // no counting", "//"),
                edited(solution, f"{BARRIER}  // no handing", "//"),
                edited(solution, "atomicAdd(&counts[t], own[t])", "counts[t] += own[t]"),
            ],
            "Uninitialised": edited(solution, "if (t < 10) own[t] = 0;", ""),
            "loses updates": edited(solution, "atomicAdd(&own[digits[i]], 1)", "own[digits[i]] += 1"),
            "hands in 1": edited(solution, "[t], own[t])", "[t], 1)"),
            "Nothing is added": edited(solution, "atomicAdd(&counts[t], own[t])", ""),
            "sectors of global atomics": edited(
                solution, "&own[digits[i]]", "&counts[digits[i]]", "atomicAdd(&counts[t], own[t])", ""
            ),
        },
    )


def test_the_recorded_histogram_is_as_the_lesson_describes():
    direct, private = (
        recorded_time("histogram_8", find_device("H100"), PRIVATE=each, BLOCKS=2048) for each in (0, 1)
    )
    assert direct > 20 * private
    kernel = TEACHING["histogram_8"](True)
    assert kernel.algorithm.workload(kernel).inputs()["values"].size == 2**22


def test_a_barrier_in_a_branch_passes_only_while_the_others_have_nothing_left_to_do():
    exercise, line = exercise_named("subtract_first"), "if (i < n) y[i] = x[i] - first;"
    branch = "if (i < n) { __syncthreads(); y[i] = x[i] - first; }"
    assert exercise.check(edited(starting_code("subtract_first"), line, branch))
    longer = edited(starting_code("subtract_first"), line, branch + ' printf("done");')
    assert exercise.check(longer).finding.kind == "divergent barrier"
