"""A trace beside its source, as HTML: heat in the margin, each line's counts, and findings on their lines."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import groupby, pairwise

from explorer.core.trace import Counts, Line, Trace
from explorer.explanations.traces import coverage, faults, remarks
from explorer.figures import theme
from explorer.hardware.occupancy import SCHEDULERS
from explorer.units import format_share

HEAT = (
    "A bar is the line's share of the work, where a sector, a wavefront and four instructions count alike. "
    "Its orange part is what coalescing, or freedom from bank conflicts, would save."
)
_LIMIT, _CURRENT = f"var(--te-limit,{theme.LIMIT})", f"var(--te-current,{theme.CURRENT})"
_CELL = "padding:1px 8px;border:0;max-width:none;white-space:nowrap;vertical-align:top;text-align:"
_CODE = "left;width:100%;white-space:pre-wrap;overflow-wrap:anywhere;font-family:var(--jp-code-font-family,monospace)"
_ALERT = f"padding:2px 8px;border-left:3px solid {_LIMIT};background:{theme.LIMIT}18"
_HEADINGS = ("Instructions", "Lanes", "Sectors", "Wavefronts")
_LONGEST_WHOLE = 400  # lines; of a longer source, only those near one that ran
_LONGEST_LINE = 400  # letters


def trace_html(trace: Trace) -> str:
    """With only the lines that ran, stage by stage."""
    parts = [f"<b>{escape(trace.title)}</b>", *(_paragraph(each, _ALERT) for each in faults(trace))]
    parts += map(_paragraph, remarks(trace))
    stages = [(name, list(lines)) for name, lines in groupby(trace.lines, lambda line: line.stage)]
    for name, lines in stages:
        texts = {line.line: line.text for line in lines}
        parts.append(_table(trace, name, lines, texts, has_findings=False))
    return _framed([*parts, _paragraph(HEAT, "opacity:.65")])


def source_html(trace: Trace, code: str) -> str:
    """The whole source of a trace's one stage. A row's `data-line` is its number."""
    texts = numbered_lines(code)
    if len(texts) > _LONGEST_WHOLE:
        near = {line.line + step for line in trace.lines for step in range(-3, 4)}
        texts = {number: text for number, text in texts.items() if number in near}
    texts = {line.line: "" for line in trace.lines} | texts
    table = _table(trace, "Source", trace.lines, texts, has_findings=True)
    return _framed([table, _paragraph(f"{coverage(trace)} {HEAT}", "opacity:.65")])


def numbered_lines(code: str) -> dict[int, str]:
    """With one blank line for each run of them, as between the Triton functions of a long file."""
    lines = code.rstrip().split("\n")
    pairs = enumerate(pairwise(["", *lines]), 1)
    return {number: line for number, (above, line) in pairs if line.strip() or above.strip()}


def _table(
    trace: Trace, title: str, lines: Sequence[Line], texts: Mapping[int, str], *, has_findings: bool
) -> str:
    by_number, whole = {line.line: line for line in lines}, max(1.0, _work(trace.totals))
    headings = [
        f'<th colspan="2" style="{_CELL}left">{escape(trace.source)}</th>',
        f'<th style="{_CELL}left">{escape(title)}</th>',
        *(f'<th style="{_CELL}right">{name}</th>' for name in _HEADINGS),
    ]
    rows = [f"<tr>{''.join(headings)}</tr>"]
    for number, text in sorted(texts.items()):
        line = by_number.get(number)
        cells = [
            f'<td style="{_CELL}left">{_bar(line, whole) if line else ""}</td>',
            f'<td style="{_CELL}right;opacity:.65">{number or ""}</td>',
            f'<td style="{_CELL}{_CODE}">{escape(text[:_LONGEST_LINE])}{"…" * (len(text) > _LONGEST_LINE)}</td>',
            *(f'<td style="{_CELL}right">{each}</td>' for each in (_figures(line) if line else [""] * 4)),
        ]
        clickable = ' tabindex="0"' if has_findings and line and line.accesses else ""
        rows.append(f'<tr data-line="{number}"{clickable} style="background:none">{"".join(cells)}</tr>')
        rows += _findings(trace, number) if has_findings else ()
    style = "width:100%;margin:4px 0;border-collapse:collapse;table-layout:auto;font-size:12px;color:inherit"
    return f'<table style="{style}">{"".join(rows)}</table>'


def _findings(trace: Trace, number: int) -> Iterator[str]:
    for each in trace.findings:
        if number in (each.line, each.other_line):
            text = each.message if number == each.line else f"with line {each.line}."
            words = _paragraph(f"{each.kind.capitalize()}: {text}", _ALERT)
            yield f'<tr><td colspan="2"></td><td colspan="5" style="{_CELL}left;white-space:normal">{words}</td></tr>'


def _work(counts: Counts) -> float:
    """Roughly in clocks of an SM, whose schedulers each issue an instruction a clock."""
    return counts.sectors + counts.wavefronts + counts.instructions / SCHEDULERS


def _bar(line: Line, whole: float) -> str:
    share, wasted = _work(line) / whole, sum(max(0, each.cost - each.least) for each in line.accesses) / whole
    parts = "".join(
        f'<span style="width:{part:.1%};background:{colour}"></span>'
        for part, colour in ((share - wasted, _CURRENT), (wasted, _LIMIT))
    )
    style = "display:flex;width:90px;height:11px;margin-top:3px;background:#8882"
    return f'<div title="{escape(format_share(share))} of the work" style="{style}">{parts}</div>'


def _figures(line: Line) -> list[str]:
    def against(cost: int, least: int) -> str:
        excess = f' <b style="color:{_LIMIT}">(least {least:,})</b>' if cost > 1.05 * least else ""
        return f"{cost:,}{excess}" if cost else ""

    return [
        f"{line.instructions:,}",
        f"{line.active_lanes:.1f}".removesuffix(".0"),
        against(line.sectors, line.fewest_sectors),
        against(line.wavefronts, line.ideal_wavefronts),
    ]


def _paragraph(text: str, style: str = "") -> str:
    return f'<p style="margin:4px 0;{style}">{escape(text)}</p>'


def _framed(parts: Sequence[str]) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="line-height:1.4">{"".join(parts)}</div>'
