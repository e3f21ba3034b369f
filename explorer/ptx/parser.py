"""Read PTX text into a Module."""

import math
import re
from collections import ChainMap
from dataclasses import replace
from typing import Any

from explorer.ptx.source_lines import SourceLines
from explorer.ptx.syntax import (
    Address,
    Function,
    Immediate,
    Instruction,
    Module,
    PtxError,
    Register,
    Symbol,
    Variable,
)
from explorer.ptx.values import bits_of

LARGEST_TEXT = 16 * 2**20
_LARGEST_ALIGNMENT = 2**16
_NAME = r"[A-Za-z_$%][\w$]*"
_COMMENT = re.compile(r'("[^"\n]*"|\.loc\s[\d \t]+//[^\n]*)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_INLINE_ASM = re.compile(r"// begin inline asm.*?(?:// end inline asm|\Z)", re.DOTALL)
_LOC = re.compile(r"\.loc\s[^\n]*")
_STATEMENT = re.compile(
    rf"""\s*(?:(?P<brace>[{{}}])|(?P<loc>\.loc\b[^\n]*)
    |(?P<skipped>;|\.(?:version|target|address_size|file)\b[^\n]*|\.section\b[^{{]*\{{[^}}]*\}}|\.pragma\b[^;]*;)
    |(?P<label>{_NAME})\s*:(?!:)
    |(?P<function>(?:\.(?:visible|extern|weak)\s+)*\.(?:entry|func)\b[^{{;]*[{{;])
    |(?P<plain>[^;]+);|\Z)""",
    re.VERBOSE,
)
_FUNCTION = re.compile(rf"\.(entry|func)\s*(?:\(([^)]*)\))?\s*({_NAME})\s*(?:\(([^)]*)\))?")
_VARIABLE = re.compile(rf"((?:\.[\w:]+\s*(?:\d+\s+)?)+)({_NAME})\s*((?:\[\d*\]\s*)*)(?:=(.*))?", re.DOTALL)
_INSTRUCTION = re.compile(rf"(?:@\s*(!?\s*{_NAME})\s+)?([a-z][\w.:]*)(.*)", re.DOTALL)
_TOKEN = re.compile(r"[\w$%.]+(?:(?<=\d[eE])[-+]\d+)?|\S")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_SPACES = ("global", "shared", "local", "const", "param")


def parse(text: str) -> Module:
    if len(text) > LARGEST_TEXT:
        raise PtxError(f"The PTX is over the limit of {LARGEST_TEXT // 2**20} MiB.")
    # LLVM numbers the lines of an inline asm on from its statement's, as if they stood so in the source.
    text = _INLINE_ASM.sub(lambda found: _LOC.sub("", found[0]), text)
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text.rstrip("\0"))
    reader, position = _Reader(text), 0
    while position < len(text):
        found = _STATEMENT.match(text, position)
        start = found.start(found.lastgroup) if found and found.lastgroup else position
        reader.text_line += text.count("\n", position, start)
        try:
            if found is None:
                raise ValueError("it does not end in a semicolon")
            if found.lastgroup:
                getattr(reader, found.lastgroup)(found[found.lastgroup])
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            shown = " ".join(text[start : start + 200].split(";")[0].split())
            reason = error if isinstance(error, ValueError) else "it is not well formed"
            raise PtxError(
                f"Line {reader.text_line:,} of the PTX, {shown!r:.80}, cannot be read: {reason}."
            ) from None
        reader.text_line += text.count("\n", start, found.end())
        position = found.end()
    if reader.scopes:
        raise PtxError(f"The PTX ends in the middle of {reader.current.name}.")
    return reader.module


