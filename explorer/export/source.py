"""A config as a folder that needs nothing of ours: a .cu file for each kernel, and run.py to run them."""

import hashlib
import io
import re
from pathlib import Path

import numpy as np

import explorer
from explorer.core.kernel_source import KernelSource
from explorer.core.plan import Plan
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.export.cuda_file import standalone_cuda
from explorer.export.samples import samples_of
from explorer.export.script import DATA_FILE, needs_ml_dtypes, saved_arrays, script
from explorer.files.formats import check_header, header, json_line
from explorer.files.reading import PathLike, as_path, parse_json, read_text
from explorer.files.writing import write_file

FORMAT, VERSION = "tile-explorer export", 1
MANIFEST = ".export.json"  # a digest of each file as it was written, by which an edit shows
_MARK = "Exported by Tile Explorer"


def export_source(report: Report, folder: PathLike, overwrite: bool = False) -> Path:
    """It replaces an earlier export's files. One that was edited, or is anyone else's, needs `overwrite`."""
    home = as_path(folder, "folder")
    files = source_files(report)
    try:
        digests = _read_manifest(home / MANIFEST)
        found = {name: (home / name).read_bytes() for name in files if (home / name).is_file()}
        unknown = {
            name: old
            for name, old in found.items()
            if old != files[name] and _digest(old) != digests.get(name)
        }
        for name in () if overwrite else unknown:
            if reason := _why_kept(home / name, digests):
                raise ExplorerError(f"{home / name} {reason}. Choose another folder, or pass overwrite=True.")
    except OSError as error:
        raise ExplorerError(f"Cannot write to {home}: {error.strerror}.") from None
    for name, old in () if overwrite else unknown.items():  # copying a folder can hide an edit's date
        write_file(home / f"{name}.{_digest(old)[:8]}.old", old)
    for name in sorted(
        files, key=lambda name: name != DATA_FILE
    ):  # the largest first, in case the disk is full
        write_file(home / name, files[name])
    write_file(home / MANIFEST, manifest(files, digests))
    return home


def manifest(files: dict[str, bytes], earlier: dict[str, str]) -> bytes:
    digests = earlier | {name: _digest(content) for name, content in files.items()}
    return json_line(header(FORMAT, VERSION) | {"files": digests}).encode()


def _read_manifest(file: Path) -> dict[str, str]:
    if not file.exists():
        return {}
    content = parse_json(read_text(file), str(file))
    check_header(content, FORMAT, VERSION, file)
    return content["files"] if isinstance(content.get("files"), dict) else {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()  # git may change the line ends


def _why_kept(file: Path, digests: dict[str, str]) -> str | None:
    """Release 0.1.0 left no manifest. It wrote the data last, so there a later date shows an edit."""
    data, marked = file.with_name(DATA_FILE), file.with_name("run.py") if file.name == DATA_FILE else file
    if file.name not in digests and not (marked.is_file() and _MARK.encode() in marked.read_bytes()[:100]):
        return "exists and is not from an export"
    if file.name in digests or not data.exists() or file.stat().st_mtime > data.stat().st_mtime:
        return "was edited after it was exported"
    return None


def why_no_source(report: object) -> str | None:
    if not isinstance(report, Report):
        return f"Only a report can be exported as source, not a {type(report).__name__}."
    if report.plan is None:
        return "This row holds only parameters and a time, so it has no source to export."
    if report.is_triton:
        return (
            "A Triton kernel is not exported as source, since your own function already runs without this package. "
            "ex.as_triton(report) gives its config as a triton.Config."
        )
    if report.plan.main_stage.kernel.language == "ptx":
        return "PTX is not exported as source, since no config changes it. report.to_html(path) saves its report."
    return report.plan.not_runnable and f"This config has no source to export. {report.plan.not_runnable}"


def source_files(report: Report) -> dict[str, bytes]:
    if reason := why_no_source(report):
        raise ExplorerError(reason)
    plan, problem, config, device = report.plan, report.problem, report.config, report.device
    assert plan and problem and config and device
    about = [f"{_MARK} {explorer.__version__}, planned for {device.name}.", repr(problem), repr(config)]
    names = _file_names(plan)
    texts = {}
    for kernel, name in names.items():
        stage = next(stage for stage in plan.stages if stage.kernel == kernel)
        target = " and sm_90a" if kernel.arch_specific else ""
        launch = (
            f"Needs C++17{target}. run.py launches {kernel.entry} with blocks of {stage.block} threads "
            f"and {stage.shared_bytes} bytes of dynamic shared memory."
        )
        texts[name] = standalone_cuda(kernel, [*about, launch])
    samples = samples_of(plan, config.workload(problem), whole=problem.is_users_kernel)
    packages = "CuPy, cuda-bindings" + ", ml_dtypes" * needs_ml_dtypes(plan)
    usage = f"`python run.py` runs every stage and checks the output. It needs {packages} and NVRTC."
    texts["run.py"] = script(plan, names, samples, [*about, usage])
    data = io.BytesIO()
    np.savez(data, **saved_arrays(plan, samples))  # type: ignore[arg-type]
    return {
        **{name: text.encode(errors="replace") for name, text in texts.items()},
        DATA_FILE: data.getvalue(),
    }


def _file_names(plan: Plan) -> dict[KernelSource, str]:
    """Stages that share a source but not its constants each get their own file."""
    names: dict[KernelSource, str] = {}
    for kernel in dict.fromkeys(stage.kernel for stage in (plan.main_stage, *plan.stages)):
        stem = re.sub(r"\W+", "_", kernel.entry.partition("<")[0], flags=re.ASCII)[:80]
        spellings = (f"{stem}.cu", *(f"{stem}_{number}.cu" for number in range(2, len(names) + 2)))
        names[kernel] = next(name for name in spellings if name not in names.values())
    return names
