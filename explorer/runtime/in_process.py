"""Run a Plan on arrays that are already on the GPU. They cannot cross to the worker, so it runs here."""

import cupy

from explorer.core.arguments import PERSISTENT, WORKSPACE
from explorer.core.plan import Plan, Tensor
from explorer.errors import RunError
from explorer.runtime import driver
from explorer.runtime.gpu import Gpu
from explorer.runtime.jobs import in_running_order
from explorer.runtime.launchable import as_compiled, compile_stages
from explorer.tensors.elements import carried_as
from explorer.tensors.layouts import NHWC
from explorer.tensors.storage import Array
from explorer.units import format_bytes

_ALIGNMENT = 256  # that the kernels may assume, and that every fresh allocation has


def execute_here(plan: Plan, inputs: dict[str, Array], is_channels_last: bool = False) -> dict[str, Array]:
    """On CuPy's current stream, so that it follows whatever made the inputs."""
    plan = as_compiled(plan, driver.require_gpu())
    compiled = compile_stages(plan, driver.require_gpu())
    if elsewhere := [name for name, array in inputs.items() if getattr(array.device, "id", 0)]:
        raise RunError(f"{elsewhere[0]} is not on the first visible GPU, which is the one that runs kernels.")
    try:
        buffers = _buffers(plan, inputs)
    except cupy.cuda.memory.OutOfMemoryError:
        needed = sum(tensor.size_bytes for tensor in plan.tensors) + plan.workspace.total_bytes
        raise RunError(f"This run needs {format_bytes(needed)} of GPU memory, and less is free.") from None
    gpu, addresses = (
        Gpu(cupy.cuda.get_current_stream()),
        {name: each.data.ptr for name, each in buffers.items()},
    )
    in_order = in_running_order(plan, compiled)
    gpu.run([gpu.bind(gpu.load(kernel, stage.symbols), stage, [addresses])[0] for stage, kernel in in_order])
    return {
        each.name: _output(each, buffers[each.name], is_channels_last)
        for each in plan.tensors
        if each.is_output
    }


def _output(tensor: Tensor, flat: Array, is_channels_last: bool) -> Array:
    if is_channels_last and tensor.storage == NHWC:
        return NHWC.view(flat, tensor.shape).view(tensor.dtype)
    array = tensor.storage.load(flat, tensor.shape)
    return (NHWC.arranged(array) if is_channels_last else array).view(tensor.dtype)


def _buffers(plan: Plan, inputs: dict[str, Array]) -> dict[str, Array]:
    sizes = {WORKSPACE: plan.workspace.total_bytes, PERSISTENT: plan.workspace.persistent_bytes}
    buffers = {name: cupy.empty(size, cupy.uint8) for name, size in sizes.items()}
    for tensor in plan.tensors:
        if not tensor.is_input:
            buffers[tensor.name] = cupy.empty(tensor.storage.elements(tensor.shape), carried_as(tensor.dtype))
            continue
        given = cupy.asarray(inputs[tensor.name].view(carried_as(tensor.dtype)))
        flat = tensor.storage.store(given)  # may be the user's own memory
        buffers[tensor.name] = flat.copy() if tensor.is_output or flat.data.ptr % _ALIGNMENT else flat
    return buffers
