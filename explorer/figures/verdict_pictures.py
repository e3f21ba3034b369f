"""The pictures of a fault and of a missed goal, as plain HTML and SVG in the page's own ink."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from explorer.core.trace import LineAccess
from explorer.course.goals import Goal
from explorer.explanations.words import count
from explorer.figures import theme
from explorer.hardware.banks import BANKS, LANES, SECTOR_BYTES, WORD_BYTES, phases, touched_sectors
from explorer.ptx.findings import Finding, Touch

CODE = "font-family:var(--jp-code-font-family,monospace);font-size:12px"
IDLE = "#88888840"
# For each kind of finding: what is said of the threads that are in order, and of those that are not.
_LEGENDS = {
    "out of bounds": ("inside the array", "outside it"),
    "misaligned": ("aligned", "misaligned"),
    "uninitialised": ("written before", "never written"),
    "divergent barrier": ("waits at this barrier", "does not come to it"),
}
_SECTORS_IN_A_ROW = 8


def captioned(caption: str, body: str, legend: Mapping[str, str]) -> str:
    keys = "".join(
        f'<span style="white-space:nowrap"><span style="display:inline-block;width:10px;height:10px;'
        f'background:{colour}"></span> {escape(name)}</span>'
        for name, colour in legend.items()
    )
    return (
        f'<div class="te-picture" style="margin:10px 0;font-size:12px"><div style="margin-bottom:4px">'
        f"{escape(caption)}</div>{body}"
        f'<div style="display:flex;flex-wrap:wrap;gap:0 14px;margin-top:4px">{keys}</div></div>'
    )


def svg(width: float, height: float, shapes: Iterable[str]) -> str:
    return (
        f'<svg role="img" viewBox="0 0 {width:g} {height:g}" fill="currentColor" font-size="10" '
        f'style="display:block;width:{width:g}px;max-width:100%;height:auto;margin:0">{"".join(shapes)}</svg>'
    )


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{colour}"/>'


def label(x: float, y: float, text: object, anchor: str = "middle") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(str(text))}</text>'


def finding_picture(finding: Finding, source: Sequence[str]) -> str:
    if not finding.touches:
        return ""
    return _race(finding.touches, source) if finding.kind == "race" else _neighbours(finding)


def _neighbours(finding: Finding) -> str:
    """A row of threads, each over the element that it touches."""
    first, columns = finding.touches[0], []
    for before, each in zip((first, *finding.touches), finding.touches, strict=False):
        edge = "2px dashed currentColor" if each.is_faulty != before.is_faulty else "2px solid transparent"
        place = each.place or ("absent" if each.is_faulty else "waits")
        columns.append(
            f'<div style="text-align:center;padding:0 3px;border-left:{edge}">'
            f"{escape(each.thread.partition(' of ')[0])}<br>↓"
            f"{_tile(escape(place), theme.LIMIT if each.is_faulty else theme.GLOBAL)}</div>"
        )
    block = first.thread.partition(" of ")[2] or "the block"
    what = f"the element that each {first.verb} on" if first.place else "the barrier on"
    return captioned(
        f"Some threads of {block}, and {what} line {finding.line}:",
        f'<div style="display:flex;flex-wrap:wrap;row-gap:6px">{"".join(columns)}</div>',
        dict(zip(_LEGENDS[finding.kind], (theme.GLOBAL, theme.LIMIT), strict=True)),
    )


def _race(touches: Sequence[Touch], source: Sequence[str]) -> str:
    def side(touch: Touch) -> str:
        text = "".join(source[touch.line - 1 : touch.line]).strip()[:200]
        words = f'<b>{escape(touch.thread)}</b>, on line {touch.line}<div style="{CODE}">{escape(text)}</div>'
        return f'<div style="flex:1 1 12em;padding:4px 8px;background:#8881;overflow-wrap:anywhere">{words}</div>'

    one, other = touches
    middle = f"<div>{one.verb} →</div>{_tile(escape(one.place), theme.LIMIT)}<div>← {other.verb}</div>"
    return captioned(
        "Two threads and one element. Either may get there first:",
        f'<div style="display:flex;flex-wrap:wrap;align-items:center;gap:8px">{side(one)}{middle}{side(other)}</div>',
        {},
    )


def _tile(html: str, colour: str) -> str:
    return (
        f'<div style="{CODE};padding:3px 5px;border:1.5px solid {colour};background:{colour}40">{html}</div>'
    )


def goal_bars(goal: Goal, reached: int) -> str:
    shapes, longest = [], max(reached, goal.limit)
    for row, (name, value, colour) in enumerate(
        (("yours", reached, theme.LIMIT), ("goal", goal.limit, theme.SHARED))
    ):
        length = max(1, 400 * value / longest)
        shapes += [label(34, 16 * row + 10, name, "end"), box(40, 16 * row, length, 13, colour)]
        shapes.append(label(45 + length, 16 * row + 10, f"{value:,}", "start"))
    return captioned(f"The goal is {goal} (traced):", svg(520, 30, shapes), {})


def access_picture(access: LineAccess, line: int) -> str:
    """Only of a wasteful one: the lanes of any other say nothing about the count."""
    if access.cost <= access.least:
        return ""
    lead = f"One warp's dearest {access.kind} of {access.array} on line {line}"
    return _banks(access, lead) if access.is_shared else _sectors(access, lead)


def _banks(access: LineAccess, lead: str) -> str:
    addresses, size, left, top, pitch = access.worst.addresses, access.worst.access_bytes, 52, 28, 9
    shapes = [box(left, top, BANKS * pitch, LANES * pitch, "#8882")]
    for tick in (0, 8, 16, 24, 31):
        shapes += [
            label(left + (tick + 0.5) * pitch, top - 4, tick),
            label(left - 4, top + tick * pitch + 8, tick, "end"),
        ]
    shapes += [label(left + BANKS * pitch / 2, 9, "bank"), label(0, top + 12.5 * pitch, "lane", "start")]
    served = phases(addresses, size)
    for phase in served:
        for lane in phase.lanes:
            first = (addresses[lane] or 0) // WORD_BYTES
            for bank in (word % BANKS for word in range(first, first + max(1, size // WORD_BYTES))):
                colour = theme.LIMIT if len(phase.words[bank]) > 1 else theme.SHARED
                shapes.append(box(left + bank * pitch, top + lane * pitch, pitch - 1, pitch - 1, colour))
    return captioned(
        f"{lead} takes {sum(phase.ways for phase in served)} passes, where {len(served)} would do (traced):",
        svg(left + BANKS * pitch + 6, top + LANES * pitch, shapes),
        {"served at once": theme.SHARED, "waits: its bank has another word to give": theme.LIMIT},
    )


def _sectors(access: LineAccess, lead: str) -> str:
    addresses, size, scale, pitch = access.worst.addresses, access.worst.access_bytes, 2.5, 88
    corners = {
        sector: (index % _SECTORS_IN_A_ROW * pitch, index // _SECTORS_IN_A_ROW * 32 + 12)
        for index, sector in enumerate(touched_sectors(addresses, size))
    }
    shapes, lanes = (
        [],
        {address: lane for lane, address in reversed(list(enumerate(addresses))) if address is not None},
    )
    for sector, (x, y) in corners.items():
        first = min(lane for address, lane in lanes.items() if address // SECTOR_BYTES == sector)
        shapes += [
            box(x, y, SECTOR_BYTES * scale, 14, theme.ZERO_FILL),
            label(x, y - 3, f"from lane {first}", "start"),
        ]
    for address in lanes:
        x, y = corners[address // SECTOR_BYTES]
        shapes.append(box(x + address % SECTOR_BYTES * scale, y, size * scale - 0.7, 14, theme.CURRENT))
    return captioned(
        f"{lead} moves {count(len(corners), 'sector')} of {SECTOR_BYTES} bytes, "
        f"to use {len(lanes) * size} bytes (traced):",
        svg(_SECTORS_IN_A_ROW * pitch, max(y for _, y in corners.values()) + 16, shapes),
        {"a lane's bytes": theme.CURRENT, "moved with the sector, not wanted": theme.ZERO_FILL},
    )
