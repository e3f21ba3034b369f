"""An output's elements as a map: right, wrong and never written, with the edges between the blocks that wrote them."""

import math

import numpy as np

from explorer.course.verdict import WrongOutput
from explorer.figures import theme
from explorer.figures.verdict_pictures import IDLE, captioned, label, svg
from explorer.units import ceil_div

_COLOURS = {
    "right": theme.GLOBAL,
    "never written": IDLE,
    "wrong": theme.LIMIT,
}  # a cell shows the last that it has
_MOST_CELLS = 160  # along a side
_HAIRLINE = 'fill="none" vector-effect="non-scaling-stroke"'
_LEFT, _TOP = 46, 16


def output_map(output: WrongOutput) -> str:
    states, blocks = 1 + output.is_wrong * (2 - output.is_untouched), output.blocks
    is_table = states.ndim > 1 and 1 < states.shape[-1] < states.size
    width = states.shape[-1] if is_table else min(states.size, 64 if states.size <= 4096 else 128)
    rows = ceil_div(states.size, width)
    down, across = ceil_div(rows, _MOST_CELLS), ceil_div(width, _MOST_CELLS)
    cells, owners = (_pooled(each, width, down, across) for each in (states, blocks + 1))
    wide = min(16.0, 640 / cells.shape[1])
    high = min(wide if is_table else 14, 320 / len(cells))
    high = max(high, 8) if len(cells) < 16 else high
    wide = high if is_table and cells.shape[1] < 4 * len(cells) < 16 * cells.shape[1] else wide
    shapes = [
        f'<path fill="{colour}" d="{_runs(cells == state)}"/>'
        for state, colour in enumerate(_COLOURS.values(), 1)
    ]
    if min(wide, high) >= 6:
        lines = _between(cells[1:] > 0, cells.T[1:] > 0)
        shapes.append(f'<path d="{lines}" stroke="{theme.PAPER}" stroke-opacity=".4" {_HAIRLINE}/>')
    edges = _edges(owners)
    shapes.append(f'<path d="{edges}" stroke="currentColor" stroke-width="1.5" {_HAIRLINE}/>')
    row, column = divmod(int(output.is_wrong.argmax()), width)
    x, y = _LEFT + (column // across + 0.5) * wide, _TOP + (row // down + 0.5) * high
    parts = [
        f'<g transform="translate({_LEFT} {_TOP}) scale({wide:g} {high:g})" shape-rendering="crispEdges">',
        *shapes,
        f'</g><circle cx="{x:g}" cy="{y:g}" r="7" fill="none" stroke="currentColor" stroke-width="2"/>',
        *(label(_LEFT + (each // across + 0.5) * wide, 8, f"{each:,}") for each in {0, width - 1}),
    ]
    for each in range(0, len(cells), 2 ** max(0, math.ceil(math.log2(14 / high)))):
        start = each * down * (1 if is_table else width)
        parts.append(label(_LEFT - 9, _TOP + (each + 0.5) * high + 3, f"{start:,}", "end"))
    shape = " × ".join(f"{each:,}" for each in states.shape)
    said = [
        f"{output.name}, of {shape} element{'s' * (states.size > 1)}"
        + f", {width} to a row" * (not is_table and rows > 1)
        + ". The ring is on the first wrong one.",
        f"A cell stands for up to {down * across:,}, and shows the worst." * (down * across > 1),
        "Heavy lines are the edges between blocks." * bool(edges),
    ]
    legend = {
        name: colour for state, (name, colour) in enumerate(_COLOURS.items(), 1) if (states == state).any()
    }
    picture = svg(_LEFT + cells.shape[1] * wide + 16, _TOP + len(cells) * high + 9, parts)
    return captioned(" ".join(filter(None, said)), picture, legend)


def _pooled(values: np.ndarray, width: int, down: int, across: int) -> np.ndarray:
    """In rows of `width`, and then the largest of each `down` × `across`. Zeros fill it out."""
    table = np.pad(values.reshape(-1), (0, -values.size % width)).reshape(-1, width)
    table = np.pad(table, ((0, -len(table) % down), (0, -width % across)))
    return table.reshape(len(table) // down, down, -1, across).max(axis=(1, 3))


def _spans(flags: np.ndarray) -> list[tuple[int, int, int]]:
    """The row, start and length of each run."""
    rows, columns = np.nonzero(np.diff(flags, axis=1, prepend=False, append=False))
    return list(zip(rows[::2].tolist(), columns[::2].tolist(), np.diff(columns)[::2].tolist(), strict=True))


def _runs(flags: np.ndarray) -> str:
    return "".join(f"M{start} {row}h{length}v1h-{length}z" for row, start, length in _spans(flags))


def _edges(owners: np.ndarray) -> str:
    """None where blocks interleave so finely that the lines would hide the map."""
    below, beside = (
        (each[1:] != each[:-1]) & (each[1:] > 0) & (each[:-1] > 0) for each in (owners, owners.T)
    )
    if beside.sum() > owners.size / 4 or (len(owners) > 40 and below.sum() > owners.size / 2):
        return ""
    return _between(below, beside)


def _between(below: np.ndarray, beside: np.ndarray) -> str:
    """Lines under the cells that `below` flags, and to the right of those that `beside` does, by column."""
    across = "".join(f"M{start} {row + 1}h{length}" for row, start, length in _spans(below))
    return across + "".join(f"M{column + 1} {start}v{length}" for column, start, length in _spans(beside))
