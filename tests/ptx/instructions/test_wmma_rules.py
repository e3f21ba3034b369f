import numpy as np
import pytest

import explorer as ex

CODE = """#include <mma.h>
using namespace nvcuda::wmma;
__global__ void product(const Input* a, Sum* c, const int* given) {
  fragment<matrix_a, 16, 16, 16, Input, row_major> x;
  fragment<matrix_b, 16, 16, 16, Input, col_major> y;
  fragment<accumulator, 16, 16, 16, Sum> sums;
  load_matrix_sync(x, a + given[0] + given[1] * threadIdx.x, given[2]);
  load_matrix_sync(y, a, 16), fill_fragment(sums, 0), mma_sync(sums, x, y, sums);
  store_matrix_sync(c + given[3], sums, given[4], mem_row_major);
}"""


def findings(types=("half", "float"), dtypes=(np.float16, np.float32), **changes):
    given = {"start": 0, "by_lane": 0, "ldm": 16, "c_start": 0, "c_ldm": 16} | changes
    arguments = {
        "a": np.ones(1024, dtypes[0]),
        "c": np.zeros(1024, dtypes[1]),
        "given": np.array(list(given.values()), np.int32),
    }
    code = CODE.replace("Input", types[0]).replace("Sum", types[1])
    return ex.trace(ex.Kernel(code, arguments=arguments, grid=1, block=32), device="H100").findings


@pytest.mark.parametrize(
    ("changes", "kind", "line", "words"),
    [
        ({"ldm": 20}, "misaligned", 7, "leading dimension of 20 in thread 0. It must be a multiple of 8"),
        ({"start": 8}, "misaligned", 7, "starts 16 bytes past a multiple of 32"),
        ({"c_ldm": 18}, "misaligned", 9, "a multiple of 4 elements"),
        ({"c_start": 4}, "misaligned", 9, "starts 16 bytes past a multiple of 32"),
        ({"by_lane": 16}, "divergent barrier", 7, "in thread 1 than in the first lane"),
    ],
)
def test_a_breach_is_found_though_each_access_is_aligned(changes, kind, line, words):
    (found,) = findings(**changes)
    assert (found.kind, found.line) == (kind, line)
    assert words in found.message


def test_what_either_manual_allows_is_no_finding():
    assert not findings(start=16, ldm=24, c_start=8, c_ldm=20)
    assert not findings(("signed char", "int"), (np.int8, np.int32), start=16, ldm=32)
