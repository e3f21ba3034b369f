"""What can be told of a kernel without running it: what depends on what, and which accesses ptxas will merge."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from explorer.ptx.program import BasicBlock, Program
from explorer.ptx.syntax import Immediate, Instruction, Register, registers_in
from explorer.ptx.values import TYPES, types_of, vector_length

_WIDEST = 16  # bytes that one access moves


def sources_of(program: Program, names: Iterable[str], within: set[Instruction] | None = None) -> set[str]:
    """The registers, and all that they are computed from."""
    found, seen = set(names), set[Instruction]()
    stack = list(found)
    while stack:
        for instruction in program.definitions.get(stack.pop(), ()):
            if instruction not in seen and (within is None or instruction in within):
                seen.add(instruction)
                fresh = {each.name for each in instruction.read} - found
                found |= fresh
                stack += fresh
    return found


def dependents_of(instructions: Iterable[Instruction], names: Iterable[str]) -> set[str]:
    """The registers, and all that these instructions compute from them."""
    users, found, seen = defaultdict(list), set(names), set[Instruction]()
    for instruction in instructions:
        for register in instruction.read:
            users[register.name].append(instruction)
    stack = list(found)
    while stack:
        for instruction in set(users[stack.pop()]) - seen:
            seen.add(instruction)
            fresh = {each.name for each in instruction.written} - found
            found |= fresh
            stack += fresh
    return found


def invariants(program: Program, loop: list[Instruction]) -> set[str]:
    """The registers that a loop works out anew in every round, and always alike."""
    varying = {each.name for instruction in loop for each in instruction.written}
    found = set()
    for instruction in loop:
        if not (instruction.guard or reads_data(instruction) or instruction.uses_mbarrier) and not any(
            each.name in varying or each.name.startswith(("%clock", "%globaltimer"))
            for each in instruction.read
        ):
            found |= (
                once := {
                    each.name for each in instruction.written if len(program.definitions[each.name]) == 1
                }
            )
            varying -= once
    return found


def address_registers(instructions: Iterable[Instruction]) -> set[str]:
    return {each.name for instruction in instructions for each in registers_in(instruction.address)}


def reads_data(instruction: Instruction) -> bool:
    return bool(instruction.address and instruction.written) and not (
        instruction.space == "param" or instruction.uses_mbarrier
    )


@lru_cache(maxsize=8)
def steering(program: Program) -> set[str]:
    """The registers that any address or branch depends on."""
    guards = {each.guard.name for each in program.instructions if each.guard}
    return sources_of(program, guards | address_registers(program.instructions))


def is_steered_by_shared_memory(program: Program) -> bool:
    return any(
        each.opcode in ("ld", "atom") and each.space in ("shared", "generic")
        for name in steering(program)
        for each in program.definitions.get(name, ())
    )


@lru_cache(maxsize=8)
def from_data(program: Program) -> set[str]:
    """The registers that depend on something loaded."""
    loaded = (each.name for one in program.instructions if reads_data(one) for each in one.written)
    return dependents_of(program.instructions, loaded)


def access_bytes(instruction: Instruction) -> int:
    return TYPES[types_of(instruction)[-1]].itemsize * vector_length(instruction)


@lru_cache(maxsize=8)
def merged_widths(program: Program) -> dict[Instruction, int]:
    """ptxas joins neighbouring shared accesses into LDS.64 and LDS.128, where it can prove the alignment.

    The first of each such run gets the run's bytes, and the others 0.
    """
    alignments = _alignments(program)
    widths: dict[Instruction, int] = {}
    for run in (run for block in program.blocks for run in _runs(block)):
        address = run[0].address
        assert address
        known = alignments.get(address.base.name, 1) if isinstance(address.base, Register) else _WIDEST
        start, size = getattr(address.base, "value", 0), access_bytes(run[0])
        by_offset = {start + each.address.offset: each for each in reversed(run) if each.address}
        for width in (each for each in (16, 8) if size < each <= known):
            for first in sorted(offset for offset in by_offset if offset % width == 0):
                if all(offset in by_offset for offset in range(first, first + width, size)):
                    widths |= {
                        by_offset.pop(offset): 0 for offset in range(first + size, first + width, size)
                    }
                    widths[by_offset.pop(first)] = width
    return widths


def _runs(block: BasicBlock) -> list[list[Instruction]]:
    """Shared loads, or stores, from one base register, with nothing between them that forbids reordering."""
    runs = defaultdict(list)
    versions: dict[str, int] = defaultdict(int)
    fences = {"ld": 0, "st": 0}
    for instruction in block.instructions:
        address, opcode = instruction.address, instruction.opcode
        is_plain = opcode in fences and instruction.space == "shared" and not instruction.has("volatile")
        if address and is_plain and types_of(instruction) and (size := access_bytes(instruction)) >= 4:
            base = address.base.name if isinstance(address.base, Register) else address.base
            runs[opcode, base, versions[base], fences[opcode], instruction.guard, size].append(instruction)
        if instruction.opcode == "bar" or (address and instruction.space in ("shared", "generic")):
            fences = {kind: count + (kind != opcode) for kind, count in fences.items()}
        for register in instruction.written:
            versions[register.name] += 1
    return [run for run in runs.values() if len(run) > 1]


def _alignments(program: Program) -> dict[str, int]:
    """A power of two, up to 16, that each register is known to be a multiple of."""
    known = dict.fromkeys(program.definitions, _WIDEST)

    def of(operand: object) -> int:
        if isinstance(operand, Immediate):
            return min(_WIDEST, (int(operand.value) & -int(operand.value)) or _WIDEST)
        return known.get(operand.name, 1) if isinstance(operand, Register) else 1

    def result(instruction: Instruction) -> int:
        given, last = [of(each) for each in instruction.operands[1:]], instruction.operands[-1]
        match instruction.opcode, given:
            case ("mov" | "cvt" | "cvta" | "add" | "sub" | "or" | "xor", [_, *_]):
                return min(given)
            case ("selp", [a, b, _]):
                return min(a, b)
            case ("and", [a, b]):
                return max(a, b)
            case ("shl", [a, _]):
                return a << min(4, int(last.value)) if isinstance(last, Immediate) and last.value > 0 else a
            case ("mul" | "mad", [a, b, *added]) if not instruction.has("hi"):
                return min([a * b, *added])
        return 1

    is_settled = False
    while not is_settled:
        is_settled = True
        for name, definitions in program.definitions.items():
            if known[name] > 1 and (least := min(map(result, definitions))) < known[name]:
                known[name], is_settled = least, False
    return known
