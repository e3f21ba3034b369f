"""A config as a folder that needs nothing of ours: a .cu file for each kernel, and run.py to run them."""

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
from explorer.export.script import DATA_FILE, saved_arrays, script
from explorer.files.reading import PathLike, as_path

_MARK = "Exported by Tile Explorer"


def export_source(report: Report, folder: PathLike) -> Path:
    """It replaces an earlier export's files, and refuses to replace anyone else's."""
    home = as_path(folder, "folder")
    files = source_files(report)
    try:
        for name in files:
            is_taken = name != DATA_FILE and (home / name).exists()
            if is_taken and _MARK.encode() not in (home / name).read_bytes()[:100]:
                raise ExplorerError(f"{home / name} exists and is not from an export. Choose another folder.")
        home.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (home / name).write_bytes(content)
    except OSError as error:
        raise ExplorerError(f"Cannot write to {home}: {error.strerror}.") from None
    return home


def why_no_source(report: object) -> str | None:
    if not isinstance(report, Report):
        return f"Only a report can be exported as source, not a {type(report).__name__}."
    if report.plan is None:
        return "This row holds only parameters and a time, so it has no source to export."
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
    samples = samples_of(plan, config.workload(problem), whole=plan.main_stage.kernel.text is not None)
    usage = "`python run.py` runs every stage and checks the output. It needs CuPy, cuda-bindings and NVRTC."
    texts["run.py"] = script(plan, names, samples, [*about, usage])
    data = io.BytesIO()
    np.savez(data, **saved_arrays(samples))  # type: ignore[arg-type]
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
