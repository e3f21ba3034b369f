"""Lesson 5: its exercises, and what its prose says."""

import numpy as np

import explorer as ex
from explorer.course.first import exercise_named
from explorer.course.recorded_times import recorded_time
from explorer.hardware.catalog import find_device
from tests.course.first.support import assert_exercise, edited, starting_code

FOLD = "if (t < half) part[t] += part[t + half];"


def test_block_sums():
    solution = exercise_named("block_sums").solution
    assert_exercise(
        "block_sums",
        starts="passes through shared memory",
        also_right=[
            """__global__ void block_sums(const float* x, float* sums, int n) {
              __shared__ float part[256];
              int t = threadIdx.x, i = blockIdx.x * 256 + t;
              float mine = i < n ? x[i] : 0;
              for (int left = 256; left > 1; left >>= 1) {
                if (t < left) part[t] = mine;
                __syncthreads();
                if (t < left / 2) mine += part[left - 1 - t];
                __syncthreads();
              }
              if (t == 0) sums[blockIdx.x] = mine;
            }""",
            edited(solution, "if (t == 0) sums", "__syncthreads(); sums"),
        ],
        mistakes={
            "Race": edited(solution, "for (", "__syncthreads(); for (", "__syncthreads();  //", "//"),
            "Divergent barrier": edited(
                solution, FOLD, "if (t < half) { part[t] += part[t + half]; __syncthreads(); }"
            ),
            "Out of bounds": edited(solution, "i < n ? x[i] : 0", "x[i]"),
            "at most 32 atomics, and it has 1,024": edited(
                solution,
                FOLD,
                "if (half == 1 && t) atomicAdd(part, part[t]);",
                "if (t == 0) sums",
                "if (t == 0) atomicAdd(part, 0), sums",
            ),
            "first 128 elements": edited(solution, "half = 128", "half = 64"),
            "last round": edited(solution, "half > 0", "half > 1"),
            "passes through shared memory": edited(
                solution, FOLD, "if (t % (256 / half) == 0) part[t] += part[t + 128 / half];"
            ),
        },
    )


def test_warp_sums():
    solution = exercise_named("warp_sums").solution
    assert_exercise(
        "warp_sums",
        starts="nothing was added",
        also_right="""__global__ void warp_sums(const float* x, float* sums, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i / 32 * 32 >= n) return;
          float sum = i < n ? x[i] : 0;
          for (int bit = 1; bit < 32; bit *= 2) sum += __shfl_xor_sync(~0u, sum, bit);
          if (i % 32 == 31) sums[i / 32] = sum;
        }""",
        mistakes={
            "first 16 elements": edited(solution, "distance = 16", "distance = 8"),
            "last round": edited(solution, "distance > 0", "distance > 1"),
            "no atomics": edited(
                starting_code("warp_sums"),
                "= sum;",
                "= 0; __syncwarp(); if (i < n) atomicAdd(&sums[i / 32], sum);",
            ),
            "doubled": edited(solution, "distance = 16", "distance = 32"),
            "only ever adds itself": edited(solution, "shfl_down", "shfl_up"),
            "shuffle": [
                edited(solution, "for (", "if (i < n) for ("),
                edited(solution, "sum += __shfl", "if (lane < distance) sum += __shfl"),
            ],
            "with +=": edited(solution, "sum += __shfl", "sum = __shfl"),
            "sectors": edited(
                solution,
                "for (int distance = 16; distance > 0; distance /= 2)",
                "for (int j = 1; j < 32; ++j) if (lane == 0 && i + j < n)",
                "__shfl_down_sync(0xffffffff, sum, distance)",
                "x[i + j]",
            ),
        },
    )


def test_sum_all():
    solution = exercise_named("sum_all").solution
    shuffles = next(line for line in solution.splitlines() if "__shfl" in line)
    head = solution.partition(shuffles)[0]
    assert_exercise(
        "sum_all",
        starts="sectors of global atomics",
        also_right=[
            f"""{head} {shuffles}
              if (lane == 0) of_warp[warp] = sum;
              __syncthreads();
              sum = lane < 8 ? of_warp[lane] : 0;
              {shuffles}
              if (t == 0) atomicAdd(total, sum);
            }}""",
            f"""{head} {shuffles}
              if (t == 0) of_warp[0] = 0;
              __syncthreads();
              if (lane == 0) atomicAdd(of_warp, sum);
              __syncthreads();
              if (t == 0) atomicAdd(total, of_warp[0]);
            }}""",
        ],
        mistakes={
            "Race": [
                edited(solution, "__syncthreads();", ""),
                edited(solution, "atomicAdd(total, sum)", "*total += sum"),
            ],
            "first warp is in the total.": f"{head} {shuffles} if (t == 0) atomicAdd(total, sum); }}",
            "at most 36 atomics": f"""{head}
              if (t == 0) of_warp[0] = 0;
              __syncthreads();
              atomicAdd(of_warp, sum);
              __syncthreads();
              if (t == 0) atomicAdd(total, of_warp[0]);
            }}""",
            "twice": edited(solution, "other = 1", "other = 0"),
            "Only lane 0": edited(solution, shuffles, ""),
            "Only thread 0": f"{head} if (t == 0) atomicAdd(total, sum); }}",
            "sectors of global atomics": f"{head} {shuffles} if (lane == 0) atomicAdd(total, sum); }}",
            "passes through shared memory": f"""{head}
              __shared__ float part[256];
              part[t] = sum;
              for (int half = 128; half; half /= 2) {{ __syncthreads(); {FOLD} }}
              if (t == 0) atomicAdd(total, part[0]);
            }}""",
        },
    )


def test_a_shuffle_down_past_the_last_lane_gives_a_lane_its_own_value():
    source = "__global__ void down(int* y) { y[threadIdx.x] = __shfl_down_sync(0xffffffff, threadIdx.x, 4); }"
    trace = ex.trace(ex.Kernel(source, arguments={"y": np.zeros(32, np.int32)}, grid=1, block=32))
    assert list(trace.outputs["y"]) == [*range(4, 32), *range(28, 32)]


def test_nearly_all_the_time_of_an_atomic_for_each_thread_goes_on_the_atomics():
    thread, warp, block = (
        recorded_time("dot", find_device("H100"), SHARING=each, BLOCKS=4096) for each in (1, 32, 256)
    )
    assert thread > 50 * block and warp > 2 * block
