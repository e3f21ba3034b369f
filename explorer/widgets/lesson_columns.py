"""The columns that a lesson's comparison can show, by their headings."""

from collections.abc import Callable
from typing import Any

from explorer.core.report import Report
from explorer.explanations.facts import shared_accesses
from explorer.hardware.banks import bank_conflicts
from explorer.recorded.recordings import recorded_peers
from explorer.units import format_bytes, format_rate, format_ratio, format_share

COLUMNS: dict[str, Callable[[Any], str]] = {
    "Throughput": lambda report: format_rate(report.throughput.per_second, report.throughput.unit),
    "Against the vendor": lambda report: _against_the_vendor(report),
    "Registers": lambda report: f"{report.resources.registers}, {report.resources.source}",
    "Spills": lambda report: format_bytes(report.resources.spill_bytes),
    "Occupancy": lambda report: format_share(report.occupancy.fraction),
    "Workspace": lambda report: format_bytes(report.workspace.total_bytes),
    "Shared": lambda report: format_bytes(report.resources.shared_bytes),
    "Useful work": lambda report: format_share(report.plan.useful_share),
    "Conflicts": lambda report: _bank_conflicts(report),
    "Widest read": lambda report: format_bytes(
        max((each.access_bytes for each in shared_accesses(report) if not each.is_write), default=0)
    ),
    "Passes": lambda report: f"{report.plan.main_stage.work.shared_wavefronts / 1e6:.3g} million",
    "Blocks": lambda report: f"{report.waves.blocks:,}",
    "Tiles": lambda report: f"{report.waves.blocks:,}",
    "Waves": lambda report: f"{report.waves.count}, {report.waves.used:.0%} full",
}


def _against_the_vendor(report: Report) -> str:
    assert report.problem and report.device and report.timing
    if not (peers := recorded_peers(report.problem, report.device)):
        return "not recorded"
    return (
        f"{format_ratio(peers[0].timing.microseconds / report.timing.microseconds)} {peers[0].name}'s speed"
    )


def _bank_conflicts(report: Report) -> str:
    """Of the accesses that the Banks tab draws, writes too."""
    if report.trace is None:
        ways = [
            (each, float(bank_conflicts(each.addresses, each.access_bytes)))
            for each in shared_accesses(report)
        ]
    else:
        traced = (each for line in report.trace.lines for each in line.accesses if each.is_shared)
        ways = [(each.worst, round(each.cost / max(1, each.least), 1)) for each in traced]
    worst = {
        name: max((count for access, count in ways if access.is_write == is_write), default=1)
        for name, is_write in (("reads", False), ("writes", True))
    }
    return ", ".join(f"{count:g}-way {name}" for name, count in worst.items() if count > 1) or "none"
