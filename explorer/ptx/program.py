"""A kernel as basic blocks, in an order in which threads that part meet again.

The machine always runs the threads that are furthest behind. So a block comes after all that lead to it, a loop's
blocks stand together, and each loop ends in a latch, where its threads gather before they go round again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, combinations

from explorer.ptx.linker import Linked, link
from explorer.ptx.parser import parse
from explorer.ptx.syntax import Instruction, PtxError, Symbol
from explorer.ptx.values import Step

_STREAMED_ACCESSES = 10  # ordinary ones take as long to trace as a TMA copy or a wgmma


@dataclass(eq=False, repr=False)  # its repr would follow every path of the program
class BasicBlock:
    instructions: list[Instruction] = field(default_factory=list)
    ending: Instruction | None = None  # a branch, an exit, a barrier or a wait
    targets: list["BasicBlock"] = field(default_factory=list)  # of a branch
    following: "BasicBlock | None" = None
    rank: int = 0
    loop: list["BasicBlock"] = field(default_factory=list)  # of a latch: all the blocks of its loop
    # Made when it first runs, by whether its idle instructions are left out.
    steps: dict[bool, list[tuple[Instruction, Step]]] = field(default_factory=dict)

    @property
    def successors(self) -> list["BasicBlock"]:
        return [*self.targets, *filter(None, [self.following])]

    @property
    def everything(self) -> list[Instruction]:
        return [*self.instructions, *filter(None, [self.ending])]

    @cached_property
    def accesses(self) -> int:
        """A measure of effort."""
        return sum(
            _STREAMED_ACCESSES if each.is_streamed else bool(each.address) and each.space != "param"
            for each in self.everything
        )

    @cached_property
    def idle_accesses(self) -> int:
        """The same, where a wgmma is only counted."""
        products = sum(each.opcode == "wgmma" and each.is_streamed for each in self.instructions)
        return self.accesses - (_STREAMED_ACCESSES - 1) * products

    @cached_property
    def products(self) -> int:
        """Each takes about as long as an access."""
        return sum(each.opcode == "mma" for each in self.instructions)

    @cached_property
    def reachable(self) -> set["BasicBlock"]:
        found, stack = {self}, [self]
        while stack:
            fresh = set(stack.pop().successors) - found
            found |= fresh
            stack += fresh
        return found


@dataclass(eq=False)
class Program:
    linked: Linked
    blocks: list[BasicBlock]

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [each for block in self.blocks for each in block.everything]

    @cached_property
    def definitions(self) -> dict[str, list[Instruction]]:
        found = defaultdict(list)
        for instruction in self.instructions:
            for register in instruction.written:
                found[register.name].append(instruction)
        return dict(found)

    @cached_property
    def registers(self) -> dict[str, int]:
        """Each one's bits."""
        return {each.name: each.bits for one in self.instructions for each in (*one.read, *one.written)}

    @cached_property
    def used(self) -> set[str]:
        """The registers that any instruction reads."""
        return {each.name for one in self.instructions for each in one.read}

    @cached_property
    def temporaries(self) -> frozenset[str]:
        """Registers that live in one block, so that a write need not keep the values of threads that sit out."""
        homes: Counter[str] = Counter()
        for block in self.blocks:
            written: set[str] = set()
            for instruction in block.everything:
                homes.update({each.name: 2 for each in instruction.read if each.name not in written})
                written.update(each.name for each in instruction.written)
            homes.update(written)
        return frozenset(name for name, count in homes.items() if count == 1)


@lru_cache(maxsize=8)
def load(ptx: str, entry: str) -> Program:
    linked = link(parse(ptx), entry)
    blocks = _blocks_of(linked, set())
    if meetings := _syncs_in_arms(blocks):
        blocks = _blocks_of(linked, meetings)
    return Program(linked, blocks)


def _blocks_of(linked: Linked, meetings: set[Instruction]) -> list[BasicBlock]:
    first = _split(linked, meetings)
    try:
        blocks = list(_ordered([first], first.reachable.copy()))
    except RecursionError:
        raise PtxError("The kernel's loops are nested too deeply to be traced.") from None
    for rank, block in enumerate(blocks):
        block.rank = rank
        vars(block).pop("reachable", None)  # latches have been added since
    return blocks


