"""What Triton's launcher adds to a call, in our worker."""

import numpy as np
import pytest

import explorer as ex
from explorer.runtime.driver import attached_gpu

pytestmark = pytest.mark.gpu
CASES = {
    "maps from the host": lambda kernels: kernels.matmul("host"),
    "maps made in the kernel": lambda kernels: kernels.matmul("device"),
    "warp specialisation": lambda kernels: kernels.matmul("device", SPLIT=True).changed(
        knobs={"BM": [128], "BN": [64], "BK": [32]}
    ),
    "attention": lambda kernels: kernels.attention(),
    "reductions": lambda kernels: kernels.reductions(),
    "a cluster": lambda kernels: kernels.two_blocks(),
    "a cooperative grid": lambda kernels: kernels.grid_barrier(64),
    "an early start": lambda kernels: kernels.grid_barrier(8, launch_pdl=True),
}


@pytest.fixture
def kernels():
    pytest.importorskip("triton")
    if attached_gpu().capability != 90:
        pytest.skip("It needs a Hopper GPU.")
    return pytest.importorskip("tests.algorithms.triton_kernels.descriptor_kernels")


@pytest.mark.parametrize("name", CASES)
def test_it_is_checked_and_timed(name, kernels):
    timing = ex.measure(CASES[name](kernels)).timing
    assert timing.checked and timing.source == "measured"


def test_a_descriptor_of_a_pytorch_tensor_is_checked_and_timed(kernels):
    kernel = kernels.matmul("host", as_base=pytest.importorskip("torch").from_numpy)
    assert ex.measure(kernel, kernel.config(BM=128)).timing.checked


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_tracer_pads_with_the_gpus_own_nan(dtype, kernels):
    kernel = kernels.tile_of(kernels.normal(5, 8, dtype=dtype), shape=[5, 7], padding="nan")
    assert ex.run(kernel)["y"].tobytes() == ex.trace(kernel).outputs["y"].tobytes()
