"""Try every combination of some knobs, saving rows as they arrive."""

import hashlib
import json
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from explorer import __version__, checks
from explorer.algorithms.triton_kernels.spelling import spelling_of
from explorer.algorithms.user.kernel import Kernel
from explorer.analysis.analyze import ConfigLike, DeviceLike, config_or_default, device_or_default, outline
from explorer.analysis.measure import checked_cache
from explorer.core.problem import Problem
from explorer.core.report import Cache
from explorer.errors import ExplorerError
from explorer.files.reading import PathLike, as_path
from explorer.files.result_table import ResultTable, Row
from explorer.files.results import Journal, earlier_results
from explorer.hardware.device import Device
from explorer.progress import progress_bar
from explorer.recorded.gpus import device_from_data, gpu_name, stored_gpu_name
from explorer.recorded.runs import is_fresh
from explorer.runtime import disk_cache
from explorer.tuning.evaluate import SOURCES, Environment, Job, rows_here
from explorer.tuning.executors import Lost, checked_executor, rows_elsewhere
from explorer.tuning.ranking import promising_first
from explorer.tuning.results import Results
from explorer.tuning.space import Grid, Point, make_grid

_IDENTITY = ("problem", "algorithm", "config", "gpu", "source", "cache")
INTERRUPTED = "It was interrupted."


def sweep(
    problem: Problem,
    algorithm: ConfigLike = None,
    space: Any = None,
    *,
    device: DeviceLike = None,
    source: str = "auto",
    cache: Cache = "cold",
    budget: float | None = None,
    path: PathLike | None = None,
    executor: Any = None,
    progress: bool = True,
) -> Results:
    """One row for each point of `space`, which maps knobs and problem fields to their values.

    `algorithm` is a class such as `Imma`, or a config whose given knobs stay fixed. With `source="auto"`
    times are measured if `device` is attached, and else recorded or predicted. `budget` is in seconds. Rows
    go to `path` as they arrive, and the same call again resumes. `executor` is a `concurrent.futures`
    executor or a Dask client.
    """
    deadline = math.inf if budget is None else time.monotonic() + checks.real("budget", budget, positive=True)
    source, cache = checks.name("source", source, SOURCES), checked_cache(cache)
    executor = checked_executor(executor)
    shown = device_or_default(device)
    grid = make_grid(problem, config_or_default(problem, algorithm, shown), shown, space)
    job = Job(grid, None if device is None else shown, source, cache)
    is_measured = executor is None and job.settled()[1]
    if cache == "warm" and executor is None and not is_measured:
        checks.refuse("cache", cache, '"cold" unless the times are measured')
    metadata = _metadata(grid, shown, "measured" if is_measured else source, cache)

    # A measured sweep is dear, so with no path it is kept in the cache's folder until it is complete.
    file = as_path(path) if path is not None else _scratch_path(metadata) if is_measured else None
    rows, withdrawn = _resumed(file, grid, metadata) if file else ({}, [])
    points = [point for point in grid.points() if _key(point) not in rows]
    if budget is not None:
        points = promising_first(grid, points, shown)

    def is_over() -> bool:
        return time.monotonic() > deadline

    with ExitStack() as stack:
        journal = None
        # Trouble with a file that the user never asked for must not stop the sweep.
        harmless = () if path else (ExplorerError,)
        with suppress(*harmless):
            journal = stack.enter_context(Journal(file, metadata, withdrawn)) if file else None
        bar = progress_bar(total=len(grid), initial=len(rows), unit="config", disable=not progress)
        advance = stack.enter_context(bar).update

        def keep(row: Row, place: Environment) -> None:
            if row.gpu != metadata["gpu"] and row.gpu == gpu_name(shown):
                row, place = replace(row, gpu=metadata["gpu"]), place | {"gpu": metadata["gpu"]}
            rows[_key(row.parameters)] = row
            is_new_gpu = row.gpu not in metadata["gpus"]
            metadata["gpus"].setdefault(row.gpu, place)
            if journal:
                with suppress(*harmless):
                    if is_new_gpu:
                        journal.update({"gpus": metadata["gpus"]})
                    journal.add(row)
            advance()

        arriving = (
            rows_elsewhere(job, points, executor, is_over) if executor else rows_here(job, points, is_over)
        )
        stopped = _collect(stack.enter_context(closing(arriving)), keep)
        if len(rows) < len(grid):
            metadata["stopped"] = stopped or f"Its budget of {budget:g} s ran out."
            if journal:
                with suppress(ExplorerError):
                    journal.update({"stopped": metadata["stopped"]})

    ordered = [rows[key] for key in map(_key, grid.points()) if key in rows]
    if reason := metadata.get("stopped", stopped):
        again = " Run it again to go on." if journal else " Give path= to be able to resume."
        warnings.warn(
            f"The sweep has {len(ordered):,} of its {len(grid):,} rows. {reason}{again}", stacklevel=2
        )
    elif journal and path is None:
        journal.path.unlink(missing_ok=True)
    return Results(ResultTable(metadata, ordered), grid)


