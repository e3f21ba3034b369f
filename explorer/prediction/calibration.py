"""The model's fitted constants, and the error that it showed on each GPU it was checked on."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from explorer.files.formats import check_header, header
from explorer.files.writing import write_file
from explorer.locations import PACKAGE
from explorer.prediction.constants import Constants

FILE = PACKAGE / "recordings" / "calibration.json"
# Version 2 added the constants of traced work and of spills, and 3 those of pipelines.
FORMAT, VERSION = "tile-explorer calibration", 3
DATA_MOVEMENT = "data movement"  # the stages around a main one, where they lack their own constants
TRACED = "traced"  # users' kernels share one set
TRITON = "Triton"  # but for those of this compiler, whose constants and band both go by its name

Band = tuple[float, float]
UNCHECKED_BAND: Band = (0.5, 2.0)  # a guess, and labelled as one


class RegisterUse(NamedTuple):
    """How the compiler treats one kernel file. The defaults are first guesses."""

    base: float = 32.0  # with room, it takes base + slope × the live and the operand registers
    slope: float = 1.1
    spare: float = 24.0  # short of room, it makes do with the live ones and this many more
    spilled_words: float = 3.0  # and for each that it still lacks, it stores this many words


@dataclass(frozen=True)
class Calibration:
    constants: dict[str, Constants] = field(default_factory=dict)  # by the main stage's kernel file
    # By GPU, then algorithm: the 10th and 90th percentile of real over predicted time, on held-out shapes.
    bands: dict[str, dict[str, Band]] = field(default_factory=dict)
    registers: dict[str, RegisterUse] = field(default_factory=dict)  # by kernel file

    def registers_for(self, file: str) -> RegisterUse:
        return self.registers.get(file, RegisterUse())

    def constants_for(self, file: str, *, is_main: bool = True) -> Constants:
        names = (file,) if is_main else (around_main(file), DATA_MOVEMENT)
        return next((self.constants[name] for name in names if name in self.constants), Constants())

    def save(self, path: Path) -> None:
        content = {**header(FORMAT, VERSION), **asdict(self)}
        write_file(path, json.dumps(content, indent=1) + "\n")
        shipped_calibration.cache_clear()


def around_main(file: str) -> str:
    """The name of a file's constants where it is not the main stage, if it had trials enough for its own."""
    return f"{DATA_MOVEMENT}: {file}"


def load_calibration(path: Path) -> Calibration:
    content = json.loads(path.read_text(encoding="utf-8"))
    check_header(content, FORMAT, VERSION, path)
    return Calibration(
        {name: Constants(**values) for name, values in content["constants"].items()},
        {
            gpu: {algorithm: (low, high) for algorithm, (low, high) in bands.items()}
            for gpu, bands in content["bands"].items()
        },
        {file: RegisterUse(*figures) for file, figures in content["registers"].items()},
    )


@cache
def shipped_calibration() -> Calibration:
    return load_calibration(FILE) if FILE.is_file() else Calibration()
