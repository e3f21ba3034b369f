"""PTX from three writers, each as a Kernel: by hand, NVRTC and Numba."""

from functools import cache
from pathlib import Path

import numpy as np

import explorer as ex
from explorer.core.kernel_source import KernelSource
from explorer.runtime.ptx_source import ptx_with_lines

NUMBA_MADE = Path(__file__).with_name("numba_made")
X = np.random.default_rng(0).random(1000, np.float32)
SCALE = """\
.version 7.0
.target sm_75
.address_size 64

.visible .entry scale (.param .u64 x, .param .u64 y, .param .b32 factor, .param .u32 n)
{
    .reg .pred %p;
    .reg .b32 %r<6>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd0, [x];
    ld.param.u64 %rd1, [y];
    ld.param.b32 %r4, [factor];
    ld.param.u32 %r3, [n];
    mov.u32 %r0, %ctaid.x;
    mov.u32 %r1, %ntid.x;
    mov.u32 %r2, %tid.x;
    mad.lo.s32 %r0, %r0, %r1, %r2;
    setp.ge.s32 %p, %r0, %r3;
    @%p ret;
    cvta.to.global.u64 %rd0, %rd0;
    cvta.to.global.u64 %rd1, %rd1;
    mad.wide.s32 %rd2, %r0, 4, %rd0;
    mad.wide.s32 %rd3, %r0, 4, %rd1;
    ld.global.f32 %r5, [%rd2];
    mul.f32 %r5, %r5, %r4;
    st.global.f32 [%rd3], %r5;
    ret;
}
"""
CUDA = """
struct Span { int first; double weight; };
namespace audio {
__constant__ float gains[4];
__global__ void __launch_bounds__(256) mix(const float* x, const float* z, float* y, Span span, int n) {
    __shared__ float fixed[256];
    extern __shared__ float sized[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    fixed[threadIdx.x] = i < n ? x[i] : 0;
    sized[threadIdx.x] = i < n ? z[i] : 0;
    __syncthreads();
    if (i >= span.first && i < n) y[i] = (fixed[threadIdx.x ^ 1] + sized[threadIdx.x]) * gains[i % 4] * span.weight;
}
}
extern "C" __global__ void fill(int* y, int value) { y[threadIdx.x] = value; }
"""


def scale(source=SCALE, /, **changes):
    given = {
        "arguments": {"x": X, "y": np.zeros_like(X), "factor": 3, "n": len(X)},
        "knobs": {"THREADS": [128, 256]},
        "block": lambda THREADS: THREADS,
        "grid": lambda n, THREADS: n / THREADS,
        "reference": lambda x: 3 * x,
    }
    return ex.Kernel(source, **given | changes)


@cache
def nvrtc_ptx():
    return ptx_with_lines(KernelSource("mix.cu", "audio::mix", text=CUDA, is_users=True), "sm_75")[0]


def mix(source=None, /, **changes):
    span = {"first": np.int32(0), "weight": np.float64(0.5)}
    given = {
        "entry": "mix",
        "arguments": {"x": X, "z": X * X, "y": np.zeros_like(X), "span": span, "n": len(X)},
        "symbols": {"gains": np.float32([1, 2, 3, 4])},
        "block": 128,
        "grid": 8,
        "shared_bytes": 512,
        "reference": lambda x, z, gains: (x[np.arange(1000) ^ 1] + z) * np.tile(gains, 250) / 2,
    }
    return ex.Kernel(source or nvrtc_ptx(), **given | changes)


def numba_kernel(name, source=None, /, **changes):
    samples = X.astype(np.float64) * 4 - 2
    given = {
        "transpose": {
            "arguments": {"x": X.reshape(25, 40), "y": np.zeros((40, 25), np.float32)},
            "block": (16, 16),
            "grid": (3, 2),
            "reference": lambda x: x.T,
        },
        "histogram": {
            "arguments": {"x": samples, "counts": np.zeros(8, np.int32), "bounds": (-1, 1)},
            "reference": lambda x: np.histogram(np.tanh(x), 8, (-1, 1))[0],
        },
        "wave": {
            "arguments": {"n": 250, "turn": 2 + 0.25j, "is_damped": True, "y": np.zeros(250, np.float32)},
            "reference": lambda n: 2 * np.sin(np.arange(n) / 4) * np.exp(-np.arange(n) / n),
        },
    }[name]
    return ex.Kernel(source or NUMBA_MADE / f"{name}.ptx", **{"block": 128, "grid": 2} | given | changes)
