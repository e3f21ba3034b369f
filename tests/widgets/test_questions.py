"""A typed answer is read with its unit."""

import pytest

from explorer.errors import ExplorerError
from explorer.widgets.answers import unit_named
from explorer.widgets.lesson import Exercise, Lesson


def reply(exercise, typed):
    exercise.entry.value = typed
    return exercise.feedback.value.partition(">")[2].removesuffix("</div>")


@pytest.mark.parametrize(
    ("unit", "answer", "spellings"),
    [
        ("MiB", 4.5, ["4.5", "4,5", "4.5 MiB", "4.5mib", "4,608 KiB", "4718592 bytes", "4.72 MB", "9/2 MiB"]),
        (
            "µs",
            22,
            ["22 us", "22 µs", "22 μs", "0.022 ms", "0,022 ms", "22 microseconds", "2.2E-5 s", "~22us"],
        ),
        ("%", 50, ["50", "50 %", "50%", "50 percent", "1/2"]),
        ("ways", 8, ["8-way", "8 ways", "8 passes", "8-way conflict", "8."]),
        ("bytes", 1024, ["1,024 bytes", "1 024", "1_024 B", "1 KiB"]),
        ("bytes", 16640, ["16.2 KiB", "16.25 KiB"]),  # the first as the dashboard rounds it
        ("blocks", 3, ["3 blocks", "3 block", "3 Blocks per SM", "3 programs"]),
        ("blocks", 3, ["3 thread blocks", "3 CTAs", "3 blocks/SM", "about 3", "n = 3"]),
        ("instructions", 32, ["32 dp4a instructions", "32 instructions a warp"]),
        ("sectors", 4, ["4 32-byte sectors", "4 whole sectors"]),
        ("zeros or elements", 46, ["46", "46 zeroes", "46 elements", "46 float32 zeros"]),
        ("arrays or times", 5, ["5 arrays' worth", "5x"]),
        ("×", 2, ["2x", "2×", "2 times as fast"]),
        ("×", 0.5, ["1/2", "1/2x", ".5"]),
        ("billion operations", 14.8, ["14.8", "14.8 billion", "14.8 GOP", "14,800 million", "1.48e10 ops"]),
        ("billion operations", 14.8, ["14.8 G", "14.8bn", "14.8 billion int8 operations"]),
        ("TB/s", 3.35, ["3350 GB/s", "3.35 TB per second"]),
    ],
)
def test_an_answer_may_carry_its_unit_or_another_of_the_kind(unit, answer, spellings):
    exercise = Lesson().exercise("What is it?", answer, "Think.", unit=unit)
    assert [typed for typed in spellings if not reply(exercise, typed).startswith("Right: ")] == []


@pytest.mark.parametrize(
    ("unit", "typed", "said"),
    [
        ("MiB", "4 MB", "Not yet: that is 3.81 MiB. The number is right, but look at its unit."),
        ("µs", "5 ms", "Not yet: that is 5,000 µs. Think."),
        ("blocks", "5 thousand", "Not yet: that is 5,000 blocks. Think."),
        ("blocks", "0.00401 thousand", "Not yet: that is 4.01 blocks. Think."),
        ("blocks", "1", "Not yet. Think."),
        ("MiB", "4 us", "This asks for MiB, not for “us”, which is a time."),
        ("MiB", "4 MiB/s", "This asks for MiB, not for “MiB/s”, which is a bandwidth."),
        ("blocks", "4%", "This asks for blocks, not for “%”, which is a percentage."),
        ("blocks", "4 threads", "This asks for blocks, not for “threads”."),
        ("blocks", "4 threads per block", "This asks for blocks, not for “threads per block”."),
        ("blocks", "4 KiB blocks", "This asks for blocks, not for “KiB blocks”, which is a size."),
        ("zeros or elements", "4 elements", "Right: 4 zeros."),
        ("blocks", "4 <b>", "This asks for blocks, not for “&lt;b&gt;”."),
    ],
)
def test_a_unit_is_never_dropped(unit, typed, said):
    assert reply(Exercise("What is it?", 4, "Think.", 0, unit=unit), typed) == said


@pytest.mark.parametrize("typed", ["four", " ", "4/0", "4 or 5", "2x2", "nan", "4.0.0", "9" * 5000])
def test_what_is_not_one_number_is_asked_for_again(typed):
    assert reply(Exercise("How many MiB?", 4, "Think.", 0), typed).startswith("Type one number")


@pytest.mark.parametrize(
    ("question", "unit"),
    [
        ("Turn on padded_copy. How many MiB of global workspace does a call need?", "MiB"),
        ("How many billion operations is this layer? A multiply-add counts as two.", "billion operations"),
        ("It moves 64 bytes, at 3.35 TB/s. What is the least time that it could take, in µs?", "µs"),
        ("What percentage of the bytes that it fetches does it use?", "%"),
        ("How many 128 × 128 tiles cover a 257 × 256 matrix?", "tiles"),
        ("How many of the sweep's combinations are illegal?", "combinations"),
        ("How many stages of it fit in a block's 227 KiB of shared memory?", "stages"),
        ("What is the most registers a thread may use?", "registers"),
        ("How many million multiply-adds is it?", "million multiply-adds"),
        ("How many times as fast is it?", "times"),
        ("What is the smallest n at which a row is a multiple of 16 bytes?", None),
    ],
)
def test_with_no_unit_given_it_is_the_questions(question, unit):
    assert unit_named(question) == unit
    assert reply(Lesson().exercise(question, 4, "Think.", 0.01), f"4 {unit or ''}").startswith("Right: 4")


def test_a_question_that_names_no_unit_takes_what_it_always_did_and_no_time():
    exercise = Exercise("What is the gain?", 2, "Think.", 0)
    assert [reply(exercise, typed) for typed in ("2x", "2 %")] == ["Right: 2."] * 2
    assert reply(exercise, "2 ms") == "This asks for a plain number, not for “ms”."


def test_a_unit_that_is_none_is_refused():
    with pytest.raises(ExplorerError, match="unit=5"):
        Lesson().exercise("How many?", 4, "Think.", unit=5)


def test_the_button_opens_the_setting_afresh():
    lesson = Lesson()
    conv, config = lesson.example("Lesson: bank conflicts")
    exercise = lesson.exercise("How many ways?", 4, "Look.", setting=(conv, config), tab="Banks")
    button = exercise.children[1].children[-1]
    button.click()
    first = exercise.view.set(skew=4).wait()
    button.click()
    assert exercise.view.wait().report.config == config
    assert first.comm is None and first not in exercise.children
    exercise.view.close()
