import numpy as np
import pytest

from explorer.core.conv import LAYOUT_NAMES
from explorer.tensors.layouts import LAYOUTS, find_layout


@pytest.mark.reference
def test_every_stride_and_offset_is_upstreams(reference):
    for row in reference("layout_offsets.csv"):
        layout = find_layout(row["format"])
        shape, index = (tuple(int(row[axis]) for axis in axes) for axes in ("NCHW", "nchw"))
        strides = tuple(int(row[f"{axis}_stride"]) for axis in ("batch", "channel", "height", "width"))
        assert layout.strides(shape) == strides, row
        assert layout.offset(shape, *index) == int(row["offset"]) + index[1] % layout.pack, row


@pytest.mark.parametrize("name", LAYOUT_NAMES)
@pytest.mark.parametrize("channels", [1, 3, 16, 18])
def test_each_element_is_stored_at_its_offset_and_the_rest_is_zero(name, channels):
    layout, shape = LAYOUTS[name], (3, channels, 2, 5)
    array = np.asfortranarray(np.arange(1, np.prod(shape) + 1).reshape(shape))
    expected = np.zeros(layout.elements(shape), array.dtype)
    expected[layout.offset(shape, *np.indices(shape))] = array
    flat = layout.store(array)
    assert np.array_equal(flat, expected)
    assert flat.size == array.size // channels * layout.padded_channels(channels)
    assert np.array_equal(layout.load(flat, shape), array)


def test_the_plain_layouts_are_numpys():
    array = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
    assert np.array_equal(LAYOUTS["NCHW"].store(array), array.ravel())
    assert np.array_equal(find_layout("nhwc").store(array), array.transpose(0, 2, 3, 1).ravel())