def _syncs_in_arms(blocks: list[BasicBlock]) -> set[Instruction]:
    """Each __syncwarp that neither leads to some other nor follows it. Lanes may wait there for that one's."""
    syncs = {block: its for block in blocks if (its := set(filter(is_warp_sync, block.instructions)))}
    before: dict[BasicBlock, set[BasicBlock]] = defaultdict(set)
    for block in blocks if len(syncs) > 1 else ():
        for later in (each for each in block.successors if each.rank > block.rank):
            before[later] |= before[block] | ({block} if block in syncs else set())
    apart = (pair for pair in combinations(syncs, 2) if pair[0] not in before[pair[1]])
    return {each for block in set(chain.from_iterable(apart)) for each in syncs[block]}


def is_warp_sync(instruction: Instruction) -> bool:
    return instruction.opcode == "bar" and instruction.has("warp")


def is_barrier(instruction: Instruction) -> bool:
    if instruction.has("cluster"):
        return instruction.opcode == "barrier" and instruction.has("wait")
    return instruction.opcode in ("bar", "barrier") and not instruction.has("warp")


def is_mbarrier_wait(instruction: Instruction) -> bool:
    return instruction.opcode == "mbarrier" and instruction.has("try_wait", "test_wait")


def _split(linked: Linked, meetings: set[Instruction]) -> BasicBlock:
    labelled: dict[Symbol, BasicBlock] = defaultdict(BasicBlock)
    first = block = BasicBlock()
    for item in linked.body:
        if isinstance(item, Symbol):
            block.following = labelled[item]
            block = block.following
        elif (
            item.opcode in ("bra", "brx", "ret", "exit")
            or is_barrier(item)
            or is_mbarrier_wait(item)
            or item in meetings
        ):
            block.ending, after = item, BasicBlock()
            if item.opcode in ("bra", "brx"):
                last = item.operands[-1] if item.operands else None
                labels = last if isinstance(last, tuple) else (last,)
                block.targets = [
                    labelled[each] for each in labels if isinstance(each, Symbol) and "#" in each.name
                ]
                if not block.targets:
                    raise PtxError(f"The branch on line {item.line} leads nowhere.")
            goes_on = item.guard or item.opcode not in ("bra", "brx", "ret", "exit")
            block.following, block = after if goes_on else None, after
        else:
            block.instructions.append(item)
    return first


def _ordered(entries: list[BasicBlock], members: set[BasicBlock]) -> Iterator[BasicBlock]:
    for component in reversed(_components(entries, members)):
        header = component[0]
        if len(component) == 1 and header not in header.successors:
            yield header
            continue
        latch = BasicBlock(following=header, loop=component)
        for block in component:
            block.targets = [latch if each is header else each for each in block.targets]
            block.following = latch if block.following is header else block.following
        latch.loop = list(_ordered([header], set(component)))
        yield from (*latch.loop, latch)


def _components(entries: list[BasicBlock], members: set[BasicBlock]) -> list[list[BasicBlock]]:
    """Tarjan's strongly connected components, the last to run first, each starting with where it is entered."""
    number: dict[BasicBlock, int] = {}
    low: dict[BasicBlock, int] = {}
    open_blocks: list[BasicBlock] = []
    found: list[list[BasicBlock]] = []
    path: list[tuple[BasicBlock | None, Iterator[BasicBlock]]] = [(None, iter(entries))]
    while path:
        block, successors = path[-1]
        if (following := next((each for each in successors if each in members), None)) is not None:
            if following not in number:
                number[following] = low[following] = len(number)
                open_blocks.append(following)
                path.append((following, iter(following.successors)))
            elif block and following in low:
                low[block] = min(low[block], number[following])
            continue
        path.pop()
        if block and low[block] == number[block]:
            start = len(open_blocks) - 1 - open_blocks[::-1].index(block)
            found.append(open_blocks[start:])
            for member in found[-1]:
                del low[member]
            del open_blocks[start:]
        elif block and (parent := path[-1][0]):
            low[parent] = min(low[parent], low[block])
    return found
