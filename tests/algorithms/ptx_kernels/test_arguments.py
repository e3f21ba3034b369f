"""Arguments against a PTX kernel's parameters, Numba's among them."""

import numpy as np
import pytest

import explorer as ex
from explorer.core.arguments import Scalar
from tests.algorithms.ptx_kernels.examples import NUMBA_MADE, SCALE, X, mix, numba_kernel, scale


def with_arguments(kernel, **values):
    return kernel.changed(arguments={**kernel._given["arguments"], **values})


@pytest.mark.parametrize(
    ("values", "passed"),
    [
        ({"factor": 3, "n": 8.0}, (Scalar(3.0, "float32"), Scalar(8, "int32"))),
        ({"factor": np.float64(0.5), "n": -1}, (Scalar(0.5, "float32"), Scalar(-1, "int32"))),
        ({"factor": np.array(2), "n": 2**32 - 1}, (Scalar(2.0, "float32"), Scalar(2**32 - 1, "uint32"))),
    ],
)
def test_a_number_takes_the_type_that_the_kernel_uses_it_as(values, passed):
    assert with_arguments(scale(), **values)._binding.arguments[2:] == passed


def test_the_ptxs_own_names_may_come_in_any_order():
    kernel = scale(arguments={"n": 1000, "factor": 3, "y": ex.Array(1000), "x": X})
    assert ex.trace(kernel).matches_reference


def test_a_narrow_float_must_say_which_it_is():
    text = SCALE.replace(".param .u32 n", ".param .u32 n, .param .b16 h")
    given = scale()._given["arguments"]
    assert scale(text, arguments=given | {"h": np.float16(2)})._binding.arguments[-1] == Scalar(2, "float16")
    with pytest.raises(ex.ExplorerError, match=r"np\.float16"):
        scale(text, arguments=given | {"h": 2.5})


@pytest.mark.parametrize(
    ("make", "values", "said"),
    [
        (scale, {"extra": 1}, r"takes 4 arguments \(.u64, .u64, .b32, .u32\), but arguments has 5"),
        (scale, {"x": 7}, "must be a NumPy array"),
        (scale, {"n": X}, "is an array, but the kernel takes `.u32`"),
        (scale, {"n": 2.5}, "whole number"),
        (scale, {"n": 2**32}, "4,294,967,295"),
        (scale, {"factor": "3"}, "a real number"),
        (mix, {"z": X.astype(np.float64)}, r"holds float64, but the kernel takes `const float\*`"),
        (mix, {"span": {"first": 0, "weight": 0.5}}, "has 8 bytes, and the kernel takes 16"),
        (mix, {"span": 1}, "a dict of a struct's members"),
    ],
)
def test_an_argument_that_does_not_suit_is_refused(make, values, said):
    with pytest.raises(ex.ExplorerError, match=said):
        with_arguments(make(), **values)


@pytest.mark.parametrize(
    ("symbols", "said"),
    [
        ({"gain": X[:4]}, "no single .const or .global variable 'gain'. It has: gains"),
        ({"gains": X[:5]}, "has 20 bytes, and the variable holds 16"),
        ({"gains": [1, 2]}, "a NumPy array"),
    ],
)
def test_a_symbol_that_does_not_suit_is_refused(symbols, said):
    with pytest.raises(ex.ExplorerError, match=said):
        mix(symbols=symbols)


@pytest.mark.parametrize("device", ["A100", "H100"])
@pytest.mark.parametrize(("name", "shared_bytes"), [("transpose", 1024), ("histogram", 0), ("wave", 0)])
def test_a_numba_kernel_is_analysed_and_traced_with_its_functions_arguments(name, shared_bytes, device):
    kernel = numba_kernel(name)
    report = ex.analyze(kernel, device=device)
    assert kernel.name == name
    assert (report.resources.source, report.resources.shared_bytes) == ("compiled", shared_bytes)
    assert report.trace.matches_reference and not report.trace.findings


def test_numbas_results_are_taken_as_they_come():
    text = (NUMBA_MADE / "wave.ptx").read_text()
    for source in ((text, None), {"its signature": text}):
        assert numba_kernel("wave", source).as_dict() == numba_kernel("wave").as_dict()
    with pytest.raises(ex.ExplorerError, match="PTX of 2 signatures"):
        numba_kernel("wave", {"one": text, "other": text})


def test_numbas_parameters_may_be_spelt_out():
    array = {"info": None, "parent": 0, "size": 250, "width": 4, "y": np.zeros(250, np.float32)}
    spelt = {"n": 250, "real": 2, "imag": 0.25, "is_damped": 1, **array, "length": 250, "stride": 4}
    assert ex.trace(numba_kernel("wave", arguments=spelt)).matches_reference


@pytest.mark.parametrize(
    ("name", "values", "said"),
    [
        (
            "transpose",
            {"x": X},
            r"is float32 of shape \(1000,\), but the kernel was compiled for `float32\[:, ::1\]`",
        ),
        ("histogram", {"counts": np.zeros(8, np.int8)}, r"compiled for `int32\[::1\]`"),
        ("histogram", {"bounds": 1}, r"a tuple for `\(float64, float64\)`"),
        ("wave", {"n": X}, "is an array, but the kernel takes `int64_t`"),
        ("wave", {"y": 1}, "a NumPy array for"),
        ("wave", {"z": 1}, r"takes 4 arguments \(int64, complex64, bool, float32\[::1\]\)"),
    ],
)
def test_an_argument_that_numba_did_not_compile_for_is_refused(name, values, said):
    with pytest.raises(ex.ExplorerError, match=said):
        with_arguments(numba_kernel(name), **values)
