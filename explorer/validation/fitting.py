"""Fit the model's constants to one recording, and take the error bands from them all."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.files.recordings import Recording
from explorer.hardware.banks import WORD_BYTES
from explorer.hardware.occupancy import REGISTER_STEP
from explorer.prediction import model
from explorer.prediction.calibration import (
    DATA_MOVEMENT,
    Calibration,
    RegisterUse,
    around_main,
    shipped_calibration,
)
from explorer.prediction.constants import LEAST, MOST, Constants
from explorer.prediction.predict import demand_on
from explorer.prediction.resources import register_limit
from explorer.recorded.gpus import gpu_name
from explorer.validation import teaching, trials
from explorer.validation.accuracy import Sample, accuracy, samples

_PULL = 0.25  # towards the first guesses, so that a constant which the data leave free stays sensible
_OUTLIER = 0.15  # in log time; errors past this count linearly
_NEAR, _NEAR_WEIGHT = 1.3, 3
_FEWEST_TRIALS = 40
_FEW_WORDS = 25  # spilled; to be wrong by fewer hardly changes a time


def calibrated(recordings: list[Recording]) -> Calibration:
    """Only the first recording is fitted. A kernel file with too few trials in it keeps the constants that it has."""
    fitted = list(samples(recordings[0], trials.FIT))
    if not fitted:
        raise ExplorerError(
            f"The recording of {recordings[0].metadata.get('gpu')} has no current runs to fit."
        )
    shipped = shipped_calibration()
    calibration = Calibration(
        shipped.constants | fit_constants(fitted), registers=shipped.registers | fit_registers(fitted)
    )
    bands = {
        recording.metadata["gpu"]: {
            each.algorithm: each.band
            for each in accuracy(list(samples(recording, trials.HELD_OUT)), calibration)
        }
        for recording in recordings
    }
    return with_traced(replace(calibration, bands=bands))


def with_traced(calibration: Calibration) -> Calibration:
    """With the constants and the bands for users' kernels, from the teaching kernels' times."""
    constants, bands = dict(calibration.constants), dict(calibration.bands)
    for examples in teaching.EVERY:
        fitted = _fit(
            [pair for pairs in teaching.samples(examples, held_out=False).values() for pair in pairs]
        )
        gpu = gpu_name(teaching.load(examples.file)[1])
        constants[examples.constants] = fitted
        bands[gpu] = bands.get(gpu, {}) | {examples.title: teaching.held_out_accuracy(examples, fitted).band}
    return replace(calibration, constants=constants, bands=bands)


def fit_constants(found: list[Sample]) -> dict[str, Constants]:
    """A run near the best of its problem and kernel counts several times, since it is among those that one chooses."""
    best: dict[object, float] = defaultdict(lambda: math.inf)
    for run, report in found:
        best[_contest(report)] = min(best[_contest(report)], run.microseconds)
    stages: dict[str, list[tuple[model.Demand, float]]] = defaultdict(list)
    for run, report in found:
        assert report.device and report.plan
        weight = _NEAR_WEIGHT if run.microseconds < _NEAR * best[_contest(report)] else 1
        times = run.stage_microseconds or [run.microseconds]
        for index, (stage, time) in enumerate(zip(report.stages, times, strict=True)):
            if time and not stage.stage.once:
                pair = demand_on(stage, report.device, "warm" if run.warm else "cold"), time
                file = stage.stage.kernel.file
                if report.plan.computes(index):
                    stages[file] += [pair] * weight
                else:
                    stages[around_main(file)].append(pair)
                    stages[DATA_MOVEMENT].append(pair)
    return {name: _fit(pairs) for name, pairs in stages.items() if len(pairs) >= _FEWEST_TRIALS}


def _contest(report: Report) -> object:
    assert report.plan
    return report.problem, report.plan.main_stage.kernel.file


def _fit(pairs: list[tuple[model.Demand, float]]) -> Constants:
    demand = model.Demand(*np.array([list(vars(each).values()) for each, _ in pairs]).T)
    real, first = np.log([time for _, time in pairs]), np.log(astuple(Constants()))

    def errors(logs: np.ndarray) -> np.ndarray:
        constants = Constants(*np.exp(logs))
        predicted = model.total(model.terms(demand, constants), constants)
        return np.concatenate([np.log(predicted) - real, _PULL * (logs - first)])

    bounds = np.log(astuple(LEAST)), np.log(astuple(MOST))
    return Constants(*np.exp(_least_errors(errors, first, bounds)).round(3).tolist())


def fit_registers(found: list[Sample]) -> dict[str, RegisterUse]:
    kernels: dict[str, set[tuple[int, ...]]] = defaultdict(set)
    for _, report in found:
        for each in report.stages:
            stage, used = each.stage, each.resources
            assert used and report.device
            asked = stage.live_registers, stage.operand_registers, register_limit(stage, report.device)
            kernels[stage.kernel.file].add((*asked, used.registers, used.spill_bytes // WORD_BYTES))
    return {file: _register_use(*np.array(sorted(its)).T) for file, its in kernels.items()}


def _register_use(
    live: np.ndarray, operands: np.ndarray, limit: np.ndarray, registers: np.ndarray, spilled: np.ndarray
) -> RegisterUse:
    """A straight line through the kernels that the compiler had room for, and another for their spills."""
    guess, has_room = RegisterUse(), registers < limit
    held, given = (live + operands)[has_room], registers[has_room]
    slope, base = np.polyfit(held, given, 1) if len(set(held)) > 2 else (0.0, registers.mean())
    first = np.array([guess.spare / REGISTER_STEP, np.log(guess.spilled_words)])

    def errors(figures: np.ndarray) -> np.ndarray:
        words = np.exp(figures[1]) * np.maximum(0, live + REGISTER_STEP * figures[0] - limit)
        ratios = (words + _FEW_WORDS) / (spilled + _FEW_WORDS)
        return np.concatenate([np.log(ratios), _PULL * _OUTLIER * (figures - first)])

    spare, words = _least_errors(errors, first).tolist()
    spills = round(REGISTER_STEP * spare, 1), round(math.exp(words), 2)
    return RegisterUse(round(float(base), 1), round(float(slope), 3), *spills)


def _least_errors(
    errors: Callable[[np.ndarray], np.ndarray], first: np.ndarray, bounds: Any = (-np.inf, np.inf)
) -> np.ndarray:
    try:
        from scipy.optimize import least_squares
    except ImportError:
        raise ExplorerError("Fitting needs SciPy: pip install scipy.") from None
    return least_squares(errors, first, bounds=bounds, loss="soft_l1", f_scale=_OUTLIER).x
