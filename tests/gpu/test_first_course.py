"""What passes on the tracer is right on a GPU too."""

import pytest

import explorer as ex
from explorer.course.first import exercises

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("exercise", exercises().values(), ids=lambda exercise: exercise.name)
def test_the_worked_solution_is_right_at_every_size(exercise):
    for size in exercise.sizes:
        assert ex.measure(exercise.kernel(exercise.solution, *size)).timing.checked
