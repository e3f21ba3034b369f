"""The outcome of a sweep: plain rows, each of which becomes a Report only when it is asked for."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, overload

from explorer import checks
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.explanations.words import listed
from explorer.files.reading import PathLike
from explorer.files.result_files import read_results
from explorer.files.result_table import ResultTable, Row
from explorer.files.results import as_tuples, write_results
from explorer.files.spreadsheet import write_csv
from explorer.tuning import standings
from explorer.tuning.rebuild import rebuilt_grid, report_of, why_row_does_not_fit
from explorer.tuning.space import Grid

_COLUMNS = (
    *("microseconds", "spread", "source", "gpu", "throughput", "predicted", "bottleneck", "occupancy"),
    *("registers", "spill_bytes", "shared_bytes", "resources_source", "workspace_bytes", "persistent_bytes"),
    *("warm", "checked", "status", "error", "uncalibrated", "is_bound"),
)


class Results(Sequence[Report]):
    """`len()` counts every row. One that failed is a report with no timing and its reason in `missing`."""

    def __init__(self, table: ResultTable, grid: Grid | None = None) -> None:
        self.metadata, self.rows = table.metadata, table.rows
        self._grid = grid or rebuilt_grid(table.metadata)

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Report: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: int | slice) -> "Report | Results":
        return self._of(self.rows[index]) if isinstance(index, slice) else self.report(self.rows[index])

    def __iter__(self) -> Iterator[Report]:
        return map(self.report, self.rows)

    def report(self, row: Row) -> Report:
        return report_of(row, self._grid, self.metadata)

    @property
    def title(self) -> str:
        return str(self.metadata.get("title") or "Results")

    @property
    def heading(self) -> str:
        """The title, with the algorithm and with those of the problem's fields that the rows replace."""
        problem = self._grid.problem if self._grid else None
        if problem is None or problem.is_users_kernel:
            return self.title
        fields = [name for name in self.space if name in problem.as_dict()]
        varying = f", but varying {listed(fields)}" if fields else ""
        return f"{self.metadata.get('algorithm')} for {self.title}{varying}"

    @property
    def unit(self) -> str | None:
        """What `Row.throughput` counts. None where imported rows have only times."""
        return self.metadata.get("unit")

    @cached_property
    def space(self) -> dict[str, list[Any]]:
        """Each parameter's values, in order."""
        stated = self.metadata.get("space", {})
        space = {name: dict.fromkeys(map(as_tuples, values)) for name, values in stated.items()}
        for row in self.rows:
            for name, value in row.parameters.items():
                space.setdefault(name, {})[value] = None
        return {name: list(values) for name, values in space.items()}

    @cached_property
    def gpus(self) -> list[str]:
        """Where the times come from. Only an executor gives more than one."""
        return list(dict.fromkeys(row.gpu for row in self.rows if row.microseconds is not None))

    def on(self, gpu: str) -> "Results":
        """The rows of one GPU."""
        gpu = checks.name("gpu", gpu, self.gpus)
        return self._of([row for row in self.rows if row.gpu == gpu])

    @cached_property
    def timed(self) -> list[Row]:
        """The rows that have a time, which must all be of one GPU."""
        if len(self.gpus) > 1:
            raise ExplorerError(
                f"These rows come from {listed(self.gpus)}, and are not ranked as one. "
                f"Choose first: results.on({self.gpus[0]!r})."
            )
        return [row for row in self.rows if row.microseconds is not None]

    @cached_property
    def kinds(self) -> dict[str, list[Row]]:
        """The "real" rows and then the "predicted" ones, where there are any. Each kind is ranked apart."""
        real = [row for row in self.timed if row.source != "predicted" and not row.is_unverified]
        predicted = [row for row in self.timed if row.source == "predicted"]
        predicted = [row for row in predicted if not row.is_bound] or predicted  # a bound would always win
        return {kind: rows for kind, rows in (("real", real), ("predicted", predicted)) if rows}

    @property
    def comparable(self) -> list[Row]:
        """The rows that `best` is chosen from: the real ones if there are any."""
        return next(iter(self.kinds.values()), [])

    @property
    def failures(self) -> list[Row]:
        """The rows that were illegal or did not run, each with its `error`."""
        return [row for row in self.rows if row.status in ("illegal", "failed")]

    @cached_property
    def best_row(self) -> Row | None:
        by_objective = standings.best_by(self.metadata.get("objective", {}), self.comparable)
        return by_objective or (standings.leaders(self.comparable)[0] if self.comparable else None)

    @cached_property
    def best(self) -> Report | None:
        """The highest throughput, or the best by an imported file's objective. None if no row can be.

        A predicted time never beats a real one, and a row that another tool left unverified is never the best.
        """
        return self.report(self.best_row) if self.best_row else None

    @cached_property
    def best_predicted(self) -> Report | None:
        """The highest throughput among the rows that have only a predicted time."""
        rows = self.kinds.get("predicted")
        return self.report(standings.leaders(rows)[0]) if rows else None

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Saving part of a sweep over the file that holds more of it needs `overwrite`."""
        return write_results(ResultTable(self.metadata, self.rows), path, overwrite=overwrite)

    def to_pandas(self) -> Any:
        return import_module("pandas").DataFrame(self._columns())

    def to_csv(self, path: PathLike) -> Path:
        columns = self._columns()
        return write_csv(path, columns, zip(*columns.values(), strict=True))

    def to_html(self, path: PathLike) -> Path:
        """Write a stand-alone page."""
        return import_module("explorer.export.page").export_page(self, path)

    def __repr__(self) -> str:
        kinds = Counter(row.source or row.status for row in self.rows)
        tally = ", ".join(f"{number:,} {kind}" for kind, number in kinds.most_common())
        lines = [
            f"{self.heading}: {len(self):,} row{'' if len(self) == 1 else 's'}"
            + (f" ({tally})" if tally else "")
        ]
        for one in map(self.on, self.gpus) if len(self.gpus) > 1 else [self]:
            lines += standings.verdicts(one.kinds, one.timed, self.metadata)
            if predicted := one.kinds.get("predicted"):  # real rows ran, so they fit
                leader = standings.leaders(predicted)[0]
                lines += filter(None, [why_row_does_not_fit(leader, self._grid, self.metadata)])
        lines += map(str, self.metadata.get("notes", ()))
        if self.gpus and "triton" in self.metadata:
            lines.append("ex.as_triton(results) gives the best few as a list for @triton.autotune.")
        if not self.gpus and self.rows:
            error, alike = Counter(row.error for row in self.rows).most_common(1)[0]
            share = "" if alike == len(self) else f"For {alike:,} of them: "
            lines.append("No row has a time." + (f" {share}{error}" if error else ""))
        if remaining := self._remaining():
            count = "1 point remains" if remaining == 1 else f"{remaining:,} points remain"
            lines.append(f"The sweep is not complete. {count}. {self.metadata.get('stopped') or ''}".rstrip())
        return "\n".join(lines)

    def _repr_mimebundle_(self, **_: Any) -> Any:
        try:
            view = import_module("explorer.widgets.results").ResultsView(self)
        except ImportError:  # no plotly or no ipywidgets here
            return {"text/plain": repr(self)}
        # Spelled out, since the widgets of ipywidgets 7 have no such method.
        widget = {"version_major": 2, "version_minor": 0, "model_id": view.model_id}
        return {"application/vnd.jupyter.widget-view+json": widget, "text/plain": repr(self)}

    def _remaining(self) -> int:
        """Points that have no row. They are counted, since a sweep that is killed leaves no word of it."""
        if "algorithm" not in self.metadata or self.metadata.get("selection"):  # imported, or a chosen part
            return 0
        space = {name: set(map(as_tuples, values)) for name, values in self.metadata.get("space", {}).items()}
        done = {
            tuple(row.parameters[name] for name in space)
            for row in self.rows
            if all(name in row.parameters and row.parameters[name] in space[name] for name in space)
        }
        if points := self.metadata.get("points"):  # an autotuner's list, and not every combination
            return len(set(map(as_tuples, points)) - done)
        return math.prod(map(len, space.values())) - len(done)

    def _of(self, rows: list[Row]) -> "Results":
        return Results(ResultTable(self.metadata | {"selection": True}, rows), self._grid)

    def _columns(self) -> dict[str, list[Any]]:
        """Parameters, then figures. A user's name that one of ours already has gets a suffix."""
        ours = {name: [getattr(row, name) for row in self.rows] for name in _COLUMNS}
        parameters = {
            f"{name} (parameter)" if name in ours else name: [row.parameters.get(name) for row in self.rows]
            for name in self.space
        }
        metrics = {
            f"{name} (metric)" if name in ours or name in parameters else name: [
                (row.metrics or {}).get(name) for row in self.rows
            ]
            for name in dict.fromkeys(name for row in self.rows for name in row.metrics or ())
        }
        return parameters | ours | metrics


def load_results(path: PathLike) -> Results:
    """Open a saved sweep, a Kernel Tuner cache, a T4 results file or the CUTLASS profiler's CSV.

    Times once measured are now recorded.
    """
    return Results(read_results(path))
