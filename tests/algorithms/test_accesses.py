"""The addresses that the bank and sector pictures draw are those that the kernels really use."""

from collections import defaultdict

import pytest

from explorer import Conv, Dp4a, Elementwise, Gemm, Im2col, Imma, StagedElementwise
from explorer.core.planning import make_plan
from explorer.hardware.catalog import find_device
from tests.algorithms.gemm.cases import direct, staged
from tests.emulator import trace

CONV = Conv(batch=32, channels=64, size=4, filters=32, kernel=3, padding=1)
GEMM = Gemm(m=64, n=128, k=64)
TURNED = Elementwise("add", [(128, 128), ((128, 128), "transposed")])
CASES = [
    (CONV, Imma(), "H100"),
    (CONV, Imma(shared_order="rows", shared_padding=16), "H100"),
    (CONV.changed(layout="CHWN4", stride=2), Imma(shared_order="swizzled", reorder_filter="never"), "H100"),
    (CONV.changed(layout="NCHW4", size=9, batch=2), Imma(padded_copy=True), "T4"),
    (CONV, Dp4a(), "H100"),
    (CONV.changed(layout="NHWC"), Dp4a(skew=1), "T4"),
    (CONV.changed(layout="NCHW4", size=9, batch=1), Dp4a(skew=0, register_k=32), "H100"),
    (CONV.changed(batch=1, channels=8, size=12, dtype="float32"), Im2col(), "H100"),
    (CONV.changed(batch=1, channels=8, size=12), Im2col(workers=2), "H100"),
    (GEMM, staged(8, 8, 8, 8, 16), "H100"),
    (GEMM, staged(4, 8, 16, 8, 8, variant="reshaped"), "T4"),
    (GEMM, direct("reshaped", 4, 4, 4, 2, 8, "Li Ri Lt"), "H100"),
    (GEMM, direct("native", 4, 4, 4, 1, 1), "H100"),
    (TURNED, StagedElementwise(strategy="direct"), "H100"),
    (TURNED, StagedElementwise(strategy="tiled", shared_padding=0), "H100"),
    (TURNED, StagedElementwise(strategy="tiled"), "H100"),
]


def is_traced(access, touches):
    """Whether one instruction, between the same two barriers, gives every active lane its address."""
    lanes_at = defaultdict(set)
    for touch in touches:
        is_alike = (touch.buffer, touch.is_write) == (access.buffer, access.is_write)
        is_within = touch.access_bytes <= access.access_bytes  # the GPU's compiler may join neighbours
        if is_alike and is_within and touch.offset == access.addresses[touch.lane]:
            lanes_at[touch.site, touch.epoch].add(touch.lane)
    return {lane for lane, address in enumerate(access.addresses) if address is not None} in lanes_at.values()


@pytest.mark.parametrize(("problem", "config", "device"), CASES, ids=lambda value: type(value).__name__)
def test_every_drawn_access_is_traced_in_the_emulator(problem, config, device):
    device = find_device(device)
    config, plan = make_plan(problem, config, device)
    touches, accesses = trace(plan, config.workload(problem).inputs()), config.accesses(problem, device)
    assert len(accesses) >= 2
    assert [access.name for access in accesses if not is_traced(access, touches)] == []
    backwards = [type(each)(**vars(each) | {"addresses": each.addresses[::-1]}) for each in accesses]
    assert not all(is_traced(access, touches) for access in backwards)
