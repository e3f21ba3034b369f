"""Right answers pass however they are written, and each wrong one is told what is wrong, and where."""

import pytest

from explorer.algorithms.user.magic import CellSource
from explorer.runtime import switches
from tests.course.support import RIGHT, TABLE, TOTAL, TWICE, table, total, twice

STAGED = "__shared__ float s[64]; s[t] = i < n ? x[i] : 0;"
HALVING = "for (int h = 32; h; h /= 2) { if (t < h) s[t] += s[t + h]; %s }"
LAST_WARP = (
    STAGED + "__syncthreads(); volatile float* v = s;\nif (t < 32) for (int h = 32; h; h /= 2) { %s }\n"
)
ADD = "if (t == 0) atomicAdd(y, s[0]);"
SHUFFLES = "for (int h = 16; h; h /= 2) v += __shfl_down_sync(~0u, v, h);\nif (t % 32 == 0) atomicAdd(y, v);"
RIGHT_ANSWERS = {
    "a helper, a macro and a template": "#define TWO 2.0\n"
    "template <class T> __device__ T times(T v) { return TWO * v; }\n"
    + twice("if (i < n) y[i] = times(x[i]);"),
    "a template with a default": "template <int K = 2>\n" + twice("if (i < n) y[i] = K * x[i];"),
    "printf and main": "#include <stdio.h>\n#include <iostream>\n"
    + twice('if (i == 0) printf("%d %f\\n", n, x[0]);' + RIGHT)
    + "\nint main() { float* p; cudaMalloc(&p, 4); twice<<<1, 64>>>(p, p, 1); std::cout << 1; }",
    "other names and types": twice(
        "if (i < size) out[i] = in[i] + in[i];",
        'extern "C" __global__ void twice(float* __restrict__ in, float out[], size_t size)',
    ),
    "a long": twice(RIGHT, "__global__ void twice(float* y, const float* x, const unsigned long n)"),
    "float4": twice(
        "if (4 * i + 3 < n) { float4 v = ((const float4*)x)[i];"
        "((float4*)y)[i] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w); }"
        "else for (int j = 4 * i; j < n; j++) y[j] = 2 * x[j];"
    ),
    "a return before a barrier": twice(
        "__shared__ float s[64]; if (i >= n) return; s[t] = x[i]; __syncthreads(); y[i] = 2 * s[t];"
    ),
    "dynamic shared memory": total(
        "extern __shared__ float s[]; s[t] = i < n ? x[i] : 0; __syncthreads();"
        + HALVING % "__syncthreads();"
        + ADD
    ),
    "cooperative groups": total(
        "auto warp = cg::tiled_partition<32>(cg::this_thread_block()); float v = i < n ? x[i] : 0;"
        "for (int h = 16; h; h /= 2) v += warp.shfl_down(v, h); cg::this_thread_block().sync();"
        "if (warp.thread_rank() == 0) atomicAdd(y, v);",
        "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n",
    ),
    "volatile with __syncwarp": total(
        LAST_WARP % "float w = v[t] + v[t + h]; __syncwarp(); v[t] = w; __syncwarp();" + ADD
    ),
    "undefined lanes that nobody needs": total(
        STAGED + "__syncthreads(); if (t < 2) { float v = 0; for (int j = t; j < 64; j += 2) v += s[j];"
        "v += __shfl_down_sync(3, v, 1); if (t == 0) atomicAdd(y, v); }"
    ),
}
AT = "y[r * columns + c] = 2 * x[r * columns + c];"
# The words, the source, and the lines to blame.
WRONG_ANSWERS = [
    ("Nothing is written to `y`", twice(""), ()),
    ("first block's work", twice("if (t < n) y[t] = 2 * x[t];"), (3,)),
    ("Only the first block", twice("if (i < 64) y[i] = 2 * x[i];"), (3,)),
    ("at the tail: the last element.", twice("if (i < n - 1) y[i] = 2 * x[i];"), (3,)),
    ("the last four rows and the last six columns", table("if (r < 16 && c < 64)" + AT), (3,)),
    ("transposed", table("if (r < rows && c < columns) y[c * rows + r] = 2 * x[r * columns + c];"), (3,)),
    (
        "Line 4 wrote it",
        twice(RIGHT + "\n__syncthreads(); if (i == 9) y[i] = 0;\nif (i == 20) y[i] = 1;"),
        (4,),
    ),
    ("wrong in one element: y[7] is 0.0 and not", twice("if (i < n) y[i] = (i != 7) * 2 * x[i];"), (3,)),
    ("That is the square", twice("if (i < n) y[i] = x[i] * x[i];"), (3,)),
    ("starts out as NaN", twice("if (i < n) y[i] += 2 * x[i];"), (3,)),
    ("infinity in 150 elements", twice("if (i < n) y[i] = expf(100 * x[i]);"), (3,)),
    ("input is overwritten: line 4 changes `x[0]`", twice(RIGHT + "\nif (i < n) ((float*)x)[i] = 0;"), (4,)),
    ("a bounds check is missing", twice("if (i <= n) y[i] = 2 * x[i];"), (3,)),
    ("uses `v` before it has a value", twice("float v;\nif (i < n) y[i] = v + 2 * x[i];"), (4,)),
    (
        "used before it has a value",
        twice(
            "float a[2]; for (int k = 0; k < n; k++) a[0] += (k == i) * x[k];\nif (i < n) y[i] = 2 * a[0];"
        ),
        (4,),
    ),
    ("missing after line 3 and before line 4", total(STAGED + "\natomicAdd(y, s[63 - t]);"), (4, 3)),
    ("`volatile` makes no thread wait", total(LAST_WARP % "v[t] += v[t + h];" + ADD), (4,)),
    ("different blocks write the same", twice("if (t == 0) y[0] = x[i];"), (3,)),
    (
        "to be 20 long, but it has 70",
        table("if (r < rows && c < columns) y[r * rows + c] = x[r * columns + c];"),
        (3,),
    ),
    (
        "C has no `[row, column]`",
        table("if (r < rows && c < columns) y[r, c] = 2 * x[r * columns + c];"),
        (3,),
    ),
    ("only if `()` follows", total(STAGED + "__syncthreads;\natomicAdd(y, s[63 - t]);"), (4, 3)),
    (
        "Without `__shared__`",
        twice("float s[64]; s[t] = x[0]; __syncthreads(); if (i < n) y[i] = s[63 - t];"),
        (3,),
    ),
    ("starts with `//`", twice(RIGHT + " # twice"), (3,)),
    ("no `**`", twice("y[i] = x[i] ** 2;"), (3,)),
    ("can only be read", twice("x[i] *= 2;"), (3,)),
    ("takes just one", twice("y[i][t] = 0;"), (3,)),
    ("a fixed number", twice("__shared__ float s[n];"), (3,)),
    ("an address first", twice("atomicAdd(y[i], 1);"), (3,)),
    ("starts with `__device__`", "float by_2(float v) { return 2 * v; }" + twice("*y = by_2(*x);"), (3,)),
    ("use `atomicAdd`", total("if (t == 0) for (int j = i; j < min(n, i + 64); j++) *y += x[j];"), (3,)),
    ("inside a branch", total(STAGED + "\nif (t < 32) __syncthreads();\natomicAdd(y, s[t]);"), (4,)),
    (
        "does not start at zero",
        total("__shared__ float s[64];\nif (i < n) s[t] = x[i];\n__syncthreads(); atomicAdd(y, s[t]);"),
        (5,),
    ),
    ("takes no part in that shuffle", total("if (i >= n) return; float v = x[i];\n" + SHUFFLES), (4,)),
    ("endless loop", twice("while (x[0] < 2)\ny[0] += 1;"), (3,)),
    ("endless loop", twice("while (true) {}"), (3,)),
    ("named `twice`, and this source has `table`", table("// twice"), (1,)),
    ("parameters have changed", twice("", "__global__ void twice(const float* x, float* y)"), (1,)),
    ("parameters have changed", twice("", "__global__ void twice(const int* x, float* y, int n)"), (1,)),
    ("cannot be `const`", twice("", "__global__ void twice(float* x, const float* y, int n)"), (1,)),
    ("starts with `__global__`", twice(RIGHT, "void twice(const float* x, float* y, int n)"), (1,)),
    ("never closed", twice(RIGHT)[:-1], (1,)),
    ("take 400,000 bytes", twice("__shared__ float s[100000]; s[t] = 1; __syncthreads(); *y = s[n];"), (1,)),
    ("An assert fails", twice("assert(i < n);"), (3,)),
    ("each needs a default", "template <int K>\n" + twice(RIGHT), (2,)),
    ('Line 1: expected a ")"', twice("", "__global__ void twice(const float* x float* y, int n)"), (1,)),
    ('Line 4: identifier "z" is undefined', CellSource("\n" + twice("y[i] = z;")), (4,)),
    (
        "8× the sectors",
        twice(
            "i = t * gridDim.x * 2 % 256 + blockIdx.x + t / 32 * 4; if (n < 256) i = blockIdx.x * 64 + t;"
            + RIGHT
        ),
        (3,),
    ),
    (
        "2-way bank conflicts",
        twice(
            "__shared__ float s[128];\ns[2 * t] = x[i % n]; __syncthreads(); if (i < n) y[i] = 2 * s[2 * t];"
        ),
        (4,),
    ),
]


