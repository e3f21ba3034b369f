"""A verdict as HTML that needs no script and no live kernel."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from explorer.course.cases import size_label
from explorer.course.verdict import Verdict
from explorer.figures import theme
from explorer.figures.output_map import output_map
from explorer.figures.verdict_pictures import CODE, access_picture, finding_picture, goal_bars
from explorer.units import format_time

_LONGEST_WHOLE, _NEAR = 30, 5  # lines; of a longer source, only those near a marked one
_LONGEST_LINE = 400  # letters
_TITLES = {
    "does not compile": "It cannot be launched",
    "does not finish": "It does not finish",
    "fault": "It has a fault",
    "wrong output": "It leaves wrong values",
    "misses a goal": "It is right, but misses a goal",
}


def verdict_html(verdict: Verdict) -> str:
    colour = {"passed": theme.SHARED, "not checked": theme.MUTED}.get(verdict.outcome, theme.LIMIT)
    title = _TITLES.get(verdict.outcome, "") + f" at {verdict.size}" * bool(verdict.size)
    parts = [
        f'<div style="font-size:1.1em"><b>{verdict.heading}</b> {escape(title)}{"." * bool(title)}</div>',
        _paragraph(verdict.message, "white-space:pre-wrap"),
        _paragraph(verdict.mistake, "font-weight:600"),
        _paragraph(verdict.meaning),
        _paragraph(_time_sentence(verdict)),
        _source(verdict) if verdict.outcome in _TITLES and verdict.source.strip() else "",
        *_pictures(verdict),
        _hints(verdict.exercise.hints) if not verdict.passed else "",
    ]
    if solution := verdict.exercise.solution:
        lead = "Compare with a worked solution" if verdict.passed else "A worked solution"
        parts.append(
            _folded(lead, f'<pre style="{CODE};margin:4px 0;overflow:auto">{escape(solution)}</pre>')
        )
    style = f"border-left:4px solid {colour};padding:4px 12px;max-width:62em;line-height:1.45;min-width:0"
    return f'<div class="te-verdict tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _time_sentence(verdict: Verdict) -> str:
    exercise = verdict.exercise
    if not verdict.passed or exercise.timed_size is None:
        return ""
    size = size_label(exercise, exercise.timed_size)
    if verdict.timing is None:
        return f"It has no predicted time at {size}, where its trace shows a fault or does not reach the end."
    time = format_time(verdict.timing.microseconds)
    return f"At {size} it would take about {time} on {exercise.device.name} (predicted)."


def _pictures(verdict: Verdict) -> Iterator[str]:
    if verdict.finding:
        yield finding_picture(verdict.finding, verdict.source.split("\n"))
    if verdict.output:
        yield output_map(verdict.output)
    if verdict.goal and verdict.trace:
        yield goal_bars(verdict.goal, verdict.goal.of(verdict.trace.totals))
    if verdict.access:
        yield access_picture(verdict.access, verdict.lines[0])


def _source(verdict: Verdict) -> str:
    lines = list(enumerate(verdict.source.rstrip().split("\n"), 1))
    lines = lines[next((index for index, (_, text) in enumerate(lines) if text.strip()), 0) :]
    if len(lines) > _LONGEST_WHOLE:
        lines = [
            each for each in lines if any(abs(each[0] - line) <= _NEAR for line in verdict.lines or [_NEAR])
        ]
    rows, last = [], 0
    for number, text in lines:
        is_marked = number in verdict.lines
        mark = f' data-marked="{number}" style="display:flex;background:{theme.LIMIT}30"'
        opening = f"<div{mark}>" if is_marked else '<div style="display:flex">'
        rows += ['<div style="padding-left:3em;opacity:.6">⋮</div>'] * (0 < last < number - 1)
        rows.append(
            f'{opening}<span style="flex:none;width:4em;padding-right:1em;text-align:right;user-select:none;'
            f'opacity:{1 if is_marked else 0.6}">{"▶ " * is_marked}{number}</span>'
            f'<span style="white-space:pre-wrap;overflow-wrap:anywhere">{escape(text[:_LONGEST_LINE])}</span></div>'
        )
        last = number
    return f'<div style="{CODE};margin:8px 0;padding:4px 0;background:#8881">{"".join(rows)}</div>'


def _hints(hints: Sequence[str]) -> str:
    """Each is folded inside the one before it."""
    inner = ""
    for number, hint in reversed(list(enumerate(hints, 1))):
        inner = _folded(f"Hint {number} of {len(hints)}", _paragraph(hint, "padding-left:1.1em") + inner)
    return inner


def _folded(summary: str, body: str) -> str:
    return (
        f'<details style="margin:4px 0"><summary style="cursor:pointer">{summary}</summary>{body}</details>'
    )


def _paragraph(text: str, style: str = "") -> str:
    words = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text))
    return f'<p style="margin:4px 0;overflow-wrap:anywhere;{style}">{words}</p>' if text else ""