class _Reader:
    """A method for each kind of statement. Names declared inside braces get the scope's number as a suffix."""

    current: Function

    def __init__(self, text: str) -> None:
        self.module, self.text_line = Module(), 1
        self.has_lines, self._lines = ".loc" in text.replace(".local", ""), SourceLines(text)
        self.scopes: list[int] = []
        self._names: ChainMap[str, Register | Symbol] = ChainMap()
        self._atoms: dict[str, Any] = {}  # what each token has meant since the names last changed
        self._scope_count = 0
        self._jumps: list[tuple[Instruction, list[int]]] = []

    def skipped(self, text: str) -> None:
        """Nothing in it changes what the kernel does."""

    def loc(self, text: str) -> None:
        self._lines.read(text, begins_kernel=self.current.is_entry and not self.current.body)

    def function(self, text: str) -> None:
        found = _FUNCTION.search(text)
        if found is None or self.scopes:
            raise ValueError("it is not the start of a function")
        if text.endswith("{"):
            returns, parameters = (
                [self._variable(each) for each in (found[index] or "").split(",") if each.strip()]
                for index in (2, 4)
            )
            self.current = self.module.functions[found[3]] = Function(
                found[3], found[1] == "entry", returns, parameters
            )
            if cluster := re.search(r"\.reqnctapercluster([\d\s,]+)", text):
                self.current.cluster = tuple(max(1, int(each)) for each in cluster[1].split(","))
            self._lines.line = 0
            self._open()

    def brace(self, text: str) -> None:
        if not self.scopes:
            raise ValueError("it is outside every function")
        if text == "{":
            self._open()
            return
        self.scopes.pop()
        self._names, self._atoms = self._names.parents, {}
        if not self.scopes:
            self._resolve_labels()

    def label(self, name: str) -> None:
        self.current.body.append(Symbol(f"{name}#{self.scopes[-1]}"))

    def plain(self, text: str) -> None:
        if text.startswith("."):
            self._atoms = {}
        if text.startswith(".reg"):
            self._registers(text)
        elif text.startswith((".branchtargets", ".calltargets", ".callprototype")):
            name = self.current.body.pop().name
            targets = (Symbol(f"{each}#{self.scopes[-1]}") for each in re.findall(_NAME, text)[1:])
            self.current.tables[name.partition("#")[0]] = tuple(targets)
        elif text.startswith(".") and self.scopes:
            variable = self._variable(text)
            self._names[variable.name] = unique = Symbol(f"{variable.name}#{self.scopes[-1]}")
            self.current.variables.append(replace(variable, name=unique.name))
        elif text.startswith("."):
            self.module.variables.append(self._variable(text))
        elif self.scopes and (found := _INSTRUCTION.fullmatch(text)):
            opcode, *modifiers = found[2].split(".")
            guard = self._operands(found[1])[0] if found[1] else None
            if not isinstance(guard, Register | None):
                raise ValueError(f"its guard {found[1]} is not declared")
            line = self._lines.line if self.has_lines else self.text_line
            instruction = Instruction(
                opcode, tuple(modifiers), self._operands(found[3]), guard, line, self._lines.is_merged
            )
            self.current.body.append(instruction)
            if opcode == "bra":
                self._jumps.append((instruction, self.scopes[::-1]))
        else:
            raise ValueError("it is not an instruction of a function")

    def _open(self) -> None:
        self._scope_count += 1
        self.scopes.append(self._scope_count)
        self._names = self._names.new_child()

    def _resolve_labels(self) -> None:
        labels = {each for each in self.current.body if isinstance(each, Symbol)}
        for jump, scopes in self._jumps:
            candidates = (Symbol(f"{jump.operands[0].name}#{scope}") for scope in scopes)
            if not (target := next((each for each in candidates if each in labels), None)):
                raise ValueError(f"{self.current.name} has no label {jump.operands[0].name}")
            jump.operands = (target,)
        if not labels.issuperset(each for table in self.current.tables.values() for each in table):
            self.current.tables.clear()  # of functions to call, which the tracer does not follow
        self._jumps = []

    def _registers(self, text: str) -> None:
        types = re.findall(r"\.(\w+)", text)
        for name in re.findall(rf"(?<![.\w])({_NAME}(?:<\d+>)?)", text):
            self._names[re.sub(r"<\d+>", "<>", name)] = Register(f"#{self.scopes[-1]}", bits_of(types[-1]))

    def _variable(self, text: str) -> Variable:
        if not (found := _VARIABLE.fullmatch(re.sub(r"\.attribute\([^)]*\)", "", text).strip())):
            raise ValueError("it is not a declaration")
        words = re.findall(r"\.(\w+)", found[1])
        kind = next(each for each in (*words, "") if re.fullmatch(r"[bsuf]\d+(x2)?|bf16|", each))
        width = bits_of(kind) // 8 * next((int(each[1:]) for each in words if each in ("v2", "v4")), 1)
        initial = self._operands(re.sub(r"[{}]|generic\(|\)", "", found[4] or ""))
        if not all(isinstance(each, Immediate | Symbol) for each in initial):
            raise ValueError("its first value is not a constant")
        count = math.prod(int(each or len(initial)) for each in re.findall(r"\[(\d*)\]", found[3]))
        aligned = re.search(r"\.align\s+(\d+)", found[1]) if "ptr" not in words else None
        if aligned and int(aligned[1]) > _LARGEST_ALIGNMENT:
            raise ValueError(f"its alignment is over {_LARGEST_ALIGNMENT:,} bytes")
        space = next((each for each in words if each in _SPACES), "param")
        return Variable(
            found[2], space, count * width, max(1, int(aligned[1]) if aligned else width), kind, initial
        )

    def _operands(self, text: str) -> tuple[Any, ...]:
        return self._list(_TOKEN.findall(text)[::-1], None)

    def _list(self, tokens: list[str], closer: str | None) -> tuple[Any, ...]:
        """`tokens` is a stack, the next on top."""
        found = []
        while tokens and tokens[-1] != closer:
            found.append(self._operand(tokens))
            if tokens and tokens[-1] != closer and tokens.pop() != ",":
                raise ValueError("a comma is missing")
        if closer:
            tokens.pop()
        return tuple(found)

    def _operand(self, tokens: list[str]) -> Any:
        token = tokens.pop()
        if token in _CLOSERS:
            inside = self._list(tokens, _CLOSERS[token])
            if token != "[":
                return (inside, self._operand(tokens)) if _takes(tokens, "|") else inside
            base, offset = inside[0] if isinstance(inside[0], list) else (inside[0], 0)
            return Address(base, offset, inside[-1] if len(inside) > 1 else None)
        if token == "!":
            operand = self._operand(tokens)
            return (
                replace(operand, is_negated=True)
                if isinstance(operand, Register)
                else Immediate(not operand.value)
            )
        if token == "-":
            return Immediate(-self._operand(tokens).value)
        if (operand := self._atoms.get(token)) is None:
            operand = self._atoms[token] = self._atom(token)
        if _takes(tokens, "|"):
            return operand, self._operand(tokens)
        if _takes(tokens, "+") or (tokens and tokens[-1] == "-"):
            offset = self._operand(tokens).value
            if isinstance(operand, Register):
                return [operand, offset]  # only inside an address
            return (
                replace(operand, offset=offset)
                if isinstance(operand, Symbol)
                else Immediate(operand.value + offset)
            )
        return operand

    def _atom(self, token: str) -> Any:
        if token[0].isdigit():
            if token[:2].lower() in ("0f", "0d"):
                return Immediate(int(token[2:], 16), 32 if token[1] in "fF" else 64)
            digits = token.rstrip("uU")
            if re.fullmatch(r"0\d+", digits):
                return Immediate(int(digits, 8))
            number = float(digits) if re.fullmatch(r"\d+[.eE].*", digits) else int(digits, 0)
            if number == math.inf or (isinstance(number, int) and number >= 2**64):
                raise ValueError("a number is too large")
            return Immediate(number)
        if not re.match(_NAME, token):
            raise ValueError(f"{token!r} is not an operand")
        declared = self._names.get(token) or self._names.get(token.rstrip("0123456789") + "<>")
        if isinstance(declared, Register):
            return Register(token + declared.name, declared.bits)
        if token.startswith("%") and not declared:  # a special register, such as %tid.x
            return Register(token, 64 if token in ("%clock64", "%globaltimer") else 32)
        return declared or (Immediate(32) if token == "WARP_SZ" else Symbol(token))


def _takes(tokens: list[str], token: str) -> bool:
    return bool(tokens and tokens[-1] == token and tokens.pop())
