import pytest

from explorer import Dp4a, Imma, Wgmma
from explorer.hardware.catalog import find_device
from explorer.runtime.driver import attached_gpu
from tests.algorithms.conv.cases import awkward_problems, random_cases
from tests.support import assert_all_correct_on_gpu

pytestmark = pytest.mark.gpu


@pytest.fixture(params=[Dp4a, Imma, Wgmma], ids=lambda algorithm: algorithm.__name__)
def algorithm(request):
    if reason := request.param.refusal(awkward_problems()[0], attached_gpu()):
        pytest.skip(reason)
    return request.param


def test_200_random_shapes_and_configs_are_exact(algorithm):
    assert_all_correct_on_gpu(random_cases(algorithm, attached_gpu(), 200, scale=4))


def test_automatic_configs_on_awkward_shapes(algorithm):
    assert_all_correct_on_gpu([(problem, algorithm()) for problem in awkward_problems()])


@pytest.mark.parametrize("algorithm", [Dp4a, Imma])
def test_the_sm_75_code_path(algorithm):
    t4 = find_device("T4")
    assert_all_correct_on_gpu(random_cases(algorithm, t4, 20, scale=4), t4)


def test_a_sample_for_the_sanitizer(algorithm):
    assert_all_correct_on_gpu(random_cases(algorithm, attached_gpu(), 10, seed=1, scale=2))
