"""What PTX declares: its target, kernels, parameters and variables.

It reads no more than that, so a kernel with an instruction that the tracer lacks is still assembled and run.
"""

import math
import re
from dataclasses import dataclass
from typing import Self

from explorer import checks
from explorer.algorithms.ptx_kernels.mangling import called, demangled
from explorer.algorithms.ptx_kernels.text import FROM_NUMBA
from explorer.algorithms.user.source import without_comments
from explorer.errors import ExplorerError
from explorer.hardware.device import Device

_NAME = r"[A-Za-z_$%][\w$]*"
_ENTRY = re.compile(rf"\.entry\s++((?>{_NAME}))\s*+(?:\(([^(){{}}]*+)\))?((?:(?!\.entry)[^{{;()])*+)\{{")
_DECLARATION = re.compile(
    rf"\.([bsuf])(8|16|32|64|128)\s+(?:\.\w+\s*(?:\d+\s+)?)*({_NAME})\s*((?:\[\s*\d{{1,12}}\s*\]\s*)*)(?:$|[=\[])"
)
_VARIABLE = re.compile(r"^[ \t]*(?:\.(?:visible|weak|common)\s+)?\.(?:const|global)\s[^;=]{1,2000}", re.M)
_MOST_NAMED = 12
_MOST_PARAMETERS = 4096


@dataclass(frozen=True)
class Declared:
    """A parameter or a variable."""

    name: str
    kind: str  # "f", "s", "u", or "b" for bits of any type
    bits: int
    count: int | None = None  # of an array, which is also how a struct is declared
    is_pointer: bool = False  # by .ptr, which few compilers write

    @classmethod
    def read(cls, text: str) -> Self | None:
        if not (found := _DECLARATION.search(text.strip())):
            return None
        count = math.prod(map(int, re.findall(r"\d+", found[4]))) if found[4] else None
        return cls(found[3], found[1], int(found[2]), count, ".ptr" in text)

    @property
    def size(self) -> int:
        return self.bits // 8 * (self.count or 1)

    def __str__(self) -> str:
        return f".{self.kind}{self.bits}" + f"[{self.count}]" * bool(self.count) + " .ptr" * self.is_pointer


