"""Compare the bank and sector pictures with Nsight Compute's counters. Needs a GPU and `ncu`.

    python benchmarks/counters.py [REPORT.csv]

The shapes have no ragged edge, so every warp behaves like the first, which is the one that is drawn. An
access agrees if some instruction of its kind and width has its count, on average over all warps. For a
write by cp.async the picture claims only a lower bound.
The counters are kept in REPORT.csv, and read from it if it exists.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import explorer as ex
from explorer.analysis.analyze import outline
from explorer.core.access import SHARED
from explorer.hardware.banks import sectors, wavefronts

CONV = ex.Conv(batch=32, channels=64, size=(4, 32), filters=64, kernel=1)
IMMA = ex.Imma(
    fragment="16x16x16", warp_m=2, warp_n=2, warp_k=4, warps_x=2, warps_y=2, unroll_width=False, stages=2
)
DP4A = ex.Dp4a(register_m=8, register_n=2, register_k=32, register_width=1, threads_x=16, threads_y=8, skew=0)
GEMM = ex.Gemm(m=256, n=256, k=256)
TURNED = ex.Elementwise("add", [(512, 512), ((512, 512), "transposed")])
CASES = [
    (CONV, IMMA),
    (CONV, IMMA.changed(shared_order="rows")),
    (CONV, IMMA.changed(shared_order="rows", shared_padding=16)),
    (CONV, IMMA.changed(shared_order="swizzled")),
    (CONV.changed(layout="CHWN4"), IMMA),
    (CONV.changed(layout="NCHW4"), IMMA),
    (CONV, DP4A),
    (CONV, DP4A.changed(skew=1)),
    (CONV, DP4A.changed(skew=4)),
    (CONV.changed(layout="NCHW4", stride=2, size=(8, 64)), DP4A.changed(skew=1)),
    (GEMM, ex.ReshapedGemm(staged=True, m0=8, n0=8, k0=8, v0=16, h0=16, split_k=1, variant="reshaped")),
    (GEMM, ex.ReshapedGemm(staged=False, variant="reshaped", m0=4, n0=4, k0=4, v0=2, h0=8)),
    (TURNED, ex.StagedElementwise(strategy="direct")),
    (TURNED, ex.StagedElementwise(strategy="tiled", shared_padding=0)),
    (TURNED, ex.StagedElementwise(strategy="tiled", shared_padding=1)),
    (ex.Conv(channels=32, size=(16, 32), filters=64, kernel=1, dtype="float32"), ex.Im2col(pixel_tile=96)),
]
# By whether it is shared memory, and whether it is a write.
OPCODES = {
    (True, False): ("LDS", "LDSM"),
    (True, True): ("STS", "LDGSTS"),
    (False, False): ("LDG", "LDGSTS"),
    (False, True): ("STG",),
}


def launch() -> None:
    import cupy

    for problem, config in CASES:
        inputs = config.workload(problem).inputs()
        ex.run(problem, config, **{name: cupy.asarray(array) for name, array in inputs.items()})


def profile(path: Path) -> None:
    entries = "|".join({outline(*case).plan.main_stage.kernel.entry for case in CASES})
    options = [
        "--clock-control",
        "none",
        "--section",
        "SourceCounters",
        "--kernel-name",
        f"regex:^({entries})$",
    ]
    command = ["ncu", *options, "--page", "source", "--csv", sys.executable, __file__, "--launch"]
    path.write_text(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)


def kernels_in(path: Path) -> list[list[dict[str, str]]]:
    kernels: list[list[list[str]]] = []
    for row in csv.reader(line for line in path.read_text().splitlines() if line.startswith('"')):
        kernels.append([]) if row[0] == "Kernel Name" else kernels[-1].append(row)
    return [[dict(zip(names, row, strict=False)) for row in rows] for names, *rows in kernels]


def counted(instructions: list[dict[str, str]], access) -> list[float]:
    is_shared = access.buffer == SHARED
    column = "L1 Wavefronts Shared" if is_shared else "L2 Theoretical Sectors Global"
    found = set()
    for each in instructions:
        name, *suffixes = next(word for word in each["Source"].split() if word[0] != "@").split(".")
        size = 16 if name == "LDSM" or "128" in suffixes else 8 if "64" in suffixes else 4
        is_alike = name in OPCODES[is_shared, access.is_write] and size == max(4, access.access_bytes)
        if is_alike and int(each["Instructions Executed"]) and float(each[column]):
            found.add(round(float(each[column]) / int(each["Instructions Executed"]), 2))
    return sorted(found)


def main(path: Path) -> int:
    if not path.exists():
        profile(path)
    disagreements = 0
    for (problem, config), instructions in zip(CASES, kernels_in(path), strict=True):
        report = outline(problem, config)
        print(f"{problem.title}, {getattr(problem, 'layout', None) or 'own layout'}: {config!r}")
        for access in report.config.accesses(problem, report.device):
            unit, count = ("passes", wavefronts) if access.buffer == SHARED else ("sectors", sectors)
            drawn, seen = count(access.addresses, access.access_bytes), counted(instructions, access)
            agrees = drawn in seen or (access.is_async and drawn <= max(seen, default=0))
            disagreements += not agrees
            print(
                f"  {'agrees ' if agrees else 'DIFFERS'} {access.name}: {drawn} {unit} drawn, {seen} counted"
            )
    return 1 if disagreements else 0


if __name__ == "__main__":
    if sys.argv[1:] == ["--launch"]:
        launch()
    else:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(folder, "counters.csv")))
