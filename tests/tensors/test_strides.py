import numpy as np
import pytest

from explorer.tensors.strides import NAMED_STRIDES, Strided, StridedStorage, dense, merge_axes, named_view


@pytest.mark.parametrize(
    ("shape", "strides", "is_contiguous", "count", "span", "origin"),
    [
        ((4, 8), (8, 1), True, 32, 32, 0),
        ((4, 8), (1, 4), False, 32, 32, 0),
        ((4, 8), (11, 1), False, 32, 41, 0),
        ((4, 8), (0, 1), False, 32, 8, 0),
        ((1, 8), (99, 1), True, 8, 8, 0),
        ((4, 8), (-8, 1), False, 32, 32, 24),
        ((0, 8), (8, 1), False, 0, 0, 0),
    ],
)
def test_the_terms_of_a_layout(shape, strides, is_contiguous, count, span, origin):
    view = Strided(shape, strides)
    assert (view.is_contiguous, view.count, view.span, view.origin) == (is_contiguous, count, span, origin)


@pytest.mark.parametrize("name", NAMED_STRIDES)
def test_storage_puts_each_element_where_its_offset_says(name):
    view = named_view(name, (2, 3, 4))
    storage = StridedStorage(view.strides)
    array = storage.load(np.arange(view.span), view.shape)
    assert array.ravel().tolist() == [view.origin + view.offset(index) for index in range(24)]
    np.testing.assert_array_equal(storage.load(storage.store(array), view.shape), array)


def test_axes_merge_only_where_every_view_allows():
    shape = (2, 3, 1, 4, 5)
    views = [dense(shape), dense((4, 5)).broadcast_to(shape)]
    assert merge_axes(views) == [Strided((6, 20), (20, 1)), Strided((6, 20), (0, 1))]
    assert merge_axes(views[:1]) == [dense((120,))]