@dataclass(frozen=True)
class Target:
    capability: int
    suffix: str  # "a" for that architecture alone, "f" for its family

    @classmethod
    def of(cls, file: str, code: str) -> Self:
        found = re.search(r"\.target\s[^\n]*?\b(?:sm|compute)_(\d{2,3})([af]?)\b", code)
        if not found or not re.match(r"\s*\.version\s+\d+\.\d", code):
            raise ExplorerError(f"{file} must start with such lines as `.version 8.0` and `.target sm_80`.")
        if not re.search(r"\.address_size\s+64\b", code):
            raise ExplorerError(f"{file} lacks `.address_size 64`. Today's GPUs have no 32-bit addresses.")
        return cls(int(found[1]), found[2])

    def refusal(self, file: str, device: Device) -> str | None:
        has = device.capability or 0
        suits, which = {
            "": (has >= self.capability, "that or a later one"),
            "a": (has == self.capability, f"sm_{self.capability} alone"),
            "f": (self.capability <= has < self.capability // 10 * 10 + 10, "that family alone"),
        }[self.suffix]
        if suits:
            return None
        return (
            f"{file} is for sm_{self.capability}{self.suffix} and runs on {which}, but {device.name} is sm_{has}. "
            f"Choose another device, or have its compiler write PTX for sm_{has}."
        )


@dataclass(frozen=True)
class PtxEntry:
    symbol: str
    parameters: tuple[Declared, ...]
    directives: str
    body: str

    @property
    def name(self) -> str:
        return demangled(self.symbol).path[-1]

    def threads(self, directive: str) -> tuple[int, ...]:
        """Along x, y and z, by `reqntid` or `maxntid`. Empty where it has none."""
        found = re.search(rf"\.{directive}\s+(\d[\d\s,]*)", self.directives)
        return (*map(int, re.findall(r"\d{1,9}", found[1])), 1, 1)[:3] if found else ()

    def names(self, name: str) -> bool:
        return re.search(rf"{re.escape(name)}(?![\w$])", self.body) is not None

    def use_of(self, parameter: Declared) -> str | None:
        """Whether it is a "pointer", a "float" or an "integer", by the first instruction that tells.

        Newer compilers declare every parameter as bits.
        """
        load = rf"ld\.param[\w:]*\.([bsuf])\d+\s+({_NAME})\s*,\s*\[\s*{re.escape(parameter.name)}\s*\]"
        if not (loaded := re.search(load, self.body)):
            return None
        reads = rf"^[ \t]*+(?:@\S+\s+)?([a-z][\w.:]*+)[^;,\n]*+,[^;\n]*?(?<![\w$]){re.escape(loaded[2])}(?![\w$])(.)"
        for found in re.finditer(reads, self.body[loaded.end() :], re.M):
            if found[1].startswith("cvta.to.global") or found[2] in "]+":
                return "pointer"
            kind = found[1].rpartition(".")[2]  # a conversion's last type is that of its source
            if re.fullmatch(r"[suf]\d+", kind) and not found[1].startswith(("mov", "st", "selp")):
                return "float" if kind[0] == "f" else "integer"
        return "float" if loaded[1] == "f" else None


def code_of(text: str) -> str:
    """With no comments and nothing but ASCII, which is all that the assembler takes. Lines keep their numbers."""
    return without_comments(text).encode("ascii", "replace").decode()


def find_entry(file: str, code: str, wanted: object) -> PtxEntry:
    heads = {found[1]: found for found in _ENTRY.finditer(code)}
    if not heads:
        raise ExplorerError(_why_no_entry(file, code))
    if wanted is not None and not isinstance(wanted, str):
        checks.refuse("entry", wanted, "a kernel's name")
    matches = list(heads) if wanted is None else called(wanted, heads)
    if len(matches) != 1:
        shown = (matches or list(heads))[:_MOST_NAMED]
        plain = [demangled(each).path[-1] for each in shown]
        names = [
            name if plain.count(name) == 1 else symbol for name, symbol in zip(plain, shown, strict=True)
        ]
        listed = ", ".join(names) + ", …" * (len(matches or heads) > _MOST_NAMED)
        if not matches:
            raise ExplorerError(f"{file} has no kernel {wanted!r}. It has: {listed}.")
        raise ExplorerError(f"{file} has several kernels: {listed}. Choose one, as in entry={names[0]!r}.")
    head, parameters = heads[matches[0]], []
    for each in re.finditer(r"[^,\s][^,]*", head[2] or ""):
        if (parameter := Declared.read(each[0])) is None or each[0].count(".param") != 1:
            line = code.count("\n", 0, head.start(2) + each.start()) + 1
            raise ExplorerError(f"{file}, line {line}: {' '.join(each[0].split())!r:.80} is not a parameter.")
        parameters.append(parameter)
    if len(parameters) > _MOST_PARAMETERS:
        raise ExplorerError(
            f"The kernel has {len(parameters):,} parameters, and the limit is {_MOST_PARAMETERS:,}."
        )
    body = re.split(r"\.(?:entry|func|section)\b", code[head.end() :], maxsplit=1)[0]
    return PtxEntry(head[1], tuple(parameters), head[3], body)


def variables_of(code: str) -> list[Declared]:
    """Those in constant and global memory."""
    return [each for each in map(Declared.read, _VARIABLE.findall(code)) if each]


def dynamic_shared_arrays(code: str) -> list[str]:
    return re.findall(rf"\.extern\s+\.shared\b[^;]*?({_NAME})\s*\[\s*\]", code)


def _why_no_entry(file: str, code: str) -> str:
    if (start := code.find(".entry")) >= 0:
        line = code.count("\n", 0, start) + 1
        return f"{file}, line {line}: this .entry is not followed by a name, its parameters and a body."
    if ".func" not in code:
        return f"{file} has no kernel (.entry)."
    return f"{file} has only device functions (.func), and no kernel (.entry) to launch. {FROM_NUMBA}"
