"""wgmma and TMA against what an H100 gave, and the maps and copies that CUDA refuses."""

import json
from functools import cache

import pytest

from explorer.ptx.syntax import PtxError
from tests.ptx.hopper.forms import all_forms, copy, digest
from tests.references import FOLDER
from tests.tracer import Fault, emulate

FORMS = all_forms()
PADDED = {"corners": ((-1, -1), (-1, -1)), "taps": (0, 0)}


@cache
def recorded():
    return json.loads((FOLDER / "h100-hopper.json").read_text())


@pytest.mark.reference
@pytest.mark.parametrize("name", FORMS)
def test_a_form_gives_what_an_h100_gave(name):
    assert digest(emulate(*FORMS[name])) == recorded()[name]


@pytest.mark.parametrize(
    ("shape", "box", "options", "words"),
    [
        ((64, 8), (32, 8), {"offset": 8}, "8 bytes past"),
        ((64, 8), (32, 8), {"stride_bytes": (136,)}, "multiple of 16 below"),
        ((64, 8), (32, 257), {}, "box is (32, 257)"),
        ((64, 8), (12, 8), {}, "24 bytes, which is no multiple of 16"),
        ((64, 8), (64, 8), {"swizzle": 64}, "128 bytes, more than its swizzle of 64"),
        ((64, 8), (32, 8), {"steps": (1, 9)}, "from 1 to 8"),
        ((64, 0), (32, 8), {}, "each extent"),
        ((8, 5, 4, 3), (8, 1025), PADDED, "box is (8, 1025)"),
        ((8, 5, 4, 3), (8, 16), PADDED | {"corners": ((-129, 0), (0, 0))}, "from -128 to 127"),
        ((8, 5, 4, 3), (8, 16), PADDED | {"corners": ((0, 0), (-5, 0))}, "no pixel between them"),
    ],
)
def test_a_map_that_the_driver_refuses_is_refused(shape, box, options, words):
    with pytest.raises(PtxError, match="tensor map of argument 1") as refusal:
        emulate(*copy(shape, box, (0,) * len(shape), **options))
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("shape", "box", "at", "options", "words"),
    [
        ((80, 20), (32, 8), (4, 0), {}, "Misaligned: .* the box at .4, 0., but its first coordinate"),
        ((80, 20), (32, 8), (0, 0), {"place": 16}, "Misaligned: .* no multiple of 128 bytes"),
        ((80, 20), (32, 8), (0, -2), {"stores": True}, "Out of bounds: .* may not be negative"),
        ((80, 20), (32, 8), (0, 0), {"place": 8064}, "Out of bounds: .* `words` has 8,200 bytes"),
        ((80, 2000), (32, 8), (0, 1000), {}, "Out of bounds: .* `x` has 16,383 elements"),
        ((16, 5, 4, 3), (8, 32), (0, -2, 0, 0), PADDED, "within the map's corners"),
        ((16, 5, 4, 3), (8, 32), (0, 0, 0, 0), PADDED | {"taps": (257, 0)}, "at most 255"),
        ((16, 5, 4, 3), (8, 32), (0, 0, 0, 0), PADDED | {"taps": None}, "4 axes that is for im2col"),
    ],
)
def test_a_copy_that_the_hardware_cannot_make_is_a_fault(shape, box, at, options, words):
    with pytest.raises(Fault, match=words):
        emulate(*copy(shape, box, at, **options))
