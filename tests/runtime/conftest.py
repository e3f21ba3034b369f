import pytest

from explorer.runtime import switches
from explorer.runtime.worker import Worker


@pytest.fixture(scope="module")
def stand_in():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(switches.STAND_IN, "tests.runtime.stand_in")
        patch.delenv(switches.NO_GPU, raising=False)
        yield


@pytest.fixture(scope="module")
def client(stand_in):
    made = Worker()
    yield made
    made.stop()
