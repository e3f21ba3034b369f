"""Record this GPU's times for every example, to use where there is no GPU.

Hand the file to a class, who set TILE_EXPLORER_RECORDINGS to its path. Run again, it adds what is missing
and times again what is stale.
"""

import argparse
import sys
from pathlib import Path

from explorer import checks
from explorer.errors import ExplorerError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: the GPU's name, in this folder")
    parser.add_argument("--small", action="store_true", help="only the nearest neighbours, and fewer checks")
    parser.add_argument(
        "--part", action="append", help="presets, vendors, held-out, fit or searched; default: all"
    )
    parser.add_argument("--algorithm", action="append", help="only this one's runs; default: all")
    parser.add_argument("--compile-for", metavar="GPU", help="with no GPU: only that GPU's compiler reports")
    parser.add_argument("--ptx", action="store_true", help="with no GPU: renew the lessons' stored PTX")
    parser.add_argument(
        "--teaching",
        action="store_true",
        help="time and trace the teaching kernels; with no GPU, only renew the traces",
    )
    parser.add_argument("--triton", action="store_true", help="the same, for the Triton examples")
    parser.add_argument(
        "--carry-over",
        action="store_true",
        help="with no GPU: renew the runs whose machine code is unchanged, in --output or in the shipped files",
    )


def main(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from explorer.algorithms.registry import NAMES
    from explorer.files.recordings import read_recording, write_recording
    from explorer.hardware.catalog import DEVICES, find_device
    from explorer.prediction.resources import why_no_compiler
    from explorer.recorded.gpus import gpu_name, stored_gpu_name
    from explorer.recorded.recordings import shipped_path
    from explorer.runtime import driver
    from explorer.validation import examples, record

    if arguments.carry_over:
        return _carry_over(arguments.output)
    if arguments.teaching or arguments.triton:
        return _teaching(arguments.output, is_triton=arguments.triton)
    if arguments.ptx:
        return _store_ptx(arguments.output)
    parts = [checks.name("--part", part, record.PARTS) for part in arguments.part or record.PARTS]
    names = [checks.name("--algorithm", name, NAMES) for name in arguments.algorithm or NAMES]
    if arguments.compile_for:
        device = find_device(arguments.compile_for)
        if reason := why_no_compiler(device):
            raise ExplorerError(f"{reason}.")
        path = arguments.output or Path(shipped_path(device.arch or "").name)
        if path.exists() and "gpu" in read_recording(path).metadata:
            raise ExplorerError(
                f"{path} holds real times, which this would replace. Choose another --output."
            )
        outlines = examples.preset_outlines(device, small=arguments.small)
        with tqdm(desc="compiling", total=len(outlines), disable=None) as bar:
            write_recording(record.compiler_reports(device, outlines, bar.update), path)
        print(f"Wrote {path}")
        return 0

    gpu = driver.require_gpu()
    path = arguments.output or Path(shipped_path(gpu_name(gpu)).name)
    recording = read_recording(path) if path.exists() else record.new_recording(gpu)
    if gpu_name(gpu) not in (recording.metadata.get("gpu"), stored_gpu_name(recording.metadata)):
        raise ExplorerError(f"{path} is not a recording of {gpu_name(gpu)}. Choose another --output.")
    write_recording(recording, path)  # a path that cannot be written fails now, not at the end
    planned_for = DEVICES.get(gpu_name(gpu), gpu)  # as it will be for those who have no GPU
    try:
        for part in parts:
            outlines = record.outlines_of(part, planned_for, small=arguments.small, names=names)
            with tqdm(desc=part, total=len(outlines) or len(examples.vendor_problems()), disable=None) as bar:
                if part == "vendors":
                    record.record_vendors(recording, bar.update, small=arguments.small)
                for failure in record.record_runs(recording, part, outlines, bar.update):
                    bar.write(f"Not recorded: {failure}", file=sys.stderr)
    finally:
        write_recording(recording, path)
        print(f"{path} holds {len(recording.runs):,} runs and {len(recording.vendors)} vendor times.")
    return 0


def _store_ptx(given: Path | None) -> int:
    from explorer.recorded import ptx
    from explorer.runtime import nvrtc
    from explorer.validation.examples import lesson_kernels

    if nvrtc.version() is None:
        raise ExplorerError(nvrtc.MISSING)
    ptx.write_ptx(lesson_kernels(), given or ptx.PATH)
    print(f"Wrote {given or ptx.PATH}")
    return 0


def _carry_over(given: Path | None) -> int:
    from tqdm import tqdm

    from explorer.files.recordings import SUFFIX, read_recording, write_recording
    from explorer.recorded.recordings import SHIPPED
    from explorer.runtime import nvrtc
    from explorer.validation.carry_over import carry_over

    if nvrtc.version() is None:
        raise ExplorerError(nvrtc.MISSING)
    for path in [given] if given else sorted(SHIPPED.glob(f"*{SUFFIX}")):
        recording = read_recording(path)
        with tqdm(desc=path.name, unit="kernel", disable=None, leave=False) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            renewed, stale = carry_over(recording, advance)
        write_recording(recording, path)
        runs = f"{renewed:,} runs renewed, {stale:,} still stale" if recording.runs else "no runs"
        print(f"{path.name}: {runs}, {len(recording.kernels):,} compiler reports.")
    return 0


def _teaching(output: Path | None, *, is_triton: bool) -> int:
    from tqdm import tqdm

    from explorer.runtime import driver
    from explorer.runtime.compiler import compiler_version
    from explorer.validation import teaching

    examples = teaching.TRITON if is_triton else teaching.CUDA
    compiler = compiler_version(examples.language)
    if device := driver.attached_gpu():
        entries = list(tqdm(teaching.timed(examples), desc="timing", disable=None))
    else:
        installed, (entries, device, compiler) = compiler, teaching.load(examples.file)
        if is_triton and installed != compiler:
            raise ExplorerError(
                f"These times are of {compiler}, and other versions write other code. Install it, or time them again."
            )
    traced = teaching.with_work(examples, entries, device)
    kept = list(tqdm(traced, desc="tracing", total=len(entries), disable=None))
    for entry in entries:
        if "error" in entry:
            print(f"{entry['kernel']} {entry['config']}: {entry['error']}", file=sys.stderr)
    teaching.save(kept, device, compiler, path := output or examples.file)
    print(
        f"Wrote {len(kept)} configs to {path}. {len(entries) - len(kept)} failed, or changed since they were timed."
    )
    return int(len(kept) < len(entries))
