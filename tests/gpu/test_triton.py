"""Triton's kernels in our worker, and against Triton's own launch."""

import runpy

import numpy as np
import pytest

import explorer as ex
from explorer.algorithms.triton_examples import TRITON_EXAMPLES
from explorer.errors import WrongResultError
from explorer.locations import KERNELS

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def triton():
    return pytest.importorskip("triton")


@pytest.mark.parametrize("name", ["vector_add", "softmax", "layer_norm", "matmul", "causal_attention"])
def test_an_awkward_size_is_checked_and_timed(name):
    timing = ex.measure(TRITON_EXAMPLES[name](False)).timing
    assert timing.checked and timing.source == "measured"


def test_a_wrong_output_gets_no_time_and_run_gives_the_outputs():
    kernel = TRITON_EXAMPLES["vector_add"](False)
    with pytest.raises(WrongResultError):
        ex.measure(kernel.changed(reference=lambda x, y: x - y))
    outputs = ex.run(kernel)
    np.testing.assert_array_equal(outputs["total"], outputs["x"] + outputs["y"])


@pytest.mark.parametrize("start", [0, 1])
def test_pytorchs_tensors_are_specialised_as_in_tritons_own_launch(start):
    """A transposed operand, and a view that starts off 16 bytes."""
    torch = pytest.importorskip("torch")
    matmul = runpy.run_path(str(KERNELS / "triton" / "matmul.py"))["matmul"]
    a = torch.randn(256, 256 + 16, dtype=torch.bfloat16, device="cuda")[:, start : start + 256]
    b, c = torch.randn_like(a).contiguous().T, torch.empty(256, 256, dtype=a.dtype, device="cuda")
    values = (a, b, c, 256, 256, 256, *a.stride(), *b.stride())
    tiles = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "GROUP_M": 2}
    arguments = dict(zip(matmul.arg_names, values, strict=False)) | tiles
    report = ex.measure(ex.Kernel(matmul, arguments=arguments, grid=16, reference=lambda a, b: a @ b))
    own = matmul[(16,)](*values, **tiles)
    assert report.timing.checked and report.trace.findings == ()
    assert (report.resources.registers, report.resources.shared_bytes) == (own.n_regs, own.metadata.shared)
