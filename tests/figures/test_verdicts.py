"""A verdict's HTML: what is folded, what stays text, and what the map of an output shows."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from explorer.course.verdict import WrongOutput
from explorer.figures import theme
from explorer.figures.output_map import output_map
from explorer.figures.verdict_pictures import IDLE
from tests.course.support import RIGHT, TWICE, twice


def test_each_hint_is_folded_in_the_last_and_text_stays_text():
    page = ElementTree.fromstring(
        TWICE.check(twice("y[i] = 2 * x[i]; // <b>"))._repr_html_().replace("<br>", "")
    )
    hints, solution = page.findall("details")
    assert "Compare <i> with n." in hints.find("details/p").text
    assert solution.find("pre").text == TWICE.solution
    assert not any("open" in each.attrib for each in page.iter("details"))
    assert "// <b>" in "".join(page.find(".//*[@data-marked='3']").itertext())


def test_only_a_pass_has_a_time_and_it_is_labelled():
    passed = TWICE.check(twice(RIGHT))
    assert passed.timing.source == "predicted" and TWICE.check(twice("")).timing is None
    assert re.search(r"At n = 65,536 it would take about .* on H100 \(predicted\)", passed._repr_html_())


def cells_by_colour(shape):
    """The first element is wrong, and the last never written."""
    index = np.arange(np.prod(shape)).reshape(shape)
    is_last = (index == index.size - 1) & (index > 0)
    html = output_map(WrongOutput("y", index, index, (index == 0) | is_last, is_last, index // 7))
    paths = dict(re.findall(r'<path fill="(#\w+)" d="([^"]*)"', html))
    return [sum(map(int, re.findall(r"h(\d+)", paths[each]))) for each in (theme.GLOBAL, theme.LIMIT, IDLE)]


@pytest.mark.parametrize("shape", [(2,), (1000,), (1, 70), (70, 1), (20, 70), (3, 4, 5)], ids=str)
def test_the_map_has_a_cell_for_each_element(shape):
    assert cells_by_colour(shape) == [np.prod(shape) - 2, 1, 1]


def test_a_large_map_is_pooled_and_loses_no_fault():
    right, *others = cells_by_colour((1000, 999))
    assert right < 160 * 160 and others == [1, 1]
