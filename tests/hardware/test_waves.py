import pytest

from explorer.errors import ExplorerError
from explorer.hardware.waves import tile_count, useful_share, waves


def test_one_more_row_adds_a_row_of_tiles():
    assert (tile_count((256, 256), (128, 128)), tile_count((257, 256), (128, 128))) == (4, 6)
    assert useful_share((257, 256), (128, 128)) == 257 / 384


def test_eight_more_columns_add_a_nearly_empty_wave():
    full, spilled = (waves(tile_count((2304, columns), (256, 128)), 108, 1) for columns in (1536, 1544))
    assert (full.count, full.tail, full.used) == (1, 0, 1)
    assert (spilled.count, spilled.tail, round(100 * spilled.used, 1)) == (2, 9, 54.2)


def test_a_kernel_that_does_not_launch_has_no_waves():
    with pytest.raises(ExplorerError, match="blocks_per_sm=0"):
        waves(10, 108, 0)
