"""A launch's counts, gathered by source line."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from explorer.analysis.instruction_costs import is_product
from explorer.core.access import SHARED, Access
from explorer.core.plan import Stage
from explorer.core.trace import Counts, Line, LineAccess
from explorer.ptx import counts as raw
from explorer.ptx.program import is_barrier
from explorer.ptx.syntax import Instruction


def lines_of(stage: Stage, counts: raw.Counts) -> list[Line]:
    sums: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for block, (warps, lanes, _) in counts.visits.items():
        for line, number in Counter(each.line for each in block.everything).items():
            sums[line]["instructions"] += number * warps
            sums[line]["lanes"] += number * lanes
        for each in block.everything:
            if kind := _kind_of(each):
                sums[each.line][kind] += warps
    sites = defaultdict(list)
    for site, traffic in counts.traffic.items():
        if site.space in ("global", "shared"):
            cost, least = _cost(site, traffic)
            unit, fewest = (
                ("sectors", "fewest_sectors")
                if site.space == "global"
                else ("wavefronts", "ideal_wavefronts")
            )
            sums[site.instruction.line][f"{site.space}_{site.kind}_{unit}"] += cost
            sums[site.instruction.line][fewest] += least
            sums[site.instruction.line]["atomics"] += traffic.lanes * (site.kind == "atomic")
            sites[site.instruction.line, site.name, site.kind, site.space].append(site)
    accesses = defaultdict(list)
    for (line, *_), its in sites.items():
        accesses[line].append(_access(its, counts))
    texts = _numbered(stage.kernel.own_text)
    return [
        Line(
            stage=stage.name,
            line=line,
            text=texts.get(line, ""),
            active_lanes=figures.pop("lanes") / figures["instructions"],
            accesses=tuple(sorted(accesses[line], key=lambda each: each.least - each.cost)),
            **{name: round(value) for name, value in figures.items()},
        )
        for line, figures in sorted(sums.items())
    ]


def total_of(lines: Sequence[Line]) -> Counts:
    sums: dict[str, Any] = {name: sum(getattr(line, name) for line in lines) for name in asdict(Counts())}
    lanes = sum(line.active_lanes * line.instructions for line in lines)
    return Counts(**sums | {"active_lanes": lanes / max(1, sums["instructions"])})


def _kind_of(instruction: Instruction) -> str:
    if is_barrier(instruction):
        return "barriers"
    if instruction.opcode in ("shfl", "redux"):
        return "shuffles"
    return "tensor_products" * is_product(instruction)


def _cost(site: raw.Site, traffic: raw.Traffic) -> tuple[float, float]:
    if site.space == "shared":
        return traffic.wavefronts, traffic.ideal_wavefronts
    return traffic.sectors, traffic.fewest_sectors


def _access(sites: list[raw.Site], counts: raw.Counts) -> LineAccess:
    costs = {site: _cost(site, counts.traffic[site]) for site in sites}
    worst = max(sites, key=lambda site: costs[site][0] / costs[site][1])
    is_shared, name = worst.space == "shared", f"line {worst.instruction.line}: {worst.kind} {worst.name}"
    return LineAccess(
        array=worst.name,
        kind=worst.kind,
        is_shared=is_shared,
        cost=round(sum(cost for cost, _ in costs.values())),
        least=round(sum(least for _, least in costs.values())),
        worst=Access(
            name,
            SHARED if is_shared else worst.name,
            counts.worst[worst],
            min(16, worst.size),
            worst.kind != "load",
        ),
    )


def _numbered(code: str) -> dict[int, str]:
    return {number: text.strip() for number, text in enumerate(code.split("\n"), 1)}
