"""Memory against one knob, with the others held still, so that its cliffs show."""

from explorer.analysis.analyze import outline, with_resources
from explorer.analysis.scan import choices_with, owner_of
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.figures import theme
from explorer.figures.scales import byte_scale
from explorer.tuning.space import Grid

_LINEAR_RANGE = 50  # past it, the largest values would hide every cliff among the small ones


def scan(report: Report, name: str, *, may_compile: bool = False) -> dict[object, Report | str]:
    """For each of the knob's usual values, the plan or why there is none. Triton's has its sizes only if compiled."""
    problem, config = report.problem, report.config
    assert problem and config
    owner = owner_of(report, name)
    knob = next(knob for knob in owner.knobs() if knob.name == name)
    found: dict[object, Report | str] = {}
    for value in choices_with(knob, owner.value_of(name)):
        try:
            outlined = outline(*Grid(problem, config, {}).at({name: value}), report.device)
            found[value] = with_resources(outlined, may_compile=may_compile) if report.is_triton else outlined
        except ExplorerError as error:
            found[value] = str(error)
    return found


def knob_scan_figure(report: Report, name: str, *, height: int = 300) -> theme.Figure:
    found = scan(report, name)
    found = {
        value: each for value, each in found.items() if isinstance(each, str) or each.shared_bytes is not None
    }
    source = "compiled" if report.is_triton else "exact"
    labels = [theme.text("auto" if value is None else value) for value in found]
    plans = [each.plan if isinstance(each, Report) else None for each in found.values()]
    notes = [theme.wrapped(plan.notes[0]) if plan and plan.notes else "" for plan in plans]
    series = (
        ("global, per call", theme.GLOBAL, "", [plan and plan.workspace.total_bytes for plan in plans]),
        (
            "packed beforehand",
            theme.PERSISTENT,
            "",
            [plan and plan.workspace.persistent_bytes for plan in plans],
        ),
        (
            "shared, per block, compiled" if report.is_triton else "dynamic shared, per block",
            theme.SHARED,
            "2",
            [plan and plan.main_stage.shared_bytes for plan in plans],
        ),
    )
    if not any(size for *_, sizes in series for size in sizes):
        return theme.message(f"No value of {name} asks for workspace or dynamic shared memory.", height=100)
    value = owner_of(report, name).value_of(name)
    here = next((index for index, each in enumerate(found) if each == value), 0)
    illegal = [(index, each) for index, each in enumerate(found.values()) if isinstance(each, str)]
    data, axes, shapes = [], {}, []
    panels = {"2": [0.0, 1.0]} if report.is_triton else {"": [0, 0.58], "2": [0.68, 1]}
    for suffix, domain in panels.items():
        is_first = suffix == next(iter(panels))
        own = [entry for entry in series if entry[2] == suffix]
        scale, unit = byte_scale(max(size or 0 for *_, sizes in own for size in sizes))
        drawn = [size for *_, sizes in own for size in sizes if size]
        is_log = max(drawn, default=0) > _LINEAR_RANGE * min(drawn, default=1)
        if is_log:
            scale, unit = byte_scale(min(drawn))
        on = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "hoverinfo": "text"}
        for title, colour, _, sizes in own:
            hovers = [
                f"{title}: {size or 0:,} bytes, {source if suffix else 'exact'}<br>{note}"
                for size, note in zip(sizes, notes, strict=True)
            ]
            bars = {"type": "bar", "x": labels, "y": [(size or 0) / scale for size in sizes]}
            style = {"marker": {"color": colour}, "showlegend": any(sizes)}
            data.append(on | bars | style | {"name": title, "hovertext": hovers})
        if illegal:
            marks: theme.Trace = {
                "x": [labels[index] for index, _ in illegal],
                "y": [min(drawn) / scale if is_log else 0] * len(illegal),
                "mode": "markers",
                "name": "illegal",
            }
            marks |= {
                "marker": {"symbol": "x", "color": theme.LIMIT},
                "cliponaxis": False,
                "showlegend": is_first,
            }
            data.append(on | marks | {"hovertext": [theme.wrapped(reason) for _, reason in illegal]})
        along = {"type": "category", "showgrid": False, "fixedrange": True, "anchor": f"y{suffix}"}
        caption = theme.text(name) + "; the band marks this config" * is_first
        axes[f"xaxis{suffix}"] = theme.axis(caption, domain=domain, **along)
        empty = "no dynamic shared memory" if suffix else "no workspace"
        linear = theme.axis(unit if drawn else empty, rangemode="nonnegative", showticklabels=bool(drawn))
        axes[f"yaxis{suffix}"] = (theme.log_axis(unit, drawn) if is_log else linear) | {
            "anchor": f"x{suffix}"
        }
        band = {
            "type": "rect",
            "xref": f"x{suffix}",
            "x0": here - 0.5,
            "x1": here + 0.5,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
        }
        shapes.append(
            band | {"fillcolor": theme.CURRENT, "opacity": 0.15, "line": {"width": 0}, "layer": "below"}
        )
    return {
        "data": data,
        "layout": theme.layout(height=height, barmode="stack", showlegend=True, shapes=shapes, **axes),
    }
