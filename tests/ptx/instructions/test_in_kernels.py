"""Instructions as NVRTC strings them together, and those that no table of results can cover."""

import numpy as np
import pytest
from scipy import special

import explorer as ex
from explorer.ptx.launch import Image, Launch, Place, trace_whole
from explorer.ptx.program import load
from explorer.ptx.regions import Buffer
from tests.ptx.instructions.forms import HEADER, forms

FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sin", "tan", "tanh", "cbrt")},
    **{"atan": np.arctan, "erf": special.erf, "sinh": np.sinh, "normcdf": special.ndtr},
    "round": lambda x: np.floor(x + 0.5),
}


def traced(code, grid=1, block=32, device="H100", **arguments):
    kernel = ex.Kernel(code, arguments=arguments, grid=grid, block=block)
    trace = ex.trace(kernel, kernel.config(), device)
    assert (trace.stopped, trace.findings) == (None, ())
    return trace


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_the_math_library_is_as_accurate_as_on_a_gpu(name, dtype):
    x = np.append(np.geomspace(1e-3, 60, 30), [1e6, 3e30]).astype(dtype)  # the last need a long reduction
    calls = [*(f"{each}(v)" for each in FUNCTIONS), f"pow(v, {name}(0.3))", f"fmod(v, {name}(0.7))"]
    body = "".join(f"y[{32 * row} + threadIdx.x] = {call};" for row, call in enumerate(calls))
    code = f"__global__ void apply(const {name}* x, {name}* y) {{ auto v = x[threadIdx.x]; {body} }}"
    y = traced(code, x=x, y=np.zeros((len(calls), 32), dtype)).outputs["y"]
    wide = x.astype(np.float64)
    with np.errstate(over="ignore"):
        expected = [
            *(each(wide) for each in FUNCTIONS.values()),
            wide ** float(dtype(0.3)),
            wide % float(dtype(0.7)),
        ]
    np.testing.assert_allclose(y, expected, rtol=16 * np.finfo(dtype).eps)


def test_a_cluster_knows_its_blocks_and_its_barrier_orders_them():
    code = """#include <cooperative_groups.h>
    __global__ void __cluster_dims__(2, 2, 1) swap(int* ranks, int* seen) {
      auto cluster = cooperative_groups::this_cluster();
      const int block = blockIdx.y * gridDim.x + blockIdx.x;
      if (threadIdx.x == 0) ranks[block] = 10 * cluster.num_blocks() + cluster.block_rank();
      cluster.sync();
      if (threadIdx.x == 40) seen[block] = ranks[block ^ 1];
    }"""
    trace = traced(code, (4, 2), 64, ranks=np.zeros(8, np.int32), seen=np.zeros(8, np.int32))
    assert trace.outputs["seen"].tolist() == [41, 40, 41, 40, 43, 42, 43, 42]


def test_a_loop_that_waits_for_the_clock_ends():
    code = """__global__ void wait(int* y) {
      const long long start = clock64();
      while (clock64() - start < 20000) {}
      y[threadIdx.x] = clock64() - start >= 20000;
    }"""
    assert traced(code, y=np.zeros(32, np.int32)).outputs["y"].all()


@pytest.mark.parametrize(("pitch", "wavefronts"), [(16, 8), (24, 4), (64, 32)])
def test_wmma_moves_a_transposed_operand_as_whole_words(pitch, wavefronts):
    code = f"""#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void product(const half* a, const half* b, float* c) {{
      __shared__ __align__(32) half tile[16 * {pitch}];
      for (int i = threadIdx.x; i < 256; i += 32) tile[i / 16 * {pitch} + i % 16] = b[i];
      __syncwarp();
      fragment<matrix_a, 16, 16, 16, half, col_major> x;
      fragment<matrix_b, 16, 16, 16, half, row_major> y;
      fragment<accumulator, 16, 16, 16, float> sums;
      load_matrix_sync(x, a, 16), load_matrix_sync(y, tile, {pitch}), fill_fragment(sums, 1);
      mma_sync(sums, x, y, sums);
      store_matrix_sync(c, sums, 16, mem_col_major);
    }}"""
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 16, 16)).astype(np.float16)
    trace = traced(code, device="T4", a=a, b=b, c=np.zeros((16, 16), np.float32))
    assert np.array_equal(trace.outputs["c"].T, a.T @ b + 1)
    assert trace.totals.shared_load_wavefronts == wavefronts
    assert trace.totals.global_load_sectors == 16 + 4 * 8  # b's rows; then eight of a's in each of four loads


def test_a_texel_is_widened_and_one_beyond_the_image_is_a_finding():
    code = (
        "ld.param.u64 w0, [inputs]; and.b32 t0, id, 3; shr.u32 t1, id, 2; $ {o0, o1, o2, o3}, [w0, {t0, t1}]"
    )
    (form,) = forms("tex.2d.v4.f32.s32", "f32 f32 f32 f32 =", code)
    texels = np.arange(2 * 5 * 4, dtype=np.float16).reshape(2, 5, 4)
    launch = Launch(
        program=load(HEADER + form.kernel("form"), "form"),
        grid=(1, 1, 1),
        block=(9, 1, 1),
        arguments=[Image(Place("image"), "float16", 4, 2, 40), Place("outputs")],
        buffers=[
            Buffer("image", texels.reshape(-1).view(np.uint8)),
            Buffer("outputs", np.zeros(8192, np.uint8)),
        ],
    )
    result = trace_whole(launch, 1e6)
    fetched = result.buffers["outputs"].data.view(np.float32).reshape(4, -1)[:, :8].T
    assert np.array_equal(fetched, texels[:, :4].reshape(8, 4))
    (finding,) = result.findings
    assert finding.kind == "out of bounds" and "texel (0, 2) in thread 8" in finding.message


def test_a_warps_float_minimum_passes_over_nan_unless_it_is_told_not_to():
    """Blackwell's, by the PTX manual."""
    x = np.float32([np.nan, *range(-3, 28)])
    kernel = ex.Kernel(
        """__global__ void least(const float* x, float* y) {
          asm("redux.sync.min.f32 %0, %1, -1;" : "=f"(y[threadIdx.x]) : "f"(x[threadIdx.x]));
          asm("redux.sync.min.abs.f32 %0, %1, -1;" : "=f"(y[32 + threadIdx.x]) : "f"(x[threadIdx.x]));
          asm("redux.sync.min.NaN.f32 %0, %1, -1;" : "=f"(y[64 + threadIdx.x]) : "f"(x[threadIdx.x]));
        }  // naming wgmma.fence selects the architecture-specific target, which these need""",
        arguments={"x": x, "y": np.ones((3, 32), np.float32)},
        grid=1,
        block=32,
    )
    outputs = ex.trace(kernel, device="B200").outputs
    np.testing.assert_array_equal(outputs["y"], np.repeat([[-3], [0], [np.nan]], 32, axis=1))