def checked(source):
    return (TOTAL if "void total" in source else TABLE if "columns + c" in source else TWICE).check(source)


@pytest.mark.parametrize("name", RIGHT_ANSWERS)
def test_a_right_answer_passes(name):
    verdict = checked(RIGHT_ANSWERS[name])
    assert verdict.passed, verdict


@pytest.mark.parametrize(("words", "source", "lines"), WRONG_ANSWERS, ids=[each[0] for each in WRONG_ANSWERS])
def test_a_wrong_answer_is_named_and_its_lines_are_marked(words, source, lines):
    verdict = checked(source)
    assert not verdict and words in repr(verdict), verdict
    assert verdict.lines[: len(lines) or None] == lines
    html = verdict._repr_html_()
    assert all(f'data-marked="{line}"' in html for line in lines)
    if verdict.trace and verdict.outcome != "does not finish":
        assert "te-picture" in html


def test_a_race_that_lockstep_gets_right_fails():
    verdict = checked(total(STAGED + "__syncthreads();" + HALVING % "" + ADD))
    assert verdict.trace.matches_reference and verdict.finding.kind == "race"


def test_a_file_is_shown_by_its_text(tmp_path):
    (path := tmp_path / "answer.cu").write_text(twice("y[i] = 2 * x[i];"))
    assert TWICE.check(path).source == TWICE.check(str(path)).source == path.read_text()
    assert "Cannot read" in TWICE.check(tmp_path / "absent.cu").message


def test_with_no_compiler_nobody_is_blamed(monkeypatch):
    monkeypatch.setenv(switches.NO_NVRTC, "1")
    verdict = TWICE.check(twice(RIGHT))
    assert verdict.outcome == "not checked" and "pip install" in verdict.message
