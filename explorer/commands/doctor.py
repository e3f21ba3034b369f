"""Say what was found on this machine, and what to do about the rest."""

import argparse
import json
import platform
import sys
import tempfile
from dataclasses import asdict, dataclass
from importlib import metadata
from importlib.util import find_spec

import explorer
from explorer.commands import _system
from explorer.commands._serving import pip_command
from explorer.errors import ExplorerError
from explorer.runtime.cuda_versions import NVDISASM_12, NVRTC_12, OLDEST_FOR_CUDA_13, cuda_major
from explorer.units import format_bytes


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    advice: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a list of {name, ok, detail, advice}")


def main(arguments: argparse.Namespace) -> int:
    found = findings()
    if arguments.json:
        print(json.dumps([asdict(finding) for finding in found], indent=1))
        return 0
    for finding in found:
        print(f"{'ok' if finding.ok else '--':<4}{finding.name:<15}{finding.detail}")
        if finding.advice:
            print(f"{'':<19}{finding.advice}")
    print(f"\n{verdict({finding.name for finding in found if finding.ok})}")
    return 0


def verdict(working: set[str]) -> str:
    if "GPU" in working:
        return "Kernels are compiled, checked and timed on this GPU."
    if "NVRTC" in working:
        return "Kernels are compiled for real. With no GPU to run them, times are recorded or predicted."
    return "Sizes are exact. With no compiler and no GPU, registers and times are recorded or predicted."


def findings() -> list[Finding]:
    from explorer.runtime import switches

    driver = None if switches.is_on(switches.NO_GPU) else _system.driver_and_capability()
    cuda = cuda_major(driver)
    is_old = driver is not None and driver[1] < OLDEST_FOR_CUDA_13
    python = f"{platform.python_implementation()} {platform.python_version()}"
    return [
        Finding(
            "Tile Explorer", True, f"{explorer.__version__} on {python}, {platform.platform(terse=True)}"
        ),
        _compiler(cuda),
        _assembler(cuda),
        _triton(),
        _disassembler(driver[1] if driver else OLDEST_FOR_CUDA_13),
        _driver(driver),
        _cupy(cuda),
        _gpu(),
        _cache(),
        _package("JupyterLab", "jupyterlab", "For the notebooks"),
        _package("Voila", "voila", "For `tile-explorer app`"),
        _package("onnx", "onnx", "To read ONNX networks"),
        _package("Dask", "distributed", "To sweep on a cluster"),
        *([_cudnn(cuda, is_old)] if cuda else []),
    ]


def _nvidia_advice(requirements: str) -> str:
    return "NVIDIA has none for macOS." if sys.platform == "darwin" else pip_command(requirements)


def _compiler(cuda: int | None) -> Finding:
    from explorer.runtime import compiler, nvrtc, switches

    if version := compiler.compiler_version():
        if cuda == 12 and (nvrtc.version() or (0, 0))[0] > 12:
            return Finding(
                "NVRTC", False, f"{version}, but this GPU and driver need CUDA 12's", pip_command(NVRTC_12)
            )
        return Finding("NVRTC", True, f"{version}, which needs no GPU")
    if switches.is_on(switches.NO_NVRTC):
        return Finding("NVRTC", False, f"{switches.NO_NVRTC} is set")
    wheels = NVRTC_12 if cuda == 12 else "cuda-bindings nvidia-cuda-nvrtc"
    return Finding("NVRTC", False, "not found, so nothing is compiled", _nvidia_advice(wheels))


def _assembler(cuda: int | None) -> Finding:
    from explorer.runtime import assembler, switches

    if version := assembler.name():
        return Finding("nvJitLink", True, f"{version}, which assembles PTX files")
    if switches.is_on(switches.NO_NVRTC):
        return Finding("nvJitLink", False, f"{switches.NO_NVRTC} is set")
    wheels = '"cuda-bindings>=12.9,<13" nvidia-nvjitlink-cu12' if cuda == 12 else assembler.WHEELS
    return Finding("nvJitLink", False, "not found, so a PTX file is only traced", _nvidia_advice(wheels))


