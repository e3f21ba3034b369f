import json

import numpy as np
import pytest

from explorer import Elementwise, ExplorerError

SQUARE = (6, 8)


def test_every_spelling_of_an_operand_gives_the_same_problem():
    array = np.empty((8, 6), np.float16).T
    spellings = [
        array,
        (SQUARE, "Transposed"),
        ([6, 8], [1, np.int64(6)]),
        {"shape": SQUARE, "strides": (1, 6)},
    ]
    problems = {Elementwise("RELU", [operand], np.float16) for operand in spellings}
    assert problems == {Elementwise(op="relu", operands=[array])}


def test_an_array_gives_its_strides_in_elements_and_a_scalar_is_one_element():
    problem = Elementwise("add", [np.empty((10, 9), np.int32)[::-2, 1::3], np.ones((), np.int32)])
    assert problem.operands == (((5, 3), (-18, 3)), ((1,), "contiguous"))
    assert problem.dtype == "int32"


def test_it_survives_repr_and_json():
    problem = Elementwise("fuse_mul_add3", [(SQUARE, "padded_rows"), (SQUARE, (-1, 7)), 8], "int32")
    assert eval(repr(problem)) == problem == Elementwise(**json.loads(json.dumps(problem.as_dict())))


def test_a_broadcast_operand_is_read_once():
    assert Elementwise("add", [SQUARE, (SQUARE, "broadcast")]).minimum_bytes == 4 * (48 + 8 + 48)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("tanh", [SQUARE]), "op='tanh'.*one of add"),
        (("exp", [SQUARE], "int32"), "dtype='int32'.*float32 or float16 for exp"),
        (("and", [SQUARE, SQUARE], "float32"), "bool for and"),
        (("relu", [np.empty(3)]), "dtype='float64'"),
        (("add", [SQUARE, SQUARE], "int8"), "dtype='int8'"),
        (("add", [np.empty(3, "f4"), np.empty(3, "i4")]), "mix float32 and int32"),
        (("add", [SQUARE]), "a list of 2 for add"),
        (("add", [SQUARE, (6,)]), r"x \(6, 8\) and y \(6,\) do not broadcast"),
        (("clip", [SQUARE, (1,), (8,)]), r"z.shape=\(8,\).*single value"),
        (("relu", [(0, 8)]), "x.shape=0"),
        (("relu", [(2,) * 8]), "at most 7"),
        (("relu", [(SQUARE, "diagonal")]), "x.layout='diagonal'"),
        (("relu", [(SQUARE, (1,))]), "x.strides"),
        (("relu", [{"size": SQUARE}]), "a dict with 'shape'"),
    ],
)
def test_refusals_name_the_cause(arguments, message):
    with pytest.raises(ExplorerError, match=message):
        Elementwise(*arguments)


def test_every_choice_of_every_knob_gives_a_problem_that_reports_it():
    problem = Elementwise("add", [((2, *SQUARE), (1, 2, 12)), (1, 8)])
    assert [knob.name for knob in problem.knobs()] == [
        "op",
        "axis_0",
        "rows",
        "columns",
        "dtype",
        "x_layout",
        "y_layout",
    ]
    for knob in problem.knobs():
        for value in knob.choices:
            assert problem.changed(**{knob.name: value}).value_of(knob.name) == value


def test_resizing_leaves_a_broadcast_axis_alone():
    resized = Elementwise("add", [(SQUARE, "transposed"), (1, 8)]).changed(rows=32, columns=16)
    assert resized == Elementwise("add", [((32, 16), "transposed"), (1, 16)])
    with pytest.raises(ExplorerError, match="has no 'depth'"):
        resized.changed(depth=3)
