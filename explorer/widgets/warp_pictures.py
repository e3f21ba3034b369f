"""A lesson's pictures of one warp, from a function that gives each lane's index in an array of floats."""

from collections.abc import Callable, Mapping

from explorer import checks
from explorer.core.access import SHARED, Access
from explorer.figures import theme
from explorer.figures.banks import banks_figure
from explorer.figures.sectors import sectors_figure
from explorer.hardware.banks import LANES, WORD_BYTES
from explorer.widgets.base import lifetime
from explorer.widgets.base.plot import Plot

Warps = Mapping[str, Callable[[int], int]]


def sectors_plot(warps: Warps) -> Plot:
    return _plot(sectors_figure([(each.name, each) for each in _accesses(warps, "x")]))


def banks_plot(warps: Warps) -> Plot:
    return _plot(banks_figure(_accesses(warps, SHARED)))


def _accesses(warps: Warps, buffer: str) -> list[Access]:
    if not (isinstance(warps, Mapping) and warps and all(map(callable, warps.values()))):
        checks.refuse("warps", warps, 'a dict such as {"stride 2": lambda lane: 2 * lane}')
    accesses = []
    for label, index_of in warps.items():
        indices = (
            checks.integer(f"lane {lane}'s index in {label!r}", index_of(lane), 0) for lane in range(LANES)
        )
        accesses.append(Access(str(label), buffer, tuple(WORD_BYTES * each for each in indices), WORD_BYTES))
    return accesses


def _plot(figure: theme.Figure) -> Plot:
    plot = Plot(figure)
    lifetime.close_with_cell(plot)
    return plot
