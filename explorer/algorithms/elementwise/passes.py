"""A pass is one launch: a mode, the views that it reads, and the dense tensor that it writes."""

from dataclasses import dataclass
from functools import cached_property

from explorer.algorithms.elementwise.slots import CONDITIONAL_MOVES, Part, pair_shape
from explorer.core.arguments import WORKSPACE, Pointer
from explorer.core.elementwise import Elementwise
from explorer.core.plan import Tensor
from explorer.core.workspace import Workspace
from explorer.tensors.storage import Shape
from explorer.tensors.strides import Strided, StridedStorage, dense, merge_axes


@dataclass(frozen=True)
class Place:
    name: str
    pointer: Pointer  # to element (0, 0, ...)
    view: Strided


@dataclass(frozen=True)
class Pass:
    name: str
    mode: str
    dtype: str
    element_bytes: int
    reads: tuple[Place, ...]
    writes: Place

    @property
    def count(self) -> int:
        return self.writes.view.count

    @cached_property
    def merged(self) -> list[Strided]:
        """The views that it reads and then the one that it writes, over one shape with the fewest axes."""
        shape = self.writes.view.shape
        return merge_axes([place.view.broadcast_to(shape) for place in (*self.reads, self.writes)])

    @property
    def bytes_moved(self) -> int:
        """Memory moves in 32-byte sectors, so the gaps of a sliced operand are fetched too."""
        sector = 32 // self.element_bytes
        fetched = 0
        for view in self.merged[:-1]:
            least_stride = min((abs(stride) for _, stride in view.axes if stride), default=1)
            fetched += min(view.span, view.distinct * min(least_stride, sector))
        return (fetched + self.count) * self.element_bytes


def tensors_of(problem: Elementwise) -> tuple[Tensor, ...]:
    """The operands as they lie in memory, and last the output."""
    inputs = (
        Tensor(name, problem.dtype, view.shape, StridedStorage(view.strides))
        for name, view in problem.views.items()
    )
    return (*inputs, Tensor("output", problem.dtype, problem.output_shape, is_input=False, is_output=True))


def single_pass(problem: Elementwise) -> Pass:
    return _pass(problem, problem.op, problem.op, list(_operands(problem).values()), _output(problem))


def staged_passes(problem: Elementwise, parts: list[Part], workspace: Workspace) -> list[Pass]:
    """Upstream's sequence: copy what its rules say, then compute, in two calls where it needs two."""
    offsets = {slot.name: slot.offset for slot in workspace.slots}
    places, passes = _operands(problem), []

    def into_slot(name: str, mode: str, reads: list[Place], slot: str, shape: Shape) -> Place:
        place = Place(slot, Pointer(WORKSPACE, offsets[slot]), dense(shape))
        passes.append(_pass(problem, name, mode, reads, place))
        return place

    for part in parts:
        # A conditional move reserves a slot for x even where x already lies as the mask does.
        if part.operand and not places[part.operand].view.same_as(dense(part.shape)):
            name = part.name.replace("packed", "pack").replace("expanded", "expand")
            places[part.operand] = into_slot(name, "copy", [places[part.operand]], part.name, part.shape)

    name, mode, reads = problem.op, problem.op, list(places.values())
    if problem.op in CONDITIONAL_MOVES:
        comparison = "less" if problem.op == "cond_lt_mov" else "less_equal"
        mask = into_slot("compare", comparison, reads[:2], "mask", pair_shape(problem))
        # Selecting costs what upstream's multiplication does, and gives 0 for an infinite z as it should.
        name, mode, reads = "apply the mask", "switch_gt0", [mask, reads[2]]
    elif problem.op == "fuse_mul_add3":
        product = into_slot("multiply", "mul", reads[:2], "product", pair_shape(problem))
        name, mode, reads = "add", "add", [product, reads[2]]
    return [*passes, _pass(problem, name, mode, reads, _output(problem))]


def _pass(problem: Elementwise, name: str, mode: str, reads: list[Place], writes: Place) -> Pass:
    return Pass(name, mode, problem.dtype, problem.element_bytes, tuple(reads), writes)


def _operands(problem: Elementwise) -> dict[str, Place]:
    return {
        name: Place(name, Pointer(name, view.origin * problem.element_bytes), view)
        for name, view in problem.views.items()
    }


def _output(problem: Elementwise) -> Place:
    return Place("output", Pointer("output"), dense(problem.output_shape))
