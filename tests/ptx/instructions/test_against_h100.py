"""Every form of every instruction, on edge values and random ones, against what an H100 gave."""

from functools import cache

import numpy as np
import pytest

from explorer.ptx.launch import Launch, Place, trace_whole
from explorer.ptx.program import load
from explorer.ptx.regions import Buffer
from tests.ptx.instructions import record
from tests.ptx.instructions.forms import HEADER, forms
from tests.ptx.instructions.matrix_forms import all_forms
from tests.ptx.instructions.operands import FLOATS, SLOT_BYTES, bits_in, split
from tests.references import FOLDER

FORMS = all_forms()


@cache
def recorded():
    return record.read(FOLDER / "h100-instructions.xz")


def traced(form):
    launch = Launch(
        program=load(HEADER + form.kernel("form"), "form"),
        grid=(1, 1, 1),
        block=(form.threads, 1, 1),
        arguments=[Place("inputs"), Place("outputs")],
        buffers=[
            Buffer("inputs", np.frombuffer(form.data(), np.uint8), is_output=False),
            Buffer("outputs", np.zeros(len(form.outputs) * SLOT_BYTES, np.uint8), is_output=False),
        ],
    )
    return trace_whole(launch, 1e6)


def values_of(bits, name):
    """Worked out from the fields, so that it shares nothing with the tracer's own decoding."""
    exponent, fraction = FLOATS[name]
    field, rest = (bits >> fraction & 2**exponent - 1).astype(int), bits & 2**fraction - 1
    size = np.ldexp(
        rest + (field > 0) * 2.0**fraction, np.maximum(field, 1) - 2 ** (exponent - 1) + 1 - fraction
    )
    is_top = field == 2**exponent - 1
    if name == "e4m3":
        size[is_top & (rest == 7)] = np.nan
    else:
        size[is_top] = np.where(rest[is_top], np.nan, np.inf)
    return np.where(bits >> exponent + fraction, -size, size)


def differences(form):
    result = traced(form)
    if result.stopped or result.findings:
        yield f"{form.name}: {result.stopped or result.findings}"
        return
    slots = result.buffers["outputs"].data.reshape(-1, SLOT_BYTES)
    for place, (kind, *both) in enumerate(zip(form.outputs, slots, recorded()[form.name], strict=True)):
        name = split(kind)[0]
        ours, theirs = (each.view(f"u{bits_in(name) // 8}") for each in both)
        agrees = ours == theirs
        if name in FLOATS and not agrees.all():
            with np.errstate(all="ignore"):
                a, b = values_of(ours, name), values_of(theirs, name)
                is_near = np.maximum(ours, theirs) - np.minimum(ours, theirs) <= form.ulps
                agrees |= is_near | (np.abs(a - b) < form.absolute) | (np.isnan(a) & np.isnan(b))
        if not agrees.all():
            index = agrees.argmin()
            yield f"{form.name}: o{place}[{index}] is {ours[index]:#x}, not {theirs[index]:#x}"


@pytest.mark.reference
@pytest.mark.parametrize("opcode", sorted({name.split(".")[0] for name in FORMS}))
def test_each_form_gives_what_the_h100_gave(opcode):
    its = [form for name, form in FORMS.items() if name.split(".")[0] == opcode]
    assert [form.name for form in its if form.name not in recorded()] == [], "run record.py on a GPU"
    assert [difference for form in its for difference in differences(form)] == []


@pytest.mark.parametrize(
    ("name", "signature", "code"),
    [
        ("fma.rn.oob.f16", "T = T T T", None),
        ("cvt.rs.f16x2.f32", "D = T T b32", None),
        ("cvt.rn.satfinite.e2m1x2.f32", "b16 = T T", None),
        ("vadd.s32.s32.s32", "T = T T", "{ .reg .b32 %r; $ %r.h1, i0, i1, i0; }"),
        ("vmad.s32.s32.s32", "T = T T T", None),
        ("cp.reduce.async.bulk.shared::cluster.shared::cta.add.u32", "T = T", "$ [t0], [t0], 16, [t0]"),
        (
            "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc",
            "T T = T",
            "$ {o0, o1}, {i0}, {i0}, {i0, i0}",
        ),
    ],
)
def test_a_form_that_is_lacking_is_refused_by_name(name, signature, code):
    (form,) = forms(name, signature, code)
    assert f"lacks the instruction `{name}`" in traced(form).stopped


@pytest.mark.parametrize(("opcode", "function"), [("sin", np.sin), ("cos", np.cos)])
def test_an_angle_in_turns_which_is_newer_than_the_recording(opcode, function):
    (form,) = forms(f"{opcode}.approx.2pi.ftz.f32", "T = ~T")
    turns, results = (
        np.frombuffer(form.data(), np.float32),
        traced(form).buffers["outputs"].data.view(np.float32),
    )
    assert results[:256] == pytest.approx(function(2 * np.pi * turns[:256].astype(float)), abs=1e-6)
