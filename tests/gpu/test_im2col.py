import pytest

from explorer import Conv, Im2col
from explorer.algorithms.im2col.presets import CLIFF_LAYER
from tests.algorithms.im2col.cases import VARIED, random_cases
from tests.algorithms.slack import assert_correct_within_slots_on_gpu

pytestmark = pytest.mark.gpu


def test_a_hundred_random_cases_are_right_and_leave_the_slack_alone():
    assert_correct_within_slots_on_gpu(random_cases(100))


def test_both_sides_of_the_cliff_and_thousands_of_workers():
    layer = Conv(batch=32, channels=16, size=28, filters=64, kernel=3, padding=1)
    crowd = Im2col(workers=2048, channel_tile=32, pixel_tile=24, threads=64)
    cliff = [(CLIFF_LAYER, Im2col(workers=workers)) for workers in (8, 9)]
    assert_correct_within_slots_on_gpu([*cliff, (layer, crowd), (layer.changed(dtype="float32"), crowd)])


def test_varied_cases_for_the_sanitizer():
    assert_correct_within_slots_on_gpu(VARIED)
