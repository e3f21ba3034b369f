import pytest

from explorer.algorithms.divider import divider_fields


@pytest.mark.parametrize("divisor", [1, 2, 3, 7, 641, 8192, 2**30 + 1, 2**31 - 1])
def test_the_reciprocal_is_exact_up_to_the_largest_int(divisor):
    _, multiplier, shift = (field.value for field in divider_fields(by=divisor).values())
    assert multiplier < 2**32
    last = (2**31 - 1) // divisor * divisor
    for value in (0, divisor - 1, divisor, last - 1, last, 2**31 - 1):
        assert value * multiplier >> shift == value // divisor