def _triton() -> Finding:
    from explorer.algorithms.triton_kernels import versions

    try:
        versions.require()
    except ExplorerError as error:
        return Finding("Triton", False, versions.installed() or "not installed", str(error))
    return Finding("Triton", True, f"{versions.installed()}, which needs no GPU")


def _disassembler(capability: int) -> Finding:
    from explorer.runtime.disassembly import find_nvdisasm

    if path := find_nvdisasm(capability):
        return Finding("nvdisasm", True, path)
    if capability < OLDEST_FOR_CUDA_13:
        return Finding(
            "nvdisasm", False, f"none that reads sm_{capability}, so no SASS is shown", NVDISASM_12
        )
    return Finding(
        "nvdisasm", False, "not found, so no SASS is shown", _nvidia_advice("nvidia-cuda-nvdisasm")
    )


def _driver(driver: tuple[int, int] | None) -> Finding:
    if driver is None:
        return Finding(
            "Driver", False, "no NVIDIA driver that sees a GPU", "If there is one, try nvidia-smi."
        )
    version = f"for CUDA {driver[0] // 1000}.{driver[0] % 1000 // 10}"
    if cuda_major(driver) is None:
        return Finding("Driver", False, version, "Update it to one for CUDA 12 or newer.")
    return Finding("Driver", True, version)


def _cupy(cuda: int | None) -> Finding:
    names = ("cupy", "cupy-cuda12x", "cupy-cuda13x")
    installed = {name: version for name in names if (version := _version(name))}
    detail = ", ".join(f"{name} {version}" for name, version in installed.items())
    if cuda is None:
        return Finding("CuPy", bool(installed), detail or "not installed; only a GPU needs it")
    command = pip_command(f'"cupy-cuda{cuda}x[ctk]"')
    if not installed:
        return Finding("CuPy", False, "not installed, so nothing can run", command)
    if len(installed) > 1 or (cuda == 12 and "cupy-cuda13x" in installed):
        return Finding("CuPy", False, detail, f"Uninstall every CuPy, then: {command}")
    return Finding("CuPy", True, detail)


def _gpu() -> Finding:
    from explorer.runtime import driver

    if (gpu := driver.attached_gpu()) is None:
        return Finding("GPU", False, driver.why_no_gpu() or "none")
    return Finding("GPU", True, f"{gpu.name}: {gpu.arch}, {gpu.sms} SMs, {format_bytes(gpu.memory_bytes)}")


def _cache() -> Finding:
    from explorer.runtime import disk_cache, switches

    advice = f"Kernels are compiled anew each time. Set {switches.CACHE} to a folder that can be written."
    if (folder := disk_cache.folder()) is None:
        return Finding("Cache", False, "none", advice)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Finding("Cache", False, f"{folder}: {error.strerror}", advice)
    return Finding("Cache", True, str(folder))


def _package(name: str, module: str, purpose: str) -> Finding:
    if find_spec(module) is None:
        return Finding(name, False, "not installed", f"{purpose}: {pip_command(module)}")
    return Finding(name, True, _version(module) or "found")


def _cudnn(cuda: int, is_old: bool) -> Finding:
    wheel = '"nvidia-cudnn-cu12<9.11"' if is_old else f"nvidia-cudnn-cu{cuda}"
    command = pip_command(f'{wheel} "nvidia-cudnn-frontend~=1.18.0"')
    if version := _version("nvidia-cudnn-cu13") or _version("nvidia-cudnn-cu12"):
        if is_old and tuple(map(int, version.split(".")[:2])) >= (9, 11):
            return Finding("cuDNN", False, f"{version}, which runs on nothing before sm_75", command)
        return Finding("cuDNN", True, version)
    return Finding(
        "cuDNN", False, "no wheel of it is installed", f"To compare convolutions with it: {command}"
    )


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
