"""PTX from NVRTC and from Numba, assembled here, then checked and timed in the worker."""

from functools import partial

import numpy as np
import pytest

import explorer as ex
from tests.algorithms.ptx_kernels.examples import X, mix, numba_kernel, scale

pytestmark = pytest.mark.gpu
NUMBAS = [partial(numba_kernel, name) for name in ("transpose", "histogram", "wave")]


@pytest.mark.parametrize("make", [scale, mix, *NUMBAS])
def test_ptx_is_checked_and_timed(make):
    report = ex.measure(make())
    assert report.timing.checked and report.timing.source == "measured"
    assert report.resources.compiler.startswith("nvJitLink")


def test_it_runs_on_other_arrays():
    np.testing.assert_array_equal(ex.run(scale(), x=X + 1)["y"], 3 * (X + 1))
