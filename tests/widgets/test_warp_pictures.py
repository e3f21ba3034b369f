import pytest

from explorer.errors import ExplorerError
from explorer.widgets.lesson import Lesson

lesson = Lesson("H100")


@pytest.mark.parametrize(
    ("index_of", "sectors"),
    [(lambda lane: 31 - lane, 4), (lambda lane: lane + 1, 5), (lambda lane: 100 * lane, 32)],
)
def test_the_sectors_of_a_warps_floats(index_of, sectors):
    assert f"touch {sectors} sectors" in lesson.show_sectors({"x": index_of}).figure_json


@pytest.mark.parametrize(
    ("row_length", "said"),
    [(32, "32-way"), (33, "no conflict"), (34, "2-way"), (35, "no conflict"), (40, "8-way")],
)
def test_the_banks_of_a_tiles_column(row_length, said):
    assert f"column: {said}" in lesson.show_banks({"column": lambda lane: row_length * lane}).figure_json


@pytest.mark.parametrize(
    ("warps", "said"),
    [
        ({"back": lambda lane: lane - 1}, "lane 0's index in 'back'"),
        ({"half": lambda lane: lane / 2}, "index in 'half'"),
        ({"list": [0, 1]}, "lambda lane"),
        ({}, "lambda lane"),
    ],
)
def test_what_is_no_index_is_refused(warps, said):
    with pytest.raises(ExplorerError, match=said):
        lesson.show_sectors(warps)
