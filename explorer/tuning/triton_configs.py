"""`as_triton`: a config, or the best of some sweeps, as source to paste into `@triton.autotune`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from explorer import checks
from explorer.algorithms.triton_kernels.spelling import Spelling, spelling_of
from explorer.analysis.analyze import default_device
from explorer.core.config import Config
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.explanations.words import listed
from explorer.files.result_table import Row
from explorer.tuning.results import Results
from explorer.tuning.standings import speed, time_of

_WANTED = "a Triton kernel's config or report, or one or more of its sweeps"


class Code(str):
    """Text that a notebook shows as it is."""

    __repr__ = str.__str__


@dataclass(frozen=True)
class _Sweep:
    """One GPU's rows."""

    gpu: str
    spelling: Spelling
    given: dict[str, Any]  # the knobs that were held still
    rows: list[Row]

    def rows_of(self, config: dict[str, Any]) -> Iterator[Row]:
        """One that was refused has only its point."""
        for row in self.rows:
            if (row.config or self.given | row.parameters).items() <= config.items():
                yield row


def as_triton(*subjects: Config | Report | Results | list[Results], best: int = 3) -> str:
    """A config or a report as a `triton.Config`. Sweeps as a list of those, with the `best` few of each GPU.

    A config that is wrong or fails on any of the GPUs is left out, since the autotuner checks no output.
    """
    best = checks.integer("best", best, 1, 1000)
    if len(subjects) == 1 and isinstance(subjects[0], list | tuple):
        subjects = tuple(subjects[0])
    match subjects:
        case (Report() as report,) if report.config and (spelling := spelling_of(report.problem)):
            return Code(spelling.config(report.config.as_dict()))
        case (Config() as config,) if spelling := spelling_of(kernel := getattr(config, "owner", None)):
            return Code(spelling.config(config.resolve(kernel, default_device()).as_dict()))
    sweeps = [sweep for subject in subjects or [None] for sweep in _by_gpu(subject)]
    if len(functions := dict.fromkeys(sweep.spelling.function for sweep in sweeps)) > 1:
        raise ExplorerError(f"These sweeps are of {listed(functions)}, and a list is for one function.")
    return Code("\n".join(["[", *(f"    {line}" for line in _lines(sweeps, best)), "]"]))


def _by_gpu(results: Any) -> list[_Sweep]:
    if not isinstance(results, Results) or "triton" not in results.metadata:
        got = f"a sweep of {results.title}" if isinstance(results, Results) else type(results).__name__
        raise ExplorerError(f"as_triton takes {_WANTED}, and was given {got}.")
    try:
        spelling = Spelling(**results.metadata["triton"])
        given = {name: value for name, value in results.metadata["config"].items() if value is not None}
    except (TypeError, KeyError, AttributeError) as error:
        raise ExplorerError(f"The sweep's file is damaged: {type(error).__name__}: {error}.") from None
    gpus = dict.fromkeys(row.gpu for row in results.rows)
    return [_Sweep(gpu, spelling, given, [row for row in results.rows if row.gpu == gpu]) for gpu in gpus]


def _lines(sweeps: list[_Sweep], best: int) -> list[str]:
    comments: dict[str, list[str]] = {}
    unserved = []
    for sweep in sweeps:
        chosen = list(_leaders(sweep, sweeps, best))
        unserved += [] if chosen else [f"Nothing for {sweep.gpu}: {_why_none(sweep)}"]
        for rank, row in enumerate(chosen, 1):
            assert row.config is not None
            unfit = [f"Does not fit on {gpu}." for gpu in _unfit_on(row.config, sweeps)]
            said = comments.setdefault(sweep.spelling.config(row.config), unfit)
            spills = f", spills {row.spill_bytes:,} bytes" if row.spill_bytes else ""
            said.insert(
                len(said) - len(unfit), f"No. {rank} on {sweep.gpu}: {time_of(row)}, {row.label}{spills}."
            )
    if not comments:
        raise ExplorerError(" ".join(["No config can be listed.", *unserved]))
    lines = [_comment(each) for each in unserved]
    for config, said in comments.items():
        lines += [*map(_comment, said), f"{config},"]
    return lines


def _leaders(sweep: _Sweep, sweeps: list[_Sweep], best: int) -> Iterator[Row]:
    """Real times come before predicted ones, and a bound ranks nothing."""
    timed = [row for row in sweep.rows if row.config is not None and row.microseconds and not row.is_bound]
    for row in sorted(timed, key=lambda row: (row.source == "predicted", -speed(row))):
        alike = (each for other in sweeps for each in other.rows_of(row.config or {}))
        if best and not any(each.fault or each.status == "failed" for each in alike):
            best -= 1
            yield row
        if not best:
            return


def _unfit_on(config: dict[str, Any], sweeps: list[_Sweep]) -> list[str]:
    refused = (each for each in sweeps if any(row.status == "illegal" for row in each.rows_of(config)))
    return list(dict.fromkeys(each.gpu for each in refused))


def _why_none(sweep: _Sweep) -> str:
    rows = sorted(sweep.rows, key=lambda row: row.status == "illegal")  # a bug is the greater news
    if reason := next(filter(None, (row.fault or row.error for row in rows)), None):
        return reason
    if any(row.is_bound for row in sweep.rows):
        return "it could not be traced, and a roofline bound cannot tell configs apart."
    return "its configs are wrong on another GPU."


def _comment(text: str) -> str:
    return f"# {' '.join(text.split())}"
