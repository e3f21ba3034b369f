"""The configs tried so far, against the vendor's library and the roofline."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from explorer.core.report import Peer, Report
from explorer.figures import theme
from explorer.figures.scales import rate_scale
from explorer.sources import Source
from explorer.units import format_rate, format_time

_HEADROOM = 5  # a roofline further above the data than this would flatten it, so it is only named


class Trial(NamedTuple):
    report: Report
    hover: str  # made once, since every repaint draws every trial

    @classmethod
    def of(cls, report: Report) -> Self:
        timing, rate = report.timing, report.throughput
        assert timing and rate and report.problem and report.device
        figures = f"<b>{format_rate(rate.per_second, rate.unit)}</b>, {format_time(timing.microseconds)}"
        where = theme.wrapped(f"{report.problem.title}, on {report.device.name}", 36)
        return cls(
            report, f"{figures}, {timing.source}<br>{where}<br>{theme.wrapped(repr(report.config), 36)}"
        )


def rate_at(report: Report, microseconds: float) -> float:
    """The throughput that the report's problem would have at that time."""
    assert report.throughput and report.timing
    return report.throughput.per_second * report.timing.microseconds / microseconds


def throughput_figure(
    trials: Sequence[Trial],
    report: Report,
    *,
    pinned: Report | None = None,
    peers: Sequence[Peer] = (),
    advice: str | None = None,
    floor_microseconds: float | None = None,
    height: int = 290,
) -> theme.Figure:
    """A point's `customdata` is its index in `trials`. `advice` stands in for a missing vendor line."""
    timing, rate = report.timing, report.throughput
    if not (timing and rate):
        return theme.message(report.missing.get("timing", "There is no time to show."), height=height)
    rates = [
        rate_at(trial.report, trial.report.timing.microseconds) for trial in trials if trial.report.timing
    ]
    vendor = rate_at(report, peers[0].timing.microseconds) if peers else 0.0
    roof = rate_at(report, floor_microseconds) if floor_microseconds else 0.0
    slow, fast = timing.microseconds + timing.spread / 2, timing.microseconds - timing.spread / 2
    fast, slow = timing.band or (max(fast, timing.microseconds / 2), slow)
    highest = max(*rates, rate.per_second, vendor)
    top = 1.12 * max(highest, roof) if 0 < roof <= _HEADROOM * highest else 1.5 * highest
    scale, unit = rate_scale(top, rate.unit)

    data, shapes, notes = [], [], []
    for (colour, source), indices in _groups(trials, report, pinned).items():
        size = {theme.CURRENT: 12, theme.PINNED: 10}.get(colour, 7)
        symbol = "diamond" if colour == theme.PINNED else "circle"
        points: theme.Trace = {
            "mode": "markers",
            "x": [index + 1 for index in indices],
            "y": [rates[index] / scale for index in indices],
            "customdata": indices,
            "hovertext": [trials[index].hover for index in indices],
            "hoverinfo": "text",
            "marker": theme.point_marker(colour, source, symbol=symbol, size=size),
        }
        if colour == theme.CURRENT:
            above, below = rate_at(report, fast) - rate.per_second, rate.per_second - rate_at(report, slow)
            points["error_y"] = {"array": [above / scale], "arrayminus": [below / scale], "symmetric": False}
            points["error_y"] |= {"color": colour, "thickness": 1, "width": 3}
        data.append(points)

    if roof:
        label = f"roofline, {format_rate(roof, rate.unit)}"
        if roof < top:
            shapes.append(_level(roof / scale, {"color": theme.MUTED, "width": 1.5, "dash": "dot"}))
        place = min(roof, 0.92 * top) / scale
        notes.append(_note(label if roof < top else f"↑ {label}", theme.MUTED, x=0, xanchor="left", y=place))
    if peers:
        peer = peers[0]
        shapes.append(_level(vendor / scale, theme.line(theme.VENDOR, peer.timing.source)))
        label = f"{theme.text(peer.name)}, {format_rate(vendor, rate.unit)}, {peer.timing.source}"
        is_crowded = abs(roof - vendor) < 0.08 * top
        notes.append(
            _note(
                label,
                theme.VENDOR,
                x=1,
                xanchor="right",
                y=vendor / scale,
                yanchor="top" if is_crowded else "bottom",
            )
            | {"hovertext": theme.wrapped(f"{peer.detail}: {format_time(peer.timing.microseconds)}", 36)}
        )
    caption = "configs tried; click one"
    if advice and not peers:
        caption += f"<br><span style='font-size:10px'>{theme.wrapped(advice, 40)}</span>"
    count = max(8, len(trials))
    layout = theme.layout(
        "Throughput",
        height=height,
        xaxis=theme.axis(
            caption, range=[0.5 - count / 50, count * 1.02 + 0.5], showgrid=False, fixedrange=True
        ),
        yaxis=theme.axis(unit, range=[0, top / scale], fixedrange=True),
        shapes=shapes,
        annotations=notes,
        showlegend=False,
    )
    return {"data": data, "layout": layout}


def is_same_run(first: Report, second: Report) -> bool:
    caches = [report.timing and report.timing.cache for report in (first, second)]
    return _is_same_task(first, second) and first.config == second.config and caches[0] == caches[1]


def _is_same_task(first: Report, second: Report) -> bool:
    return first.problem == second.problem and first.device == second.device


def _groups(
    trials: Sequence[Trial], report: Report, pinned: Report | None
) -> dict[tuple[str, Source], list[int]]:
    """Trials of another problem or GPU are paler. This config comes last, and so lies on top."""
    groups: dict[tuple[str, Source], list[int]] = {}
    for index, (tried, _) in enumerate(trials):
        assert tried.timing
        colour = theme.MUTED if _is_same_task(tried, report) else theme.SLACK
        if pinned and is_same_run(tried, pinned):
            colour = theme.PINNED
        if is_same_run(tried, report):
            colour = theme.CURRENT
        groups.setdefault((colour, tried.timing.source), []).append(index)
    order = (theme.SLACK, theme.MUTED, theme.PINNED, theme.CURRENT)
    return dict(sorted(groups.items(), key=lambda group: order.index(group[0][0])))


def _level(y: float, line: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": y,
        "y1": y,
        "line": line,
        "layer": "below",
    }


def _note(text: str, colour: str, **place: Any) -> dict[str, Any]:
    font = {"color": colour, "size": 10}
    return {"text": text, "showarrow": False, "font": font, "xref": "paper", "yanchor": "bottom", **place}
