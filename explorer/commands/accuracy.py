"""Say how far the predictor is from recorded times, on shapes that it was not fitted to."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from explorer.errors import ExplorerError

if TYPE_CHECKING:
    from explorer.validation.accuracy import Accuracy

_ROW = "{:<20}{:>14}{:>12}{:>8}{:>11}{:>8}{:>9}"
_HEADINGS = {
    "compiled": "Drawn configs, with compiled registers and spills",
    "estimated": "The same configs, with estimated registers and spills",
    "searched": "Whole search spaces, estimated: what Tune and networks rank",
    "suites": "Benchmark suites outside the fit, estimated: their drawn configs and whole spaces",
}
Scores = dict[str, "Accuracy"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="H100", help="a GPU that has a recording (default: H100)")
    parser.add_argument("--json", action="store_true", help="print a list, with the figures as fractions")
    parser.add_argument("--traced", action="store_true", help="of users' kernels, by the teaching kernels")
    parser.add_argument("--refit", action="store_true", help="first fit the shipped constants to this GPU")


def main(arguments: argparse.Namespace) -> int:
    from explorer.analysis.analyze import device_or_default
    from explorer.hardware.catalog import DEVICES
    from explorer.prediction import calibration
    from explorer.recorded.gpus import gpu_name
    from explorer.recorded.recordings import recordings_of
    from explorer.validation import accuracy, fitting, teaching, trials

    device = device_or_default(arguments.device)
    if not (recordings := recordings_of(device)):
        raise ExplorerError(
            f"There is no recording of {device.name}. `tile-explorer record` makes one on it."
        )
    if arguments.refit:
        others = [each for other in DEVICES.values() if other != device for each in recordings_of(other)[:1]]
        fitting.calibrated([recordings[0], *others]).save(calibration.FILE)
    if arguments.traced:
        if gpu_name(device) != (timed_on := gpu_name(teaching.load()[1])):
            raise ExplorerError(f"The teaching kernels were timed on {timed_on} alone.")
        constants_for = calibration.shipped_calibration().constants_for
        held_out = [
            teaching.held_out_accuracy(each, constants_for(each.constants)) for each in teaching.EVERY
        ]
        exams = {"compiled": _by_algorithm(held_out)}
    else:
        found, searched = (
            list(accuracy.samples(recordings[0], part)) for part in (trials.HELD_OUT, trials.SEARCHED)
        )
        if not found:
            raise ExplorerError(
                f"The recording of {device.name} has no held-out runs of today's launches. Record it again."
            )
        if stale := accuracy.stale(every := found + searched):
            print(f"{stale:,} of these {len(every):,} runs were timed with earlier code.", file=sys.stderr)
        guessed, whole = accuracy.uncompiled(found), accuracy.uncompiled(searched)
        exams = {
            "compiled": _by_algorithm(accuracy.accuracy(found)),
            "estimated": _by_algorithm(accuracy.accuracy(guessed)),
            "searched": _by_algorithm(accuracy.accuracy(whole)),
            "suites": accuracy.by_suite(guessed + whole),
        }
    if arguments.json:
        print(json.dumps([_row(each, exams) for each in exams["compiled"].values()], indent=1))
    else:
        print(f"Predicted against recorded times on {device.name}")
        print("\n".join(_table(_HEADINGS[name], scores) for name, scores in exams.items() if scores))
    return 0


def _by_algorithm(scores: list["Accuracy"]) -> Scores:
    return {each.algorithm: each for each in scores}


def _row(score: "Accuracy", exams: dict[str, Scores]) -> dict[str, Any]:
    """The harder exams lie within an algorithm's row. One that was not recorded is None."""
    row, name = asdict(score), score.algorithm
    for exam in ("estimated", "searched"):
        row[exam] = asdict(exams[exam][name]) if name in exams.get(exam, {}) else None
    suites = exams.get("suites", {}).items()
    return row | {"suites": {suite: asdict(each) for suite, each in suites if each.algorithm == name}}


def _table(heading: str, scores: Scores) -> str:
    lines = [
        "",
        heading,
        _ROW.format("", "median error", "90th pct.", "pick", "shortlist", "shapes", "configs"),
    ]
    for name, each in scores.items():
        errors = f"{each.median_error:.1%}", f"{each.p90_error:.1%}"
        picks = f"{each.pick:.3f}", f"{each.shortlist:.3f}"
        lines.append(_ROW.format(name, *errors, *picks, each.shapes, each.configs))
    return "\n".join(lines)
