"""The recording format: real times from one GPU, or a compiler's reports for one architecture."""

import gzip
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from explorer import checks
from explorer.errors import ExplorerError
from explorer.files.formats import header, json_line, parse_lines
from explorer.files.reading import read_text

FORMAT, VERSION = "tile-explorer recording", 1
SUFFIX = ".jsonl.gz"


@dataclass(slots=True)
class KernelReport:
    key: str  # the kernel's fingerprint
    registers: int
    static_shared_bytes: int = 0
    spill_bytes: int = 0
    stack_bytes: int = 0

    def __post_init__(self) -> None:
        for name in ("registers", "static_shared_bytes", "spill_bytes", "stack_bytes"):
            checks.integer(name, getattr(self, name), 0)


@dataclass(slots=True)
class Run:
    key: str  # the plan's fingerprint
    algorithm: str
    problem: dict[str, Any]
    config: dict[str, Any]
    part: str  # "presets", "fit" or "held-out"
    microseconds: float
    spread: float
    kernels: list[list[int]]  # for each stage: registers, static shared, spill and stack bytes
    stage_microseconds: list[float | None] = field(default_factory=list)
    warm: bool = False  # too small to be timed cold
    doubts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (self.microseconds > 0 and self.spread >= 0):
            checks.refuse("microseconds", self.microseconds, "above 0, with a spread of 0 or more")


@dataclass(slots=True)
class VendorTimes:
    key: str  # the problem's fingerprint
    peers: list[dict[str, Any]]  # name, detail, microseconds, spread, workspace_bytes


@dataclass(slots=True)
class Ceilings:
    bytes_per_second: float
    peaks: dict[str, float]


Entry = KernelReport | Run | VendorTimes | Ceilings
_KINDS: dict[str, Any] = {"kernel": KernelReport, "run": Run, "vendor": VendorTimes, "ceilings": Ceilings}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


@dataclass
class Recording:
    """`metadata` has "arch" and "compiler", and for real times "gpu", "driver" and "date"."""

    metadata: dict[str, Any]
    kernels: dict[str, KernelReport] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    vendors: dict[str, VendorTimes] = field(default_factory=dict)
    ceilings: Ceilings | None = None

    def add(self, entry: Entry) -> None:
        if isinstance(entry, KernelReport):
            self.kernels[entry.key] = entry
        elif isinstance(entry, Run):
            self.runs[entry.key] = entry
        elif isinstance(entry, VendorTimes):
            self.vendors[entry.key] = entry
        else:
            self.ceilings = entry

    def entries(self) -> list[Entry]:
        ceilings = [self.ceilings] if self.ceilings else []
        return [*ceilings, *self.vendors.values(), *self.kernels.values(), *self.runs.values()]


def header_line(recording: Recording) -> str:
    return json_line({**header(FORMAT, VERSION), **recording.metadata})


def entry_line(entry: Entry) -> str:
    values = {
        each.name: getattr(entry, each.name)
        for each in fields(entry)
        if getattr(entry, each.name) or (each.default is MISSING and each.default_factory is MISSING)
    }
    return json_line({"kind": _KIND_NAMES[type(entry)], **values})


def read_recording(path: str | Path) -> Recording:
    metadata, *entries = parse_lines(read_text(path), FORMAT, VERSION, path)
    recording = Recording({name: metadata[name] for name in metadata.keys() - {"format", "version"}})
    for number, entry in enumerate(entries, 2):
        try:
            recording.add(_KINDS[entry.pop("kind")](**entry))
        except (KeyError, TypeError, ExplorerError) as error:
            raise ExplorerError(
                f"Line {number:,} of {path} is not an entry of a recording: {error}"
            ) from None
    return recording


def write_recording(recording: Recording, path: Path) -> None:
    """Compressed if the name ends in .gz. The old file stays whole until the new one is."""
    data = (header_line(recording) + "".join(map(entry_line, recording.entries()))).encode()
    partial = path.with_name(path.name + ".tmp")
    partial.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    partial.replace(path)
