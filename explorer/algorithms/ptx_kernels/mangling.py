"""A kernel's plain name and its parameters' types, from the Itanium mangling that C++ and Numba use.

This is not a whole demangler. Types that it cannot read it leaves unknown, and the PTX's own then stand.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

BUILT_IN = {
    "b": "bool",
    "a": "int8",
    "h": "uint8",
    "s": "int16",
    "t": "uint16",
    "i": "int32",
    "j": "uint32",
    "x": "int64",
    "y": "uint64",
    "Dh": "float16",
    "f": "float32",
    "d": "float64",
    # Their sign or size depends on the host.
    "c": "char",
    "l": "long",
    "m": "unsigned long",
    "v": "void",
}


@dataclass(frozen=True)
class Type:
    name: str  # of a NumPy type or a class; "*" or "const" around another; or a number's digits
    arguments: tuple["Type", ...] = ()


@dataclass(frozen=True)
class Demangled:
    path: tuple[str, ...]  # namespaces or modules, then the name
    types: tuple[Type, ...] | None = None
    is_numbas: bool = False


def demangled(symbol: str) -> Demangled:
    reader = _Reader(symbol)
    path: list[str] = []
    if not reader.takes("_Z"):
        return Demangled((symbol,))
    is_nested = reader.takes("N")
    while (is_nested or not path) and reader.takes(r"L?(?=\d)"):
        path.append(reader.name())
    if not path:
        return Demangled((symbol,))
    tags = []
    while reader.takes(r"B(?=\d)"):
        tags.append(reader.name())
    is_numbas = any(re.fullmatch(r"v\d+", tag) for tag in tags)  # it numbers each compilation
    reader.seen = [Type(each) for each in path[:-1]]
    types = []
    try:
        if is_nested and not reader.takes("E"):
            raise LookupError
        while reader.rest:
            types.append(reader.type(with_templates=is_numbas))
    except (LookupError, RecursionError):
        return Demangled(tuple(path), None, is_numbas)
    return Demangled(tuple(path), tuple(each for each in types if each.name != "void"), is_numbas)


def called(name: str, symbols: Collection[str]) -> list[str]:
    """Those that go by that name: as it stands in the PTX, or plain, with or without its namespaces."""
    parts = tuple(re.split(r"::|\.", name.partition("<")[0].strip()))
    return (
        [name]
        if name in symbols
        else [each for each in symbols if demangled(each).path[-len(parts) :] == parts]
    )


class _Reader:
    def __init__(self, symbol: str) -> None:
        self.rest = symbol
        self.seen: list[Type] = []  # what S_, S0_ and so on stand for

    def takes(self, pattern: str) -> re.Match[str] | None:
        if found := re.match(pattern, self.rest):
            self.rest = self.rest[found.end() :]
        return found

    def name(self) -> str:
        length = int(found[0]) if (found := self.takes(r"\d{1,5}")) else 0
        name, self.rest = self.rest[:length], self.rest[length:]
        return name

    def type(self, with_templates: bool) -> Type:
        """C++ numbers the parts of a template for reuse by rules that are not followed here. Numba reuses none."""
        if found := self.takes("Dh|[a-z]"):
            return Type(BUILT_IN[found[0]])
        if found := self.takes(r"Li(-?\d+)E"):
            return Type(found[1])
        if found := self.takes("S([0-9A-Z]{0,2})_"):
            return self.seen[int(found[1], 36) + 1 if found[1] else 0]
        if found := self.takes("[PK]"):
            new = Type("*" if found[0] == "P" else "const", (self.type(with_templates),))
        elif name := self.name():
            arguments = []
            if with_templates and self.takes("I"):
                while not self.takes("E"):
                    arguments.append(self.type(with_templates))
            new = Type(name, tuple(arguments))
        else:
            raise LookupError
        self.seen.append(new)
        return new
