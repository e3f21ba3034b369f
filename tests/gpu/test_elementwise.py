import pytest

from explorer import Elementwise, StagedElementwise
from explorer.algorithms.elementwise.config import STRATEGIES
from explorer.runtime.driver import attached_gpu
from tests.algorithms.elementwise.cases import VARIED, random_cases
from tests.algorithms.slack import assert_correct_within_slots_on_gpu

pytestmark = pytest.mark.gpu


def test_a_hundred_random_cases_are_right_and_leave_the_slack_alone():
    assert_correct_within_slots_on_gpu(random_cases(attached_gpu(), 100))


def test_each_strategy_on_a_grid_of_many_waves():
    problem = Elementwise("add", [(2052, 3076), ((2052, 3076), "transposed")])
    assert_correct_within_slots_on_gpu([(problem, StagedElementwise(strategy=name)) for name in STRATEGIES])


def test_varied_cases_for_the_sanitizer():
    assert_correct_within_slots_on_gpu(VARIED)
