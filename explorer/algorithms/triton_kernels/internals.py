"""Every use of Triton's internal interfaces. Import it only after `versions.require()`."""

import contextlib
import inspect
import io
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError, make_backend
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import (
    JITCallable,
    JITFunction,
    KernelInterface,
    TensorWrapper,
    create_function_from_signature,
)
from triton.tools.tensor_descriptor import TensorDescriptor

_ANY_TARGET = GPUTarget("cuda", 80, 32)  # all of NVIDIA's specialise arguments alike


class Decorators(NamedTuple):
    jitted: Any
    configs: list[Any]  # of `triton.Config`
    prune: Callable[..., Any] | None
    heuristics: list[tuple[str, Callable[..., Any]]]  # in the order in which a launch runs them


class Definition(NamedTuple):
    function: Any  # the plain Python one
    first_line: int
    lines: list[str]  # with its decorators
    kind: type
    settings: dict[str, Any]  # `kind(function, **settings)` makes it again


class Binary(NamedTuple):
    name: str
    forms: dict[str, Any]  # "ttgir", "ptx", "cubin"
    log: str  # ptxas's
    metadata: dict[str, Any]


def undecorated(kernel: Any) -> Decorators:
    """Libraries have launchers of their own, which keep what they wrap in `fn` as Triton's do."""
    configs, prune, heuristics = [], None, list[Any]()
    while isinstance(getattr(kernel, "fn", None), KernelInterface):
        if isinstance(kernel, Autotuner):
            configs, prune = list(kernel.configs), kernel.early_config_prune
        elif isinstance(kernel, Heuristics):
            heuristics += kernel.values.items()
        elif hasattr(kernel, "launchers"):  # Inductor's autotuner, whose configs move there as they compile
            configs = list(kernel.configs or (each.config for each in kernel.launchers))
        kernel = kernel.fn
    return Decorators(kernel, configs, prune, heuristics)


def is_kernel(value: Any) -> bool:
    """Under TRITON_INTERPRET, `triton.jit` gives another class. Gluon is another language."""
    return _is_interpreted(value) or (isinstance(value, JITFunction) and not value.is_gluon())


def definition_of(value: Any) -> Definition | None:
    """Of a function that the compiler reads, with the source that it had when it was decorated."""
    if _is_interpreted(value):
        lines, first_line = inspect.getsourcelines(value.fn)
        return Definition(value.fn, first_line, lines, JITFunction, getattr(value, "kwargs", {}))
    if not (isinstance(value, JITCallable) and hasattr(value, "raw_src")):
        return None
    names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    settings = {name: getattr(value, name) for name in names if isinstance(value, JITFunction)}
    return Definition(value.fn, value.starting_line_number, list(value.raw_src), type(value), settings)


def unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, triton.language.constexpr) else value


def is_reinterpreted(value: Any) -> bool:
    """What `triton.reinterpret` gives: a tensor as its `base`, under another `dtype`."""
    return isinstance(value, TensorWrapper)


def constexpr_names(jitted: Any) -> list[str]:
    return [each.name for each in jitted.params if each.is_constexpr]


@lru_cache(maxsize=1)
def option_defaults() -> dict[str, Any]:
    """What a launch takes besides the function's own parameters, such as num_warps."""
    with warnings.catch_warnings(action="ignore"):  # of defaults that are to change
        options = make_backend(_ANY_TARGET).parse_options({})
    return {each.name: getattr(options, each.name) for each in fields(options)}


def specialised(jitted: Any, keywords: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The launcher's own verdict on each parameter: its type, and "D" if it divides by 16, or a constexpr's value."""
    bound, specialization, _ = _binder(_Same(jitted))(**keywords)
    return dict(zip(bound, specialization, strict=True))


def compiled(jitted: Any, keywords: Mapping[str, Any], capability: int) -> Binary:
    """As `JITFunction.run` would, up to the point where it needs a GPU."""
    target = GPUTarget("cuda", capability, 32)
    bound, specialization, others = _binder(_Same(jitted))(**keywords)
    named = {name: keywords[name] for name in (*constexpr_names(jitted), *others) if name in keywords}
    named["debug"] = others.get("debug", jitted.debug) or triton.knobs.runtime.debug
    options, *typed = jitted._pack_args(make_backend(target), named, bound, specialization, others)
    knobs, log = triton.knobs, io.StringIO()
    # A hit in Triton's own cache comes without the register report.
    with tempfile.TemporaryDirectory() as folder, knobs.cache.scope(), knobs.nvidia.scope():
        knobs.cache.dir, knobs.nvidia.dump_ptxas_log = folder, True
        with contextlib.redirect_stdout(log), _as_if_on(target):
            kernel = triton.compile(ASTSource(jitted, *typed), target=target, options=vars(options))
    return Binary(kernel.name, dict(kernel.asm), log.getvalue(), kernel.metadata._asdict())


def launch_of(binary: Binary) -> dict[str, Any]:
    """What the launcher reads of a compiled kernel."""
    said = binary.metadata
    return {
        "shared_bytes": said["shared"],
        "warps": said["num_warps"],  # with those that warp specialisation adds
        "scratch_bytes": said["global_scratch_size"],  # of each block
        "tensor_maps": said.get("tensordesc_meta") or [],  # one for each descriptor, or none without TMA
        "tensor_memory_columns": said.get("tmem_size") or 0,
        "is_instrumented": bool(said["profile_scratch_size"]) or "gsan" in said["instrumentation_mode"],
    }


def unchecked_descriptor(named: Mapping[str, Any]) -> Any:
    """Its constructor would ask the base for what only a PyTorch tensor has."""
    descriptor = object.__new__(TensorDescriptor)
    vars(descriptor).update(named)
    return descriptor


def frames_of(error: BaseException | None) -> Iterator[tuple[str, int, int, str]]:
    """Outermost first: a function's source from its `def` on, the line and column in that, and what was said."""
    while error is not None:
        if isinstance(error, CompilationError):
            line, column = getattr(error.node, "lineno", 1), getattr(error.node, "col_offset", 0)
            yield error.src or "", line, column, error.error_message or ""
        else:
            yield "", 0, 0, str(error) or type(error).__name__
        error = error.__cause__


@contextlib.contextmanager
def _as_if_on(target: GPUTarget) -> Iterator[None]:
    """`tl.target_info` and a descriptor's atomics ask the driver, and not the compiler, which GPU it is."""
    drivers = triton.runtime.driver
    usual, drivers._active = drivers._active, SimpleNamespace(get_current_target=lambda: target)
    try:
        yield
    finally:
        drivers._active = usual


def _is_interpreted(value: Any) -> bool:
    return isinstance(value, KernelInterface) and type(value).__name__ == "InterpretedFunction"


class _Same:
    """A cache's key. A jitted function's own hash reads all that it calls."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


@lru_cache(maxsize=32)
def _binder(jitted: _Same) -> Callable[..., Any]:
    function = jitted.value
    return create_function_from_signature(function.signature, function.params, make_backend(_ANY_TARGET))
