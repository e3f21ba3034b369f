"""A teacher's mistakes are raised, and are never a student's failure."""

import numpy as np
import pytest

import explorer as ex
from explorer.course.recorded_times import recorded_time, recorded_times
from explorer.errors import ExplorerError
from tests.course.support import RIGHT, TWICE, twice, twice_launch


def exercise(**changes):
    return ex.KernelExercise(**{"name": "twice", "launch": twice_launch, "sizes": [150]} | changes)


def launch_with(**changes):
    return {"launch": lambda n: twice_launch(n) | changes}


@pytest.mark.parametrize(
    "changes",
    [
        *({"name": "two words"}, {"launch": {}}, {"sizes": []}, {"sizes": 100}, {"sizes": "100"}),
        *(
            {"hints": "One string."},
            {"hints": [1]},
            {"mistakes": ["Squared."]},
            {"mistakes": {"Squared.": 2}},
        ),
        *({"at_most": {"microseconds": 3}}, {"at_most": ["sectors"]}, {"steps": 0}),
    ],
    ids=str,
)
def test_a_bad_argument_is_refused_by_name(changes):
    with pytest.raises(ExplorerError, match=next(iter(changes))):
        exercise(**changes)


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("launch raised ZeroDivisionError", {"launch": lambda n: 1 / 0}),
        ("must return a dict", {"launch": lambda n: None}),
        ("no reference", launch_with(reference=None)),
        ("'blocks', which is none of", launch_with(blocks=3)),
        ("has shape", launch_with(reference=lambda x: x[1:])),
        ("asks for 'z'", launch_with(reference=lambda z: z)),
        ("CUDA allows at most", launch_with(block=2048)),
        ("the mistake 'Short.' fails", {"mistakes": {"Short.": lambda x: np.zeros(3)}}),
        ("its own solution does not pass. The output is wrong", {"solution": twice("")}),
    ],
)
def test_a_broken_exercise_raises(words, changes):
    with pytest.raises(ExplorerError, match=f"itself at fault, at n = 150: .*{words}"):
        exercise(**changes).check(twice("if (i < n) y[i] = x[i] * x[i];"))


def test_a_goal_that_the_solution_misses_raises():
    with pytest.raises(ExplorerError, match=r"its own solution does not pass\. The goal is at most 1 "):
        exercise(at_most={"sectors": 1}, solution=TWICE.solution).check(twice(RIGHT + "// mine"))


def test_recorded_times_are_chosen_by_their_knobs():
    times = recorded_times("strided_copy", TWICE.device)
    assert all(recorded_time("strided_copy", TWICE.device, **knobs) == time for knobs, time in times)
    with pytest.raises(ExplorerError, match="was not recorded with"):
        recorded_time("strided_copy", TWICE.device, STRIDE=-1)
