"""Run a Plan's stages on the tracer, as the worker runs them on a GPU."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from explorer.core.arguments import PERSISTENT, WORKSPACE, Argument, Pointer, Scalar, Struct, Texture
from explorer.core.array import Array
from explorer.core.plan import Plan, Stage
from explorer.core.workload import POISON, Arrays
from explorer.errors import RunError
from explorer.hardware.device import Device
from explorer.prediction.model import L1_BYTES
from explorer.ptx.declarations import shared_shapes
from explorer.ptx.launch import Image, Launch, Place, Progress, Traced, trace
from explorer.ptx.linker import FIRST_BUFFER_SLOT, base_of
from explorer.ptx.program import load
from explorer.ptx.regions import Buffer
from explorer.ptx.tensor_maps import MappedTensor
from explorer.recorded.ptx import ptx_of
from explorer.runtime.stopping import stop_if_unwanted
from explorer.tensors.storage import RowMajor
from explorer.units import format_bytes

LARGEST_BYTES = 8 * 2**30  # of all the tensors and the workspace
Tracer = Callable[[Launch, float, Progress], Traced]


def trace_stages(
    plan: Plan,
    inputs: Mapping[str, np.ndarray | Array],
    device: Device,
    whole_steps: float,
    progress: Progress = bool,
    tracer: Tracer = trace,
) -> Iterator[tuple[Stage, Traced]]:
    """Each stage starts from the buffers that the last one left. None follows one that was stopped."""
    buffers = buffers_of(plan, inputs)
    stages = sorted(plan.stages, key=lambda stage: not stage.once)
    for index, stage in enumerate(stages):

        def advance(share: float, index: int = index) -> None:
            stop_if_unwanted()
            progress((index + share) / len(stages))

        traced = tracer(launch_of(stage, buffers, device), whole_steps, advance)
        yield stage, traced
        if traced.stopped:
            return
        buffers = list(traced.buffers.values())


def outputs_of(plan: Plan, traced: Traced) -> Arrays:
    return {
        tensor.name: np.array(
            tensor.storage.load(traced.buffers[tensor.name].make().view(tensor.dtype), tensor.shape)
        )
        for tensor in plan.tensors
        if tensor.is_output
    }


def launch_of(stage: Stage, buffers: list[Buffer], device: Device) -> Launch:
    assert device.arch
    resident = max(
        1, min(device.threads_per_sm // stage.threads, device.blocks_per_sm, -(-stage.blocks // device.sms))
    )
    return Launch(
        program=load(*ptx_of(stage.kernel, device.arch)),
        grid=stage.grid,
        block=stage.block,
        arguments=[_argument(each, buffers) for each in stage.arguments],
        symbols={name.rpartition("::")[2]: content for name, content in stage.symbols},
        buffers=buffers,
        shared_bytes=stage.shared_bytes,
        shapes=shared_shapes(stage.kernel.code, dict(stage.kernel.constants))
        if stage.kernel.language == "cuda"
        else {},
        l1_bytes=(L1_BYTES + device.shared_per_sm) / resident,
        is_triton=stage.kernel.language == "triton",
    )


def check_size(plan: Plan) -> None:
    if plan.memory_bytes > LARGEST_BYTES:
        raise RunError(
            f"Its arrays take {format_bytes(plan.memory_bytes)}, and the tracer's limit is "
            f"{format_bytes(LARGEST_BYTES)}."
        )


def buffers_of(plan: Plan, inputs: Mapping[str, np.ndarray | Array]) -> list[Buffer]:
    def poisoned(size: int) -> np.ndarray:
        return np.full(size, POISON, np.uint8)

    buffers = [
        Buffer(WORKSPACE, poisoned(plan.workspace.total_bytes)),
        Buffer(PERSISTENT, poisoned(plan.workspace.persistent_bytes)),
    ]
    for tensor in plan.tensors:
        given = inputs.get(tensor.name)
        if isinstance(given, Array):
            size, maker = np.broadcast_to(np.uint8(0), given.nbytes), partial(given.at, tensor.name)
            buffers.append(
                Buffer(tensor.name, size, given.dtype.itemsize, given.shape, tensor.is_output, maker=maker)
            )
            continue
        flat = tensor.storage.store(given) if tensor.is_input else poisoned(tensor.size_bytes)
        data, element_bytes = (
            np.ascontiguousarray(flat).reshape(-1).view(np.uint8),
            np.dtype(tensor.dtype).itemsize,
        )
        shape = tensor.shape if isinstance(tensor.storage, RowMajor) else ()
        buffers.append(Buffer(tensor.name, data, element_bytes, shape, tensor.is_output))
    return buffers


def _argument(argument: Argument, buffers: list[Buffer]) -> bytes | Place | Image | MappedTensor:
    if isinstance(argument, Scalar):
        return argument.to_bytes()
    if isinstance(argument, Struct):
        bases = {each.name: base_of(slot) for slot, each in enumerate(buffers, FIRST_BUFFER_SLOT)}
        return argument.to_bytes(
            lambda pointer: bases[pointer.buffer] + pointer.offset if pointer.buffer else 0
        )
    if isinstance(argument, Pointer):
        return bytes(8) if argument.buffer is None else Place(argument.buffer, argument.offset)
    if isinstance(argument, Texture):
        base = Place(argument.base.buffer or "", argument.base.offset)
        return Image(base, argument.dtype, argument.width, argument.height, argument.pitch_bytes)
    fields = dict(vars(argument))
    return MappedTensor(**vars(fields.pop("base")), **fields)
