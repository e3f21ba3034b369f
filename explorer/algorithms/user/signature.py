"""What a kernel's declaration says: its name, template parameters and argument types.

This is not a C++ parser. What it cannot read it leaves unknown, and the user's own types then stand.
"""

import re
from dataclasses import dataclass

from explorer import checks
from explorer.algorithms.user.source import without_comments
from explorer.errors import ExplorerError

_NESTED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_ATTRIBUTE = re.compile(rf"\b(?:__launch_bounds__|__cluster_dims__|__maxnreg__|__attribute__)\s*{_NESTED}")
_GLOBAL = re.compile(rf"\b__global__\b[\w\s]*?\b(\w+)\s*({_NESTED})")
_TEMPLATE = re.compile(r"\btemplate\s*<([^;{}]*?)>\s*(?=\w)")
_TEMPLATE_BEFORE = re.compile(r"\btemplate\s*<([^;{}]*)>[\w\s]*$")
_QUALIFIERS = {"const", "volatile", "__restrict__", "__restrict", "__grid_constant__", "std"}
_DTYPES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "__half": "float16",
    "bool": "bool",
    "signed char": "int8",
    "unsigned char": "uint8",
    "short": "int16",
    "unsigned short": "uint16",
    "int": "int32",
    "unsigned": "uint32",
    "unsigned int": "uint32",
    "long long": "int64",
    "long long int": "int64",
    "unsigned long long": "uint64",
    "unsigned long long int": "uint64",
    "size_t": "uint64",
    "ptrdiff_t": "int64",
    **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Parameter:
    name: str
    declared: str  # as written, for messages
    type_name: str
    is_pointer: bool
    is_const: bool

    @property
    def dtype(self) -> str | None:
        return _DTYPES.get(self.type_name)


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...] | None = None
    template: tuple[tuple[str, str | None], ...] = ()  # each parameter's name and default


def find_signature(text: str, entry: object) -> Signature:
    found = _signatures(_ATTRIBUTE.sub(" ", without_comments(text)))
    if entry is None:
        if len(found) == 1:
            return next(iter(found.values()))
        if not found:
            raise ExplorerError("The source has no __global__ function.")
        raise ExplorerError(f"The source has several kernels. Pick one with entry=: {', '.join(found)}.")
    spelled = re.fullmatch(r"\s*(?:\w+::)*(\w+)\s*(<.*>)?\s*", entry) if isinstance(entry, str) else None
    if not spelled or (found and spelled[1] not in found and not re.search(rf"\b{spelled[1]}\b", text)):
        checks.refuse("entry", entry, f"the name of a __global__ function ({', '.join(found)})")
    return found.get(spelled[1], Signature(spelled[1]))


def template_parameter_names(text: str) -> set[str]:
    """Of every template in the source. A macro of the same name would wreck the declaration."""
    lists = _TEMPLATE.findall(without_comments(text))
    return {name for parameters in lists for name, _ in _template(parameters)}


def line_defining(text: str, macro: str) -> int | None:
    """Where the source sets the macro itself with no #ifndef, which would silently override a knob."""
    code = without_comments(text)
    definition = re.search(rf"^[ \t]*#[ \t]*define[ \t]+{macro}\b", code, re.MULTILINE)
    if not definition or re.search(rf"(?:#\s*ifndef|\bdefined)\s*\(?\s*{macro}\b", code):
        return None
    return code.count("\n", 0, definition.start()) + 1


def _signatures(code: str) -> dict[str, Signature]:
    found = {}
    for match in _GLOBAL.finditer(code):
        start = max(code.rfind(mark, 0, match.start()) for mark in ";{}") + 1
        template = _TEMPLATE_BEFORE.search(code[start : match.start()])
        parameters = _parameters(match[2][1:-1])
        found[match[1]] = Signature(match[1], parameters, _template(template[1]) if template else ())
    return found


def _split(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<([") - (character in ">)]")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def _template(text: str) -> tuple[tuple[str, str | None], ...]:
    declarations = (part.partition("=") for part in _split(text))
    return tuple(
        (names[-1], default.strip() or None)
        for declared, _, default in declarations
        if (names := re.findall(r"\w+", declared))
    )


def _parameters(text: str) -> tuple[Parameter, ...] | None:
    if text.strip() == "void":
        return ()
    parameters = []
    for declared in _split(text):
        bare = re.sub(r"\[[^\]]*\]", "", declared)
        words = [word for word in re.findall(r"\w+", bare) if word not in _QUALIFIERS]
        if len(words) < 2 or re.search(r"[#(=]|\.\.\.", declared):  # macros, defaults or unnamed parameters
            return None
        is_const = bool(re.search(r"\bconst\b", declared.partition("*")[0]))
        is_pointer = "*" in declared or "[" in declared
        parameters.append(
            Parameter(words[-1], " ".join(declared.split()), " ".join(words[:-1]), is_pointer, is_const)
        )
    return tuple(parameters)
