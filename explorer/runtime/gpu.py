"""The thin layer over CuPy: memory, launches, graphs and events, by plain addresses.

None of CuPy's array operations is used, since each would cost a run-time compilation.
"""

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime, texture

from explorer.core.arguments import Argument, Pointer, Struct, TensorMap, Texture, TypedTensorMap
from explorer.core.plan import Stage
from explorer.errors import RunError
from explorer.ptx.tensor_maps import ELEMENT_TYPES, SWIZZLES
from explorer.runtime.compiler import Compiled

Call = Callable[[], object]
Addresses = Mapping[str, int]

_TENSOR_MAP_BYTES = 128
_TENSOR_MAP_TYPES = (*ELEMENT_TYPES[:8], "f64", "bf16", "f32.ftz", *ELEMENT_TYPES[11:])  # CUtensorMapDataType
_BINARY_VERSION = driver.CU_FUNC_ATTRIBUTE_BINARY_VERSION
_L2_PROMOTION_128B = 2
_COOPERATIVE, _PROGRAMMATIC_STREAM_SERIALIZATION = 2, 6  # CUlaunchAttributeID


class Gpu:
    """Everything is queued on one stream. An allocation has a `ptr`, and is freed with its last reference."""

    def __init__(self, stream: Any = None) -> None:
        runtime.free(0)  # makes the context
        self.stream = cupy.cuda.Stream(non_blocking=True) if stream is None else stream
        self._pool = cupy.cuda.MemoryPool()

    def allocate(self, size: int, *, pooled: bool = True) -> Any:
        return self._pool.malloc(size) if pooled else cupy.cuda.Memory(size)

    def free_bytes(self) -> int:
        return runtime.memGetInfo()[0] + self.unused_bytes()

    def unused_bytes(self) -> int:
        """Held by our pool, but free for our next allocation."""
        return self._pool.free_bytes()

    def release_unused(self) -> None:
        self._pool.free_all_blocks()

    def upload(self, address: int, array: np.ndarray) -> None:
        array = np.ascontiguousarray(array)
        self._copy(address, array.ctypes.data, array.nbytes, runtime.memcpyHostToDevice)
        self.synchronize()

    def download(self, address: int, size: int) -> np.ndarray:
        array = np.empty(size, np.uint8)
        self._copy(array.ctypes.data, address, size, runtime.memcpyDeviceToHost)
        self.synchronize()
        return array

    def copy(self, to: int, source: int, size: int) -> None:
        self._copy(to, source, size, runtime.memcpyDeviceToDevice)

    def fill(self, address: int, byte: int, size: int) -> None:
        if size:
            runtime.memsetAsync(address, byte, size, self.stream.ptr)

    def synchronize(self) -> None:
        self.stream.synchronize()

    def load(self, compiled: Compiled, symbols: Sequence[tuple[str, bytes]] = ()) -> Any:
        module = cupy.cuda.Module()
        module.load(compiled.cubin)
        for (_, content), (name, size) in zip(symbols, compiled.symbols, strict=True):
            self.upload(module.get_global_var(name), np.frombuffer(content.ljust(size, b"\0"), np.uint8))
        return module.get_function(compiled.entry)

    def bind(self, function: Any, stage: Stage, frames: Sequence[Addresses]) -> list[Call]:
        """One ready launch of the stage for each set of buffers."""
        allowance = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        if stage.shared_bytes > driver.funcGetAttribute(allowance, function.ptr):
            driver.funcSetAttribute(function.ptr, allowance, stage.shared_bytes)
        shape = (*stage.grid, *stage.block, stage.shared_bytes)
        starts_early = stage.starts_early and driver.funcGetAttribute(_BINARY_VERSION, function.ptr) >= 90
        switches = [_PROGRAMMATIC_STREAM_SERIALIZATION] * starts_early + [_COOPERATIVE] * stage.is_cooperative
        launch = partial(_SwitchedLaunch, switches) if switches else _Launch
        made: dict[tuple[int, int], _Parameter] = {}

        def parameter(index: int, argument: Argument, addresses: Addresses) -> _Parameter:
            if isinstance(argument, Struct) and argument.has_pointers:
                return _Parameter(argument.to_bytes(lambda pointer: _address(pointer, addresses)), 0)
            key = index, _address(argument, addresses)  # what does not rotate is made once
            if key not in made:
                made[key] = _Parameter(argument, key[1])
            return made[key]

        return [
            launch(
                function,
                shape,
                self.stream,
                [parameter(*entry, frame) for entry in enumerate(stage.arguments)],
            )
            for frame in frames
        ]

    def run(self, calls: Sequence[Call]) -> float:
        """Make the calls and wait for them. The microseconds returned include the launch's latency."""
        with self.stream:
            start = self.stream.record()
            for call in calls:
                call()
            end = self.stream.record()
        end.synchronize()
        return 1e3 * cupy.cuda.get_elapsed_time(start, end)

    def capture(self, calls: Sequence[Call]) -> Any:
        with self.stream:
            self.stream.begin_capture()
            try:
                for call in calls:
                    call()
            finally:
                graph = self.stream.end_capture()
        graph.upload(self.stream)
        return graph

    def replay(self, graphs: Sequence[Any]) -> list[float]:
        """Microseconds of each. They are queued back to back, so only the first waits for the host."""
        events = [cupy.cuda.Event() for _ in range(len(graphs) + 1)]
        events[0].record(self.stream)
        for graph, event in zip(graphs, events[1:], strict=True):
            graph.launch(self.stream)
            event.record(self.stream)
        events[-1].synchronize()
        return [1e3 * cupy.cuda.get_elapsed_time(*pair) for pair in pairwise(events)]

    def _copy(self, to: int, source: int, size: int, kind: int) -> None:
        if size:
            runtime.memcpyAsync(to, source, size, kind, self.stream.ptr)


