"""Lesson 7: its exercises, and what its prose says."""

import pytest

import explorer as ex
from explorer.course.first import exercise_named
from explorer.validation import teaching
from tests.course.first.support import assert_exercise, edited

SHARE_TOP = "top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, bit))"
SHARE_SUM = "sum += __shfl_xor_sync(0xffffffff, sum, bit)"
TRIP = 4 * 512 // 8


def test_subtract_maximum():
    solution = exercise_named("subtract_maximum").solution
    down, from_zero = ("shfl_xor", "shfl_down"), ("-INFINITY", "0")
    assert_exercise(
        "subtract_maximum",
        starts="have yet to share",
        also_right="""__global__ void subtract_maximum(const float* x, float* y, int width) {
          x += blockIdx.x * width, y += blockIdx.x * width;
          float top = -INFINITY;
          for (int j = threadIdx.x; j < width; j += 32) if (x[j] > top) top = x[j];
          for (int far = 16; far; far /= 2) top = max(top, __shfl_down_sync(~0u, top, far));
          top = __shfl_sync(~0u, top, 0);
          for (int j = threadIdx.x; j < width; j += 32) y[j] = x[j] - top;
        }""",
        mistakes={
            "starts at 0": edited(solution, *from_zero),
            "needs a minus": edited(solution, "-INFINITY", "INFINITY"),
            "The first is y[2, 0]": edited(solution, "-INFINITY", "-1000"),
            "have yet to share": [
                edited(solution, SHARE_TOP, ""),
                edited(solution, SHARE_TOP, "", "-INFINITY", "x[start]"),
            ],
            "only lane 0": [edited(solution, *down), edited(solution, *down, *from_zero)],
            "sectors": edited(
                solution, "j = lane; j < width; j += 32) top", "j = 0; j < width; ++j) top", SHARE_TOP, ""
            ),
        },
    )


def test_softmax():
    solution = exercise_named("softmax").solution
    assert_exercise(
        "softmax",
        starts="overflows",
        also_right=[
            """__global__ void softmax(const float* x, float* y, int width) {
              x += blockIdx.x * width, y += blockIdx.x * width;
              float top = -1e30f, sum = 0;
              for (int j = threadIdx.x; j < width; j += 32) {
                float higher = fmaxf(top, x[j]);
                sum = sum * __expf(top - higher) + __expf(x[j] - higher), top = higher;
              }
              float highest = top;
              for (int bit = 1; bit < 32; bit *= 2) highest = fmaxf(highest, __shfl_xor_sync(~0u, highest, bit));
              sum *= __expf(top - highest);
              for (int bit = 1; bit < 32; bit *= 2) sum += __shfl_xor_sync(~0u, sum, bit);
              for (int j = threadIdx.x; j < width; j += 32) y[j] = __expf(x[j] - highest) * (1 / sum);
            }""",
            edited(
                solution, "sum += expf", "sum += y[start + j] = expf", "= expf(x[start + j] - top) / ", "/= "
            ),
        ],
        mistakes={
            "starts at 0": edited(solution, "-INFINITY", "0"),
            "maximum of its own": edited(solution, SHARE_TOP, ""),
            "sum of its own": edited(solution, SHARE_SUM, ""),
            "only lane 0": edited(solution, "+= __shfl_xor", "+= __shfl_down"),
            "different maxima": edited(solution, "top, __shfl_xor", "top, __shfl_down"),
            "not in the last loop": edited(solution, " - top) / sum", ") / sum"),
        },
    )


def three_reads():
    """The worked softmax, with the bias added at each read."""
    return edited(
        exercise_named("softmax").solution,
        *("softmax(const float* x,", "biased_softmax(const float* x, const float* bias,"),
        *("x[start + j]", "(x[start + j] + bias[start + j])"),
    )


def test_biased_softmax():
    solution = exercise_named("biased_softmax").solution
    assert_exercise(
        "biased_softmax",
        starts="no softmax yet",
        also_right=f"""__global__ void biased_softmax(const float* x, const float* bias, float* y, int width) {{
          int at = blockIdx.x * width + threadIdx.x, left = width - threadIdx.x;
          float kept[16], top = x[at - threadIdx.x] + bias[at - threadIdx.x], sum = 0;
          for (int k = 0; k < 16; ++k) kept[k] = 32 * k < left ? x[at + 32 * k] + bias[at + 32 * k] : -INFINITY;
          for (float each : kept) top = fmaxf(top, each);
          for (int bit = 16; bit; bit /= 2) {SHARE_TOP};
          for (float& each : kept) sum += each = expf(each - top);
          for (int bit = 16; bit; bit /= 2) {SHARE_SUM};
          for (int k = 0; k < 16; ++k) if (32 * k < left) y[at + 32 * k] = kept[k] / sum;
        }}""",
        mistakes={
            "sectors of global memory": [
                three_reads(),
                edited(solution, "__shared__ float row[512];", "float* row = y + blockIdx.x * width;"),
            ],
            "no bias": edited(solution, " + bias[start + j]", ""),
            "first row of": edited(solution, "bias[start + j]", "bias[j]"),
            "maximum is that of": edited(solution, "fmaxf(top, row[j])", "fmaxf(top, x[start + j])"),
            "overflows": edited(solution, "row[j] - top", "row[j]"),
            "starts at 0": edited(solution, "-INFINITY", "0"),
            "sum of its own": edited(solution, SHARE_SUM, ""),
        },
    )


@pytest.mark.parametrize(("name", "trips"), [("softmax", 4), ("biased_softmax", 3)])
def test_the_fused_kernels_make_the_trips_that_the_lesson_counts(name, trips):
    exercise = exercise_named(name)
    sectors = ex.trace(exercise.kernel(exercise.solution, 4, 512)).totals.sectors
    assert sectors / TRIP == trips


@pytest.mark.parametrize(
    ("name", "knobs"), [("log_softmax", {"ONLINE": 0, "WARPS": 1}), ("strided_copy", {"STRIDE": 1})]
)
def test_both_recorded_kernels_take_two_trips_of_the_same_matrix_to_memory(name, knobs):
    (entry,) = (each for each in teaching.load()[0] if (each["kernel"], each["config"]) == (name, knobs))
    assert entry["work"]["dram_bytes"] == 2 * 16384 * 512 * 4
