"""A comparison as text, as an HTML table and as records. Each cell has a time with its source, or a reason."""

import textwrap
from html import escape
from typing import TYPE_CHECKING, Any

from explorer.analysis.analyze import why_it_does_not_fit
from explorer.analysis.vendor_leads import VENDOR_LEADS
from explorer.core.report import Report
from explorer.explanations import words
from explorer.tuning.comparison import Outcome
from explorer.units import format_bytes, format_rate, format_time

if TYPE_CHECKING:
    from explorer.tuning.compare import Comparison

_WIDTH = 110
_CELL = "text-align:left;vertical-align:top;padding:4px 18px 4px 0;max-width:24em"


def fits(report: Report) -> bool:
    """In its GPU's memory."""
    return not (report.plan and report.device and why_it_does_not_fit(report.plan, report.device))


def figures(report: Report | None) -> tuple[str, str, str] | None:
    """Its time, its throughput and their source."""
    if not (report and (timing := report.timing)):
        return None
    rate = report.throughput and format_rate(report.throughput.per_second, report.throughput.unit)
    at_least, at_most = ("at least ", "at most ") if timing.is_bound else ("", "")
    return (
        at_least + format_time(timing.microseconds) + " if it fitted" * (not fits(report)),
        at_most + rate if rate else "",
        words.source_of(timing),
    )


def reason(cell: Outcome) -> str:
    """Why it has no time."""
    return cell.report.missing.get("timing", "") if cell.report else cell.remark


def remarks(comparison: "Comparison") -> list[str]:
    best, found = comparison.best, []
    if len(best) > 1:
        times = (f"{gpu} ({shown[0]})" for gpu, report in best.items() if (shown := figures(report)))
        found.append(f"Fastest first: {', '.join(times)}.")
    if any(report.timing and report.timing.uncalibrated for report in best.values()):
        found.append(
            "The model was not checked where a time says uncalibrated, so small differences mean little."
        )
    for gpu, report in best.items():
        notes = report.plan.notes if report.plan else ()
        found += [f"{gpu}: {note}" for note in notes if note in VENDOR_LEADS]
    for gpu, row in comparison.cells.items():
        found += [f"{gpu}: {cell.remark}" for cell in row.values() if cell.report and cell.remark]
        needs = [
            f"{label} needs {format_bytes(cell.report.plan.memory_bytes)}"
            for label, cell in row.items()
            if cell.report and cell.report.plan and not fits(cell.report)
        ]
        if needs:
            has = format_bytes(next(iter(row.values())).case.device.memory_bytes)
            found.append(f"{gpu} has {has} of memory, and {words.listed(needs)}.")
    return found


def as_text(comparison: "Comparison") -> str:
    best, lines = comparison.best, [comparison.problem.title]
    shown = [figures(cell.report) for row in comparison.cells.values() for cell in row.values()]
    time_width, rate_width = (
        max((len(each[place]) for each in shown if each), default=0) for place in (0, 1)
    )
    gpu_width, config_width = (max(map(len, names)) + 2 for names in (comparison.gpus, comparison.configs))
    for gpu, row in comparison.cells.items():
        for index, (label, cell) in enumerate(row.items()):
            start = f"  {'' if index else gpu:<{gpu_width}}{label:<{config_width}}"
            if own := figures(cell.report):
                mark = "  fastest" * (len(row) > 1 and cell.report is best[gpu])
                lines.append(f"{start}{own[0]:>{time_width}}  {own[1]:>{rate_width}}  [{own[2]}]{mark}")
            else:
                wrapped = textwrap.wrap(reason(cell), max(50, _WIDTH - len(start)))
                lines.append(start + f"\n{' ' * len(start)}".join(wrapped))
    return "\n".join([*lines, *(textwrap.fill(remark, _WIDTH) for remark in remarks(comparison))])


def as_html(comparison: "Comparison") -> str:
    best = comparison.best

    def line(heading: str, tag: str, cells: list[str]) -> str:
        rest = "".join(f'<{tag} style="{_CELL}">{cell}</{tag}>' for cell in cells)
        return f'<tr><th style="{_CELL};white-space:nowrap">{escape(heading)}</th>{rest}</tr>'

    def content(cell: Outcome, gpu: str) -> str:
        if not (own := figures(cell.report)):
            return f'<span style="opacity:.75">{escape(reason(cell))}</span>'
        text = escape(", ".join(filter(None, own[:2])))
        text = f"<b>{text}</b>" if cell.report is best[gpu] and len(comparison.configs) > 1 else text
        hover = escape(repr(cell.report and cell.report.config))
        return f'<span title="{hover}">{text}</span><br><small style="opacity:.75">{escape(own[2])}</small>'

    head = line("", "th", list(map(escape, comparison.configs)))
    body = "".join(
        line(gpu, "td", [content(cell, gpu) for cell in row.values()])
        for gpu, row in comparison.cells.items()
    )
    key = ["Bold is the fastest on its GPU."] if best and len(comparison.configs) > 1 else []
    notes = "".join(
        f'<p style="margin:4px 0">{escape(remark)}</p>' for remark in [*key, *remarks(comparison)]
    )
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="line-height:1.4"><b>{escape(comparison.problem.title)}</b>'
        '<div style="overflow-x:auto"><table style="margin:8px 0;table-layout:auto;border-collapse:collapse">'
        f"<thead>{head}</thead><tbody>{body}</tbody></table></div>{notes}</div>"
    )


def records(comparison: "Comparison") -> list[dict[str, Any]]:
    best, found = comparison.best, []
    for gpu, row in comparison.cells.items():
        for label, cell in row.items():
            report = cell.report or Report()
            timing, rate, fit, workspace = (
                report.timing,
                report.throughput,
                report.occupancy,
                report.workspace,
            )
            found.append(
                {
                    "gpu": gpu,
                    "config": label,
                    "algorithm": type(cell.case.configs[0]).__name__,
                    "microseconds": timing and timing.microseconds,
                    "throughput": rate and rate.per_second,
                    "source": timing and timing.source,
                    "uncalibrated": bool(timing and timing.uncalibrated),
                    "is_bound": bool(timing and timing.is_bound),
                    "is_fastest": report is best.get(gpu),
                    "occupancy": fit and fit.fraction,
                    "workspace_bytes": workspace and workspace.total_bytes,
                    "fits": cell.report and fits(cell.report),
                    "reason": "" if timing else reason(cell),
                }
            )
    return found
