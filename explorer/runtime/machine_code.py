"""What the assembler decided, which PTX does not show: where the spills are, and which loads overlap.

A disassembler takes seconds. But from sm_70 on an instruction has 128 bits, of which the lowest 12 say what it is.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from explorer.runtime.compiler import Compiled

_INSTRUCTION_BYTES = 16
_BRANCH, _LOCAL_LOAD, _LOCAL_STORE, _GLOBAL_LOADS = 0x947, 0x983, 0x387, (0x381, 0x981)
_WORDS = {5: 2, 6: 4}  # by an access's code for its width; the others move one
_SCOREBOARDS = 6


class Stretch(NamedTuple):
    """One round of a loop, less its inner loops, or all that is outside of loops."""

    local_words: int  # that a thread loads or stores
    loads: int  # from global memory
    trips: int  # that those make, one after another


class MachineCode(NamedTuple):
    outside: Stretch
    loops: list[Stretch]  # in the order in which they end
    registers: int
    is_wgmma_serialized: bool  # each is waited for, whatever the PTX says


def machine_code_of(compiled: Compiled, capability: int) -> MachineCode | None:
    """None for code that cannot be read this way."""
    if capability < 70 or not (text := _section(compiled.cubin, f".text.{compiled.entry}")):
        return None
    code = {
        place: int.from_bytes(text[place : place + _INSTRUCTION_BYTES], "little")
        for place in range(0, len(text), _INSTRUCTION_BYTES)
    }
    ends = {  # of each loop, by its start
        target: place
        for place, bits in code.items()
        if bits & 0xFFF == _BRANCH and (target := _target(bits, place, capability)) < place
    }
    loops = [
        _stretch([code.pop(place) for place in list(code) if start <= place <= ends[start]], rounds=2)
        for start in sorted(ends, key=ends.__getitem__)
    ]
    return MachineCode(
        _stretch(list(code.values())),
        loops,
        compiled.registers,
        "instructions are serialized" in compiled.log,
    )


def _stretch(code: Sequence[int], rounds: int = 1) -> Stretch:
    """A load names a scoreboard, and what needs its value waits for that. A loop's may be in its next round."""
    ready, now, start = [0] * _SCOREBOARDS, 0, 0
    for _ in range(rounds):
        start = now
        for bits in code:
            if awaited := bits >> 116 & 63:
                now = max(now, *(time for board, time in enumerate(ready) if awaited >> board & 1))
            if bits & 0xFFF in _GLOBAL_LOADS and (board := bits >> 110 & 7) < _SCOREBOARDS:
                ready[board] = now + 1
    return Stretch(
        sum(_WORDS.get(bits >> 73 & 7, 1) for bits in code if bits & 0xFFF in (_LOCAL_LOAD, _LOCAL_STORE)),
        sum(bits & 0xFFF in _GLOBAL_LOADS for bits in code),
        now - start,
    )


def _target(bits: int, place: int, capability: int) -> int:
    words = (bits >> 34) % 2**47 - (bits >> 34 & 2**47)
    if capability >= 90:
        words = 256 * words + (bits >> 16 & 255)
    return place + _INSTRUCTION_BYTES + 4 * words


def _section(elf: bytes, name: str) -> bytes:
    if not elf.startswith(b"\x7fELF\x02"):
        return b""
    table, size, count, of_names = struct.unpack_from("<Q10xHHH", elf, 40)
    sections = [struct.unpack_from("<I20xQQ", elf, table + index * size) for index in range(count)]
    for name_at, start, length in sections:
        if elf.startswith(f"{name}\0".encode(), sections[of_names][1] + name_at):
            return elf[start : start + length]
    return b""
