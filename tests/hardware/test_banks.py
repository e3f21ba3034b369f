import itertools

import numpy as np
import pytest

from explorer.errors import ExplorerError
from explorer.hardware.banks import bank_conflicts, phases, sectors, wavefronts

LANES = np.arange(32)


@pytest.mark.parametrize(
    ("addresses", "access_bytes", "ways", "passes"),
    [
        pytest.param(16 * LANES, 16, 1, 4, id="consecutive float4"),
        pytest.param(8 * LANES, 8, 1, 2, id="consecutive float2"),
        pytest.param(4 * 16 * LANES, 4, 16, 16, id="column of 16 words"),
        pytest.param(4 * 32 * LANES, 4, 32, 32, id="column of 32 words"),
        pytest.param(4 * 33 * LANES, 4, 1, 1, id="column of 33 words"),
        pytest.param([128] * 32, 4, 1, 1, id="broadcast"),
        pytest.param(LANES, 1, 1, 1, id="bytes of one word"),
        pytest.param(128 * LANES, 16, 8, 32, id="column of float4"),
        pytest.param([0, 128, *[None] * 30], 16, 2, 2, id="idle lanes"),
        pytest.param([None] * 32, 4, 1, 0, id="idle warp"),
    ],
)
def test_conflicts(addresses, access_bytes, ways, passes):
    assert (bank_conflicts(addresses, access_bytes), wavefronts(addresses, access_bytes)) == (ways, passes)


def test_a_phase_lists_its_lanes_and_each_banks_words():
    (phase,) = phases([*[None] * 16, 8, 136, *[None] * 14], 8)
    assert (phase.lanes, phase.words) == ((16, 17), {2: (2, 34), 3: (3, 35)})


@pytest.mark.parametrize(
    ("addresses", "access_bytes", "count"),
    [(4 * LANES, 4, 4), (4 * LANES + 4, 4, 5), (128 * LANES, 4, 32), (16 * LANES, 16, 16), ([0] * 32, 4, 1)],
)
def test_sectors(addresses, access_bytes, count):
    assert sectors(addresses, access_bytes) == count


@pytest.mark.parametrize(
    ("addresses", "access_bytes", "words"),
    [
        (range(31), 1, "32 byte addresses"),
        (itertools.count(), 1, "32 byte addresses"),
        (7, 4, "32 byte addresses"),
        (LANES, 3, "access_bytes=3"),
        (4 * LANES, 16, r"addresses\[1\]=4"),
        ([-4] * 32, 4, r"addresses\[0\]=-4"),
        ([0.5] * 32, 4, r"addresses\[0\]=0.5"),
    ],
)
def test_bad_input(addresses, access_bytes, words):
    with pytest.raises(ExplorerError, match=words):
        bank_conflicts(addresses, access_bytes)


def test_lanes_that_read_in_pairs_share_a_pass():
    assert wavefronts([16 * (lane // 2) for lane in range(32)], 16) == 2
    assert wavefronts([16 * (lane % 8) for lane in range(32)], 16) == 4
