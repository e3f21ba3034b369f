"""PTX from NVRTC and from Numba, assembled here, then checked and timed in the worker."""

import numpy as np
import pytest

import explorer as ex
from tests.algorithms.ptx_kernels.examples import X, mix, numba_kernel, scale

pytestmark = pytest.mark.gpu
NAMES = ["transpose", "histogram", "wave"]


def assert_measured(kernel):
    report = ex.measure(kernel)
    assert report.timing.source == "measured"
    assert report.timing.checked
    assert report.resources.compiler.startswith("nvJitLink")
    return report


@pytest.mark.parametrize("make", [scale, mix])
def test_ptx_is_checked_and_timed(make):
    assert_measured(make())


def test_it_runs_on_other_arrays():
    np.testing.assert_array_equal(ex.run(scale(), x=X + 1)["y"], 3 * (X + 1))


@pytest.mark.parametrize("name", NAMES)
def test_what_numba_compiles_now_is_checked_and_timed(name):
    pytest.importorskip("numba_cuda")
    from tests.algorithms.ptx_kernels.numba_made import kernels

    assert_measured(numba_kernel(name, kernels.ptx_of(getattr(kernels, name))))


def test_a_jitted_kernel_has_the_resources_of_numbas_own_launch():
    pytest.importorskip("numba_cuda")
    from tests.algorithms.ptx_kernels.numba_made import kernels

    signature = kernels.SIGNATURES[kernels.transpose]
    jitted = kernels.cuda.jit(signature)(kernels.transpose)
    resources = assert_measured(numba_kernel("transpose", jitted.inspect_asm())).resources
    assert resources.registers == jitted.get_regs_per_thread(signature)
    assert resources.shared_bytes == jitted.get_shared_mem_per_block(signature)