def view(address: int, size: int, dtype: Any) -> Any:
    """`size` bytes that someone else owns, as a flat CuPy array."""
    memory = cupy.cuda.UnownedMemory(address, size, None, runtime.getDevice())
    return cupy.ndarray((size // np.dtype(dtype).itemsize,), dtype, cupy.cuda.MemoryPointer(memory, 0))


class _Parameter:
    """An argument's bytes in host memory, where the driver reads them at a launch."""

    def __init__(self, argument: Argument | bytes, address: int) -> None:
        if isinstance(argument, bytes):
            value = argument
        elif isinstance(argument, Pointer):
            value = address.to_bytes(8, "little")
        elif isinstance(argument, Texture):
            self._texture = _texture_object(argument, address)
            value = self._texture.ptr.to_bytes(8, "little")
        elif isinstance(argument, TensorMap):
            value = _encode_tensor_map(argument, address)
        else:
            value = argument.to_bytes()
        self._bytes = ctypes.create_string_buffer(value)
        self.address = ctypes.addressof(self._bytes)


class _Launch:
    def __init__(
        self, function: Any, shape: tuple[int, ...], stream: Any, parameters: list[_Parameter]
    ) -> None:
        table = (ctypes.c_void_p * len(parameters))(*(parameter.address for parameter in parameters))
        self._kept_alive = function, parameters, table
        self._arguments = (function.ptr, *shape, stream.ptr, ctypes.addressof(table), 0)

    def __call__(self) -> None:
        driver.launchKernel(*self._arguments)


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int64), ("value", ctypes.c_int * 16))  # CUlaunchAttribute; its id is padded


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("shape", ctypes.c_uint * 7),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", ctypes.c_uint),
    )


class _SwitchedLaunch(_Launch):
    """With launch attributes turned on, which CuPy's launchKernel cannot ask for."""

    def __init__(self, switches: list[int], *launch: Any) -> None:
        super().__init__(*launch)
        self._attributes = (_Attribute * len(switches))(*(_Attribute(each, (1,)) for each in switches))

    def __call__(self) -> None:
        function, *shape, stream, parameters, _ = self._arguments
        config = _LaunchConfig(tuple(shape), stream, self._attributes, len(self._attributes))
        pointers = ctypes.c_void_p(function), ctypes.c_void_p(parameters), None
        if status := _libcuda().cuLaunchKernelEx(ctypes.byref(config), *pointers):
            raise driver.CUDADriverError(status)


def _address(argument: Argument, addresses: Addresses) -> int:
    pointer = argument.base if isinstance(argument, Texture | TensorMap) else argument
    if not isinstance(pointer, Pointer) or pointer.buffer is None:
        return 0
    return int(addresses[pointer.buffer] + pointer.offset)


def _texture_object(image: Texture, address: int) -> Any:
    bits = 8 * np.dtype(image.dtype).itemsize
    resource = texture.ResourceDescriptor(
        runtime.cudaResourceTypePitch2D,
        arr=view(address, image.height * image.pitch_bytes, np.uint8),
        chDesc=texture.ChannelFormatDescriptor(bits, bits, bits, bits, runtime.cudaChannelFormatKindFloat),
        width=image.width,
        height=image.height,
        pitchInBytes=image.pitch_bytes,
    )
    sampling = texture.TextureDescriptor(
        (runtime.cudaAddressModeClamp,) * 2, runtime.cudaFilterModePoint, runtime.cudaReadModeElementType
    )
    return texture.TextureObject(resource, sampling)


@cache
def _libcuda() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _encode_tensor_map(tiles: TensorMap, address: int) -> bytes:
    """Through ctypes, because the map must be written to an aligned address."""
    room = ctypes.create_string_buffer(2 * _TENSOR_MAP_BYTES)
    start = -ctypes.addressof(room) % _TENSOR_MAP_BYTES
    wide, narrow, signed = ctypes.c_uint64 * 5, ctypes.c_uint32 * 5, ctypes.c_int * 3
    if tiles.corners:
        encode, box = (
            _libcuda().cuTensorMapEncodeIm2col,
            (*(signed(*each) for each in tiles.corners), *tiles.box),
        )
    else:
        encode, box = _libcuda().cuTensorMapEncodeTiled, (narrow(*tiles.box),)
    typed = tiles if isinstance(tiles, TypedTensorMap) else None
    status = encode(
        ctypes.byref(room, start),
        _TENSOR_MAP_TYPES.index(typed.element_type if typed else f"u{8 * tiles.element_bytes}"),
        len(tiles.shape),
        ctypes.c_void_p(address),
        wide(*tiles.shape),
        wide(*tiles.stride_bytes),
        *box,
        narrow(*tiles.element_steps),
        0,  # no interleave
        SWIZZLES.index(tiles.swizzle),
        _L2_PROMOTION_128B,
        int(bool(typed and typed.pads_with_nan)),
    )
    if status:
        raise RunError(f"The driver refused {tiles} at address {address:#x}, with error {status}.")
    return room.raw[start : start + _TENSOR_MAP_BYTES]
