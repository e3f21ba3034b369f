"""Global scratch slot by slot, and a block's shared memory part by part against its limit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from explorer.core.report import Report
from explorer.core.workspace import Slot
from explorer.figures import theme
from explorer.figures.scales import byte_scale
from explorer.units import format_bytes

SLACK = "alignment slack"
PART_COLOURS: dict[Any, str] = {**theme.SLOT_COLOURS, SLACK: theme.SLACK}
_ROWS = ((0.72, 0.92), (0.47, 0.61), (0.0, 0.2))  # per call, packed beforehand, shared


class Part(NamedTuple):
    name: str
    kind: str
    size: int


def parts_of(slots: Sequence[Slot], total: int) -> list[Part]:
    """The innermost slots, with like ones merged, and the slack between them. They add up to `total`."""
    sizes: Counter[tuple[str, str]] = Counter()
    for name, kind, size in _leaves(slots, 1):
        sizes[name, kind] += size
    sizes[SLACK, SLACK] = total - sum(sizes.values())
    return [Part(name, kind, size) for (name, kind), size in sizes.items() if size > 0]


def _leaves(slots: Sequence[Slot], copies: int) -> Iterator[Part]:
    for slot in slots:
        count = copies * slot.copies
        if slot.children:
            yield from _leaves(slot.children, count)
            continue
        yield Part(slot.name, slot.kind, count * (slot.size - sum(size for _, size in slot.scattered)))
        for kind, size in slot.scattered:
            yield Part(slot.name, kind, count * size)


def shared_parts(report: Report) -> list[Part]:
    assert report.plan
    stage = report.plan.main_stage
    static = report.resources.shared_bytes - stage.shared_bytes if report.resources else 0
    rest = "Triton's buffers" if report.is_triton else "static"
    return [Part(name, "data", size) for name, size in (*stage.shared, (rest, static)) if size > 0]


def workspace_figure(report: Report, before: Report | None = None, *, height: int = 290) -> theme.Figure:
    """A thin line under a bar shows how long it was in `before`."""
    if not (report.plan and report.device):
        return theme.message("An imported row has no workspace.", height=height)
    if report.shared_bytes is None:
        return theme.message("Triton decides the shared memory when it compiles.", height=height)
    workspace, limit = report.plan.workspace, report.device.shared_per_block
    now = _totals(report)
    was = _totals(before) if before and before.shared_bytes is not None else now
    rows = (
        ("Global, per call", parts_of(workspace.slots, workspace.total_bytes), theme.GLOBAL),
        (
            "Packed beforehand",
            parts_of(workspace.persistent_slots, workspace.persistent_bytes),
            theme.PERSISTENT,
        ),
        ("Shared, per block", shared_parts(report), theme.SHARED),
    )
    largest = max(*now[:2], *was[:2], 1024)
    shared_span = min(limit, max(4 * now[2], 2 * was[2], 8192))  # or a small tile would be a sliver
    scales = (byte_scale(largest),) * 2 + (byte_scale(shared_span),)

    data, notes, axes = [], [], {}
    for row, (title, parts, colour) in enumerate(rows):
        on = {"xaxis": "x2" if row == 2 else "x", "yaxis": f"y{row + 1}" if row else "y"}
        data += [_bar(part, colour, scales[row][0]) | on for part in parts]
        if was[row] != now[row]:
            data.append(_former_length(was[row], scales[row][0]) | on)
        size = format_bytes(now[row]) if now[row] else "none"
        notes.append(_note(f"{title}: <b>{size}</b>", x=0, y=_ROWS[row][1]))
        axes[f"yaxis{row + 1 if row else ''}"] = {
            "domain": _ROWS[row],
            "visible": False,
            "range": [-0.8, 0.5],
        }

    ticks = {"fixedrange": True, "showgrid": False, "ticks": "outside", "ticklen": 3, "showline": True}
    axes["xaxis"] = theme.axis(
        ticksuffix=f" {scales[0][1]}",
        nticks=4,
        anchor="y2",
        range=[0, 1.02 * largest / scales[0][0]],
        **ticks,
    )
    caption = f"{scales[2][1]}, of a limit of {format_bytes(limit)}"
    axes["xaxis2"] = theme.axis(caption, anchor="y3", range=[0, 1.02 * shared_span / scales[2][0]], **ticks)
    data.append(_limit_mark(limit, scales[2][0]))
    data += _legend([part for _, parts, _ in rows for part in parts])
    data.append({"type": "bar", "x": [0], "y": [0], "orientation": "h", "yaxis": "y2", "showlegend": False})
    layout = theme.layout("Workspace", height=height, barmode="stack", annotations=notes, **axes)
    layout |= {"uniformtext": {"minsize": 10, "mode": "hide"}, "dragmode": False, "showlegend": True}
    layout["legend"] |= {
        "font": {"size": 10},
        "traceorder": "normal",
        "itemclick": False,
        "itemdoubleclick": False,
    }
    return {"data": data, "layout": layout}


def _totals(report: Report) -> tuple[int, int, int]:
    assert report.workspace
    return report.workspace.total_bytes, report.workspace.persistent_bytes, report.shared_bytes or 0


def _bar(part: Part, colour: str, scale: float) -> dict[str, Any]:
    is_data = part.kind == "data"
    name = theme.text(part.name if is_data or part.kind == SLACK else f"{part.name}, {part.kind}")
    return {
        "type": "bar",
        "orientation": "h",
        "x": [part.size / scale],
        "y": [0],
        "width": 1,
        "name": name,
        "marker": {
            "color": colour if is_data else PART_COLOURS[part.kind],
            "line": {"color": theme.PAPER, "width": 1 if is_data else 0},  # an outline would hide a sliver
        },
        "text": name,
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "hovertext": f"{name}<br>{format_bytes(part.size)} ({part.size:,} bytes)",
        "hoverinfo": "text",
        "showlegend": False,
    }


def _former_length(size: int, scale: float) -> dict[str, Any]:
    line = {"mode": "lines", "line": {"color": theme.MUTED, "width": 3}, "showlegend": False}
    return {
        "x": [0, size / scale],
        "y": [-0.68] * 2,
        "hovertext": f"was {format_bytes(size)}",
        "hoverinfo": "text",
    } | line


def _limit_mark(limit: int, scale: float) -> dict[str, Any]:
    place = {"x": [limit / scale] * 2, "y": [-0.8, 0.5], "xaxis": "x2", "yaxis": "y3", "mode": "lines"}
    words = {"name": f"limit {format_bytes(limit)}", "hoverinfo": "name", "showlegend": False}
    return {"line": {"color": theme.LIMIT, "width": 2}, **place, **words}


def _legend(parts: Sequence[Part]) -> list[dict[str, Any]]:
    """Padding can be too thin to see, so its entry gives its size."""
    sizes: Counter[str] = Counter()
    for part in parts:
        sizes[part.kind] += part.size
    return theme.legend_entries(
        {f"{kind} {format_bytes(size)}": PART_COLOURS[kind] for kind, size in sizes.items() if kind != "data"}
    )


def _note(text: str, **place: float) -> dict[str, Any]:
    anchors = {"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom", "xshift": -2}
    return {"text": text, "showarrow": False, **anchors, **place}
