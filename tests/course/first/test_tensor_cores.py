import pytest

import explorer as ex
from explorer.algorithms.teaching import TEACHING
from explorer.course.first import exercises
from tests.course.first.support import assert_exercise, edited, starting_code

FIRST, BY_COLUMNS, ANY_DEPTH = (
    exercises()[f"tensor_{name}"] for name in ("matmul", "by_columns", "any_depth")
)
NO_TENSOR_CORE = "at least 64 tensor-core instructions, and it has 0"


def by_threads(name, of_b="b[i * n + column]"):
    return f"""#include <cuda_fp16.h>
    __global__ void {name}(const half* a, const half* b, float* c, int m, int n, int k) {{
      for (int place = threadIdx.x; place < 256; place += 32) {{
        int row = blockIdx.y * 16 + place / 16, column = blockIdx.x * 16 + place % 16;
        float sum = 0;
        for (int i = 0; i < k; ++i) sum += float(a[row * k + i]) * float({of_b});
        c[row * n + column] = sum;
      }}
    }}"""


def transposed_product(name, layout, corner, ldm):
    """It computes c's transpose, with b on the left."""
    return f"""#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void {name}(const half* a, const half* b, float* c, int m, int n, int k) {{
      int top = blockIdx.y * 16, left = blockIdx.x * 16;
      fragment<matrix_a, 16, 16, 16, half, {layout}> of_b;
      fragment<matrix_b, 16, 16, 16, half, col_major> of_a;
      fragment<accumulator, 16, 16, 16, float> sums;
      fill_fragment(sums, 0);
      for (int i = k - 16; i >= 0; i -= 16) {{
        load_matrix_sync(of_a, a + top * k + i, k), load_matrix_sync(of_b, b + {corner}, {ldm});
        mma_sync(sums, of_b, of_a, sums);
      }}
      store_matrix_sync(c + top * n + left, sums, n, mem_col_major);
    }}"""


def test_the_first_kernel():
    right = FIRST.solution
    assert_exercise(
        "tensor_matmul",
        starts="Every sum is still 0",
        also_right=transposed_product("tensor_matmul", "col_major", "i * n + left", "n"),
        mistakes={
            "leading dimensions are 16": edited(
                right, "start], k)", "start], 16)", "left], n)", "left], 16)"
            ),
            "its rows are n long": edited(right, "left], n)", "left], k)"),
            "a's first tile again": edited(right, "top * k + start", "top * k"),
            "Only the last round": edited(right, "mma_sync(", "fill_fragment(sums, 0), mma_sync("),
            "All 32 lanes must name the same tile": edited(right, "k + start]", "k + start + threadIdx.x]"),
            "needs its whole warp": edited(right, "mma_sync(", "if (threadIdx.x == 0) mma_sync("),
            "past a multiple of 32": edited(
                right, "start += 16", "start += 8", "start < k", "start <= k - 16"
            ),
            NO_TENSOR_CORE: by_threads("tensor_matmul"),
            "corner is an address": edited(right, "&a[", "a["),
            "does not come from them": edited(
                by_threads("tensor_matmul"),
                "#include <cuda_fp16.h>",
                edited(right, "__global__ void tensor_matmul", "__device__ void for_show"),
                "for (int place",
                "for_show(a, b, c, m, n, k); __syncthreads(); for (int place",
            ),
        },
    )


def test_b_by_columns():
    right, start = BY_COLUMNS.solution, starting_code("tensor_by_columns")
    assert_exercise(
        "tensor_by_columns",
        starts="as if it were stored by rows",
        also_right=transposed_product("tensor_by_columns", "row_major", "left * k + i", "k"),
        mistakes={
            "each is transposed": edited(right, "col_major", "row_major"),
            "still those for rows": edited(start, "row_major> of_b", "col_major> of_b"),
            "its columns are k long": edited(right, "left * k + start], k", "left * k + start], n"),
            NO_TENSOR_CORE: by_threads("tensor_by_columns", "b[column * k + i]"),
        },
    )
    verdict = BY_COLUMNS.check(start)
    assert verdict.outcome == "wrong output" and not verdict.trace.findings  # as the prediction says


def test_any_depth():
    right = ANY_DEPTH.solution
    assert_exercise(
        "tensor_any_depth",
        starts="Every sum is still 0",
        also_right=edited(  # both tiles side by side in one array
            right,
            *("LDM = 24", "LDM = 40", "tile_a[16][LDM], tile_b[16][LDM]", "tiles[16][LDM]"),
            *("int y = i / 16,", "int y = i / 32 % 4 + i / 128 * 8 + i / 16 % 2 * 4,"),
            *("tile_a[y][", "tiles[y][", "tile_b[y][", "tiles[y][16 + "),
            *("tile_a[0][0]", "tiles[0][0]", "tile_b[0][0]", "tiles[0][16]"),
        ),
        mistakes={
            "It must be a multiple of 8 elements": [
                edited(right, "LDM = 24", "LDM = 17"),
                edited(right, "LDM = 24", "LDM = 20"),
                edited(FIRST.solution, "tensor_matmul", "tensor_any_depth"),
            ],
            "bank conflicts": [edited(right, "LDM = 24", f"LDM = {length}") for length in (16, 32)],
            "Declare it with `alignas(32)`": edited(right, "alignas(32) ", ""),
            "Uninitialised": edited(right, "[0][0], LDM", "[0][0], 16"),
            "partial tile is left out": edited(right, "start < k", "start + 16 <= k"),
            NO_TENSOR_CORE: by_threads("tensor_any_depth"),
        },
    )


@pytest.mark.parametrize(("pad", "ways"), [(0, 8), (8, 1)])
def test_the_recorded_kernels_rows_share_a_bank_unless_they_are_padded(pad, ways):
    kernel = TEACHING["matmul_tensor_tiled"](False)
    trace = ex.trace(kernel, kernel.config(DEPTH=64, PAD=pad), "H100")
    loads = [each for line in trace.lines for each in line.accesses if each.is_shared and each.kind == "load"]
    assert {each.cost / each.least for each in loads} == {ways}
    assert trace.matches_reference and not trace.findings
