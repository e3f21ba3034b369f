"""Tiles within tiles: blocks over the problem, warps in a block, threads in a warp."""

from typing import Any

from explorer.core.report import Report
from explorer.figures import theme
from explorer.units import ceil_div, format_share, round_up

_MOST_LINES = 96
_PANELS = ((0.0, 0.42), (0.5, 0.72), (0.8, 1.0))


def tiles_figure(report: Report, *, height: int = 320) -> theme.Figure:
    if not (report.plan and report.plan.tiling):
        return theme.message("This kernel does not say how it tiles its output.", height=height)
    rows, columns = report.plan.tiling
    counts = ceil_div(rows.extent, rows.block), ceil_div(columns.extent, columns.block)
    waste = 1 - rows.extent * columns.extent / (counts[0] * rows.block * counts[1] * columns.block)
    edge = f"{format_share(waste)} lies past the edge" if waste else "none lies past the edge"
    levels = (
        (f"<b>The output</b>: {counts[0]:,} × {counts[1]:,} block tiles<br>{edge}", "extent", "block"),
        (f"<b>One block</b>: {rows.block} × {columns.block}<br>in warp tiles", "block", "warp"),
        (
            f"<b>One warp</b>: {rows.warp} × {columns.warp}<br>a thread holds {rows.thread} × {columns.thread}",
            "warp",
            "thread",
        ),
    )
    colours = (theme.GLOBAL, theme.SHARED, theme.WARPS, theme.REGISTERS)
    data, shapes, titles, axes = [], [], [], {}
    for index, (title, outer, inner) in enumerate(levels):
        suffix = theme.axis_suffix(index + 1)
        on = {"xref": f"x{suffix}", "yref": f"y{suffix}"}
        (down, across), tile = ([getattr(axis, name) for axis in (rows, columns)] for name in (outer, inner))
        covered = round_up(down, tile[0]), round_up(across, tile[1])
        if covered != (down, across):
            shapes.append(_box(covered, theme.ZERO_FILL, 1) | on)
            shapes.append(_box((down, across), theme.PAPER, 1) | on)
        shapes.append(_box((down, across), colours[index], 0.35) | on)
        shapes.append(_box((min(tile[0], down), min(tile[1], across)), colours[index + 1], 0.9) | on)
        data.append(_lines(covered, tile) | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
        titles.append(theme.panel_title(title, _PANELS[index][0], 1))
        plain = {"showgrid": False, "fixedrange": True}
        axes[f"xaxis{suffix}"] = theme.axis(
            columns.name, domain=_PANELS[index], anchor=f"y{suffix}", range=[0, covered[1]], **plain
        ) | {"tickvals": [0, across], "tickformat": ",d"}
        axes[f"yaxis{suffix}"] = theme.axis(
            "" if index else rows.name, anchor=f"x{suffix}", range=[covered[0], 0], **plain
        ) | {"tickvals": [0, down], "tickformat": ",d"}
    legend = {"first block": theme.SHARED, "first warp": theme.WARPS, "one thread's share": theme.REGISTERS}
    data += theme.legend_entries(legend | ({"computed, then thrown away": theme.ZERO_FILL} if waste else {}))
    layout = theme.layout(height=height, shapes=shapes, annotations=titles, **axes)
    layout["margin"] |= {"t": 40, "r": 20}
    return {"data": data, "layout": layout}


def _box(size: tuple[int, int], colour: str, opacity: float) -> dict[str, Any]:
    corners = {"x0": 0, "y0": 0, "x1": size[1], "y1": size[0]}
    return {
        "type": "rect",
        "fillcolor": colour,
        "opacity": opacity,
        "line": {"width": 0},
        "layer": "below",
    } | corners


def _lines(size: tuple[int, int], tile: list[int]) -> dict[str, Any]:
    """Where tiles are too many to tell apart, only the first few are outlined."""
    x: list[int | None] = []
    y: list[int | None] = []
    for along, (length, step) in enumerate(zip(size, tile, strict=True)):
        step_count = length // step
        for place in (
            *range(0, min(step_count, 1 if step_count > _MOST_LINES else step_count) * step + 1, step),
            length,
        ):
            x += [place, place, None] if along else [0, size[1], None]
            y += [0, size[0], None] if along else [place, place, None]
    line = {"color": theme.MUTED, "width": 1}
    return {"x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip", "showlegend": False}