def _collect(
    arriving: Iterator[tuple[Row, Environment]], keep: Callable[[Row, Environment], None]
) -> str | None:
    """Returns why it stopped early, unless that was the budget."""
    try:
        for row, place in arriving:
            try:
                keep(row, place)
            except ExplorerError as error:
                return str(error)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Lost as error:
        return f"The executor lost some of the work ({error})."
    return None


def _metadata(grid: Grid, device: Device, source: str, cache: Cache) -> dict[str, Any]:
    kernels = {}
    with suppress(ExplorerError):
        kernels = {
            each.stage.kernel.file: each.stage.kernel.version
            for each in outline(grid.problem, grid.config, device).stages
        }
    metadata: dict[str, Any] = {
        "title": grid.problem.title,
        "problem": {"type": type(grid.problem).__name__, "fields": grid.problem.as_dict()},
        "unit": grid.problem.unit,
        "algorithm": type(grid.config).__name__,
        "config": grid.config.as_dict(),
        "space": {name: list(values) for name, values in grid.values.items()},
        "gpu": gpu_name(device),
        "source": source,
        "cache": cache,
        "kernels": kernels,
        "release": __version__,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "gpus": {},
    }
    if grid.problem.is_users_kernel:
        metadata["work"] = cast(Kernel, grid.problem)._stated_work()
    if spelling := spelling_of(grid.problem):
        metadata["triton"] = asdict(spelling)
    if grid.listed:
        metadata["points"] = [list(point.values()) for point in grid.listed]
    return metadata


def _key(point: Point) -> frozenset[tuple[str, Any]]:
    return frozenset(point.items())


def _scratch_path(metadata: dict[str, Any]) -> Path | None:
    folder = disk_cache.folder()
    identity = json.dumps([metadata[name] for name in (*_IDENTITY, "space")])
    return folder and folder / "sweeps" / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.jsonl"


def _resumed(file: Path, grid: Grid, metadata: dict[str, Any]) -> tuple[dict[Any, Row], list[Row]]:
    """The file's rows that still stand, and those that do not, since something they depend on has changed."""
    earlier = earlier_results(file)
    if grid.problem.is_users_kernel:  # traced or measured, it runs on the user's arrays
        metadata["data"] = cast(Kernel, grid.problem)._data_digest()
    if earlier is None:
        return {}, []
    then = earlier.metadata.get("gpu")
    if stored_gpu_name(earlier.metadata.get("gpus", {}).get(then, {})) == metadata["gpu"]:
        metadata["gpu"] = then  # a file keeps one name for it
    ours = json.loads(json.dumps(metadata))
    differing = [name for name in _IDENTITY if earlier.metadata.get(name) != ours[name]]
    if set(earlier.metadata.get("space", ())) != set(ours["space"]):
        differing.append("swept names")
    if differing:
        raise ExplorerError(
            f"{file} holds another sweep (not the same {', '.join(differing)}). Choose another path."
        )
    metadata["gpus"] = earlier.metadata.get("gpus", {})
    devices = {name: device_from_data(place.get("device")) for name, place in metadata["gpus"].items()}
    wanted = set(map(_key, grid.points()))

    def stands(row: Row) -> bool:
        with suppress(ExplorerError):
            if plan := outline(*grid.at(row.parameters), devices.get(row.gpu)).plan:
                return is_fresh(row.plan, plan)
        return row.plan is None

    def is_stale(row: Row) -> bool:
        if any(earlier.metadata.get(name) != ours.get(name) for name in ("work", "data")):
            return True
        return _key(row.parameters) in wanted and not stands(row)

    rows, withdrawn = {}, []
    for row in earlier.rows:
        if is_stale(row):
            withdrawn.append(row)
        elif _key(row.parameters) in wanted:
            rows[_key(row.parameters)] = row
    return rows, withdrawn
