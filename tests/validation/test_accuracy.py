"""The model against the recorded trials. They need not be fresh: a stale one still has its time."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest

import explorer as ex
from explorer import cli
from explorer.algorithms.presets import PRESETS
from explorer.algorithms.registry import NAMES, algorithm_named
from explorer.hardware.catalog import find_device
from explorer.locations import PACKAGE
from explorer.prediction.calibration import Calibration, shipped_calibration
from explorer.recorded import recordings
from explorer.validation import accuracy, fitting, trials

H100 = find_device("H100")


def documented(algorithm, column=0, row=0):
    """A median error, 90th percentile, pick and shortlist, as the manual gives them."""
    page = (PACKAGE.parent / "docs" / "prediction.md").read_text(encoding="utf-8")
    cells = re.findall(rf"^\| `{algorithm}` \|(.*)", page, re.MULTILINE)[row]
    median, p90, pick, shortlist = map(float, re.findall(r"[\d.]+", cells)[column : column + 4])
    return pytest.approx((median / 100, p90 / 100, pick, shortlist), abs=0.006)


def figures(scores):
    return scores["median_error"], scores["p90_error"], scores["pick"], scores["shortlist"]


def test_the_error_on_shapes_left_out_of_the_fit_is_small_and_is_what_the_manual_says(capsys):
    assert cli.main(["accuracy", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    runs = Counter(
        run.algorithm for run in recordings.recordings_of(H100)[0].runs if run.part == trials.HELD_OUT
    )
    judged = [name for name in NAMES if runs[name] >= accuracy.FEWEST_RUNS]
    assert [row["algorithm"] for row in rows] == judged and len(judged) >= 8
    for row in rows:
        name, estimated = row["algorithm"], row["estimated"]
        drawn = sum(algorithm_named(name).trials.held_out)
        assert row["shapes"] == len(set(trials.shapes(name, trials.HELD_OUT)))
        assert row["configs"] == estimated["configs"] >= 0.9 * drawn * row["shapes"]
        assert not set(trials.shapes(name, trials.FIT)) & set(trials.shapes(name, trials.HELD_OUT))
        assert row["median_error"] < 0.15 and row["p90_error"] < 0.4 and row["pick"] > 0.9
        assert estimated["median_error"] < 0.15 and estimated["p90_error"] < 0.55 and estimated["pick"] > 0.9
        assert figures(row) == documented(name) and figures(estimated) == documented(name, 4), name
        if searched := row["searched"]:
            assert searched["pick"] > 0.9 and figures(searched) == documented(name, row=1), name
        for suite, scores in row["suites"].items():
            assert scores["median_error"] < 0.1 and scores["pick"] > 0.93, suite
            assert figures(scores) == documented(suite), suite


def test_a_wrong_model_gets_a_bad_score():
    found = list(accuracy.samples(recordings.recordings_of(find_device("H200"))[0], trials.HELD_OUT))[:200]
    slow = {
        name: replace(each, launch_microseconds=500) for name, each in shipped_calibration().constants.items()
    }
    assert accuracy.accuracy(found)[0].median_error < 0.15
    assert accuracy.accuracy(found, Calibration(slow))[0].median_error > 1


def test_the_shipped_constants_are_what_the_fit_gives():
    found = list(accuracy.samples(recordings.recordings_of(H100)[0], trials.FIT))
    for file, use in fitting.fit_registers(found).items():
        assert use == pytest.approx(shipped_calibration().registers[file], rel=0.05, abs=0.2), file
    fitted = fitting.fit_constants(found)
    fitted |= fitting.with_traced(Calibration()).constants
    assert shipped_calibration().constants.keys() - fitted.keys() <= {"attention_mma.cu"}
    for name in fitted:
        constants = shipped_calibration().constants[name]
        assert vars(fitted[name]) == pytest.approx(vars(constants), rel=0.05, abs=0.01)


def test_a_gpu_that_the_model_was_not_checked_on_says_so():
    problem = PRESETS[0].problem.changed(size=15)
    assert [ex.analyze(problem, device=gpu).timing.uncalibrated for gpu in ("H100", "H200", "T4")] == [
        False,
        False,
        True,
    ]
