import pytest

from explorer.course.first import exercises
from explorer.validation import teaching
from tests.course.first.support import assert_exercise, edited

NAIVE, TILED, REGISTERS = (exercises()[f"{name}_matmul"] for name in ("naive", "tiled", "register"))


def recorded(kernel, **knobs):
    (entry,) = (each for each in teaching.load()[0] if (each["kernel"], each["config"]) == (kernel, knobs))
    return entry


def test_the_naive_matmul():
    right = NAIVE.solution
    assert_exercise(
        "naive_matmul",
        starts="Every sum is still 0",
        also_right="""__global__ void naive_matmul(const float* a, const float* b, float* c, int m, int n, int k) {
          int depth = k, first = (blockIdx.y * gridDim.x + blockIdx.x) * 256 + threadIdx.y * 16 + threadIdx.x;
          if (first >= m * n) return;
          c[first] = 0;
          while (k-- > 0) c[first] = fmaf(a[first / n * depth + k], b[k * n + first % n], c[first]);
        }""",
        mistakes={
            "the last product alone": edited(right, "sum +=", "sum ="),
            "through `b` by `k`": edited(right, "b[i * n", "b[i * k"),
            "through `b` by `m`": edited(right, "b[i * n", "b[i * m"),
            "through `a` by `m`": edited(right, "a[row * k", "a[row * m"),
            "along a row of b": edited(right, "b[i * n + column]", "b[column * k + i]"),
            "through `a` by `n`": edited(right, "a[row * k", "a[row * n"),
            "row of `c` to be 24 long": edited(right, "c[row * n", "c[row * k"),
            "Out of bounds": edited(right, "i < k", "i <= k"),
        },
    )


def test_the_tiled_matmul():
    right = TILED.solution
    assert_exercise(
        "tiled_matmul",
        starts="Every sum is still 0",
        also_right="""__global__ void tiled_matmul(const float* a, const float* b, float* c, int m, int n, int k) {
          __shared__ float left[16][33], turned[16][33];
          int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
          float sum = 0;
          for (int start = 0; start < k; start += 32) {
            int depth = min(32, k - start);
            __syncthreads();
            for (int i = x; i < depth; i += 16) left[y][i] = a[min(row, m - 1) * k + start + i];
            for (int i = y; i < depth; i += 16) turned[x][i] = b[(start + i) * n + min(column, n - 1)];
            __syncthreads();
            for (int i = 0; i < depth; ++i) sum += left[y][i] * turned[x][i];
          }
          if (row < m && column < n) c[row * n + column] = sum;
        }""",
        mistakes={
            "Race": [
                edited(right, "__syncthreads();  // the tiles", "//"),
                edited(right, "__syncthreads();  // nobody", "//"),
            ],
            "Out of bounds": edited(right, "start + y < k && column < n ?", "column < n ?"),
            "Uninitialised": edited(right, "float sum = 0;", "float sum = 0; if (row >= m) return;"),
            "b's first tile again": edited(right, "b[(start + y) * n", "b[y * n"),
            "through `b` by `k`": edited(right, "(start + y) * n", "(start + y) * k"),
            "in brackets": edited(right, "(start + y) * n", "start + y * n"),
            "Only the last round": edited(right, "    of_a[y][x] =", "    sum = 0, of_a[y][x] ="),
            "tile of b is transposed": edited(right, "of_b[i][x]", "of_b[x][i]"),
            "at most 8,192 sectors loaded, and it has 32,768": edited(NAIVE.solution, "naive_", "tiled_"),
        },
    )


def test_the_register_matmul():
    right = REGISTERS.solution
    assert_exercise(
        "register_matmul",
        starts="Every sum is still 0",
        also_right=[
            edited(right, "from_a[r] * from_b[s]", "of_a[16 * r + y][i] * of_b[i][16 * s + x]"),
            edited(right, "16 * r + y", "4 * y + r", "16 * s + x", "4 * x + s"),  # neighbours, with conflicts
        ],
        mistakes={
            "one product alone": edited(right, "sums[r][s] +=", "sums[r][s] ="),
            "every r must meet every s": edited(right, "sums[r][s] +=", "if (r == s) sums[r][s] +="),
            "`16 * r + y`": edited(
                right, "of_a[16 * r + y]", "of_a[4 * y + r]", "i][16 * s + x", "i][4 * x + s"
            ),
            "has lost its `16 *`": edited(
                right, "of_a[16 * r + y]", "of_a[r + y]", "i][16 * s + x", "i][s + x"
            ),
            "Out of bounds": edited(right, "of_b[i][16 * s + x]", "of_b[16 * s + x][i]"),
            "at most 8,192 passes": edited(
                right,
                *("__shared__", "volatile __shared__"),
                *("from_a[r] * from_b[s]", "of_a[16 * r + y][i] * of_b[i][16 * s + x]"),
            ),
            "at most 2,048 sectors": edited(
                right,
                *(
                    "of_a[16 * r + y][i]",
                    "start + i < k ? a[min(top + 16 * r + y, m - 1) * k + start + i] : 0",
                ),
            ),
        },
    )


def test_shared_tiles_alone_meet_neither_goal_of_the_register_tiles():
    trace = TILED.check(TILED.solution).trace
    assert TILED.sizes[-1] == REGISTERS.sizes[-1] == (64, 64, 64)
    assert [goal.is_met(trace) for goal in REGISTERS.goals] == [False, False]


@pytest.mark.parametrize(
    ("kernel", "knobs", "size"),
    [
        ("matmul_plain", {"WIDTH": 16}, 768),
        ("matmul_tiled", {"TILE": 16, "TURNED": 0}, 1024),
        ("matmul_registers", {"ROWS": 4, "COLUMNS": 4}, 1536),
        ("matmul_tensor", {"EACH": 1, "WARPS": 1}, 1536),
        ("matmul_tensor_tiled", {"DEPTH": 64, "PAD": 8}, 2560),
    ],
)
def test_the_lessons_speeds_are_worked_out_at_the_recorded_sizes(kernel, knobs, size):
    assert recorded(kernel, **knobs)["work"]["useful_operations"] == 2 * size**3


def test_the_largest_register_tile_is_slower_with_more_registers_and_fewer_blocks():
    small, large = (recorded("matmul_registers", ROWS=side, COLUMNS=side) for side in (4, 8))
    assert small["microseconds"] < large["microseconds"]
    assert [each["resources"]["registers"] for each in (small, large)] == [48, 128]
    assert [each["grid"][0] * each["grid"][1] for each in (small, large)] == [576, 144]
