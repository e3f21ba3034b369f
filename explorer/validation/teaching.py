"""The teaching kernels' times on a GPU, stored with their traced Work: what the model of traces is fitted to."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import groupby, product
from pathlib import Path
from typing import Any

from explorer.algorithms.teaching import TEACHING
from explorer.algorithms.triton_examples import TRITON_EXAMPLES
from explorer.algorithms.user.kernel import Kernel
from explorer.analysis.analyze import outline, stage_report
from explorer.analysis.measure import measure_outline
from explorer.analysis.trace import trace_and_work
from explorer.core.config import Config
from explorer.core.kernel_source import KernelSource, Language
from explorer.core.plan import Stage, Work
from explorer.core.report import Report, Resources
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.files.formats import header, json_line, parse_lines
from explorer.files.writing import write_file
from explorer.hardware.device import Device
from explorer.locations import PACKAGE
from explorer.prediction import calibration, model
from explorer.prediction.constants import Constants
from explorer.prediction.predict import demand_on
from explorer.recorded.gpus import device_as_data, device_from_data
from explorer.runtime import driver
from explorer.runtime.compiler import compile_many
from explorer.runtime.launchable import OutOfSharedMemoryError
from explorer.runtime.stopping import ahead
from explorer.validation.accuracy import Accuracy, scored

FORMAT, VERSION = "tile-explorer teaching times", 2  # 2 added the compiler, and more of the Work
_RESOURCES = ("registers", "shared_bytes", "spill_bytes", "stack_bytes")
Entry = dict[str, Any]


@dataclass(frozen=True)
class Examples:
    """The kernels of one language."""

    language: Language
    title: str  # of their band and their scores
    constants: str  # the name of theirs
    kernels: Mapping[str, Callable[[bool], Kernel]]
    file: Path
    held_out: set[str]  # of the fit, to judge it by


CUDA = Examples(
    "cuda",
    "Kernel",
    calibration.TRACED,
    TEACHING,
    PACKAGE / "recordings" / "teaching.jsonl",
    {
        *("scale_many", "embedding", "binary_search", "filter_image", "matvec", "matmul_tiled"),
        *("matmul_tensor", "largest", "log_softmax", "bitonic_sort", "common_divisor", "gelu"),
    },
)
TRITON = Examples(
    "triton",
    calibration.TRITON,
    calibration.TRITON,
    TRITON_EXAMPLES,
    PACKAGE / "recordings" / "triton.jsonl",
    {
        *("bias_gelu", "rope", "layer_norm", "cross_entropy", "matvec"),
        *("batched_matmul", "exact_matmul", "gated_linear", "window_attention"),
    },
)
EVERY = CUDA, TRITON


def file_of(name: str) -> str:
    return name.rstrip("_0123456789")


def configs_of(kernel: Kernel, device: Device) -> Iterator[Config]:
    space = kernel.algorithm.search_space(kernel, device)
    every = (dict(zip(space, values, strict=True)) for values in product(*space.values()))
    for values in kernel.config().listed_points(kernel) or every:
        config = kernel.config(**values)
        try:
            outline(kernel, config, device)
        except IllegalConfigError:
            continue
        yield config


def timed(examples: Examples) -> Iterator[Entry]:
    """Each config is checked and timed on this GPU. One that fails gets its error instead."""
    gpu = driver.require_gpu()

    def made(name: str) -> list[Report]:
        kernel = examples.kernels[name](True)
        kernel.algorithm.workload(kernel)  # its reference takes a while
        outlines = [outline(kernel, config, gpu) for config in configs_of(kernel, gpu)]
        compile_many((each.plan.main_stage.kernel for each in outlines if each.plan), gpu.arch or "")
        return outlines

    with closing(ahead(made, examples.kernels)) as kernels:
        for outlines in kernels:
            for outlined in outlines:
                assert outlined.problem and outlined.config
                entry = {"kernel": outlined.problem.title, "config": outlined.config.as_dict()}
                try:
                    report = measure_outline(outlined, each_stage=False)
                except OutOfSharedMemoryError:
                    continue
                except ExplorerError as error:
                    yield entry | {"error": str(error)}
                    continue
                assert report.plan and report.timing and report.resources
                yield entry | {
                    **_launch_of(report.plan.main_stage),
                    "microseconds": round(report.timing.microseconds, 2),
                    "resources": {name: getattr(report.resources, name) for name in _RESOURCES},
                }


def with_work(examples: Examples, entries: Iterable[Entry], device: Device) -> Iterator[Entry]:
    """Each with today's traced Work, which needs no GPU. One whose code or launch has changed is left out."""
    for name, its in groupby(entries, lambda entry: entry["kernel"]):
        kernel = examples.kernels[name](True)
        for entry in its:
            outlined = outline(kernel, kernel.config(**entry["config"]), device)
            assert outlined.plan
            if _launch_of(outlined.plan.main_stage).items() <= entry.items():
                yield entry | {"work": stored_work(trace_and_work(outlined)[1])}


def stored_work(work: Work) -> dict[str, Any]:
    given = {name: value for name, value in asdict(work).items() if value != getattr(Work, name, None)}
    return {name: round(value, 2) if isinstance(value, float) else value for name, value in given.items()}


def save(entries: Iterable[Entry], device: Device, compiler: str | None, path: Path) -> None:
    first = {**header(FORMAT, VERSION), "device": device_as_data(device), "compiler": compiler}
    write_file(path, "".join(map(json_line, [first, *entries])))


def load(path: Path = CUDA.file) -> tuple[list[Entry], Device, str | None]:
    """With the GPU and the compiler that made them."""
    first, *entries = parse_lines(path.read_text(encoding="utf-8"), FORMAT, VERSION, path)
    return entries, device_from_data(first["device"]), first.get("compiler")


def samples(examples: Examples, *, held_out: bool) -> dict[str, list[tuple[model.Demand, float]]]:
    """By kernel: what each config asks of the GPU, and the microseconds that it took."""
    entries, device, _ = load(examples.file)
    found = defaultdict(list)
    for entry in entries:
        if (file_of(entry["kernel"]) in examples.held_out) == held_out:
            stage = Stage(
                name=entry["kernel"],
                kernel=KernelSource("", ""),
                grid=entry["grid"],
                block=entry["block"],
                arguments=(),
                work=Work(**entry["work"]),
            )
            report = stage_report(stage, Resources(**entry["resources"], source="compiled"), device)
            found[stage.name].append((demand_on(report, device, "cold"), entry["microseconds"]))
    return found


def held_out_accuracy(examples: Examples, constants: Constants) -> Accuracy:
    kernels = samples(examples, held_out=True).values()
    times = [
        [(model.total(model.terms(demand, constants), constants), real) for demand, real in its]
        for its in kernels
    ]
    return scored(examples.title, times)


def _launch_of(stage: Stage) -> Entry:
    return {"code": stage.kernel.version, "grid": list(stage.grid), "block": list(stage.block)}
