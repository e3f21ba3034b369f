"""Jitted functions as bytes, with all that they name, so that another process can compile them.

Triton's own cannot be pickled, and those of a notebook's cell have no file to be imported from.
"""

import ast
import hashlib
import io
import linecache
import pickle
import re
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from explorer.algorithms.triton_kernels import internals
from explorer.algorithms.user.source import plain_name
from explorer.core.snapshot import Excerpt, Snapshot
from explorer.errors import ExplorerError

_CELL = re.compile(r"<|.*ipykernel_\d+[/\\]")
_lending_source = threading.Lock()  # a sweep's threads restore the same function at once


def snapshot_of(value: Any, *, is_kernel: bool = False) -> Snapshot:
    content = io.BytesIO()
    pickler = _Pickler(content, is_kernel)
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise ExplorerError(
            f"The kernel names a value that cannot be sent to the compiler: {error}."
        ) from None
    digest = hashlib.sha256(repr((pickler.excerpts, pickler.named)).encode()).hexdigest()[:16]
    return Snapshot(content.getvalue(), digest, tuple(pickler.excerpts))


def _is_tritons_own(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "triton"


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, is_kernel: bool) -> None:
        super().__init__(file)
        self.excerpts: list[Excerpt] = []
        self.named: list[str] = []  # the values of global variables
        self._modules: set[str] = set()  # of the user's jitted functions
        self._kernels_path = None if is_kernel else ""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _Part):
            return _module, (value.name,), value.members
        if isinstance(value, FunctionType) and value.__module__ in self._modules:
            return self._dynamic_function_reduce(value)  # by value: its module may import much, or be edited
        if (definition := internals.definition_of(value)) is None:
            return super().reducer_override(value)
        function = definition.function
        if _is_tritons_own(function):
            return getattr, (sys.modules[function.__module__], function.__name__)
        self._modules.add(function.__module__)
        excerpt = self._excerpt(definition)
        self.excerpts.append(excerpt)
        self.named.append(repr(definition.settings))
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        scope = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
        nodes = list(ast.walk(ast.parse(excerpt.body)))
        attributes = sorted({node.attr for node in nodes if isinstance(node, ast.Attribute)})
        # A notebook has tensors under the very names that a kernel gives its own variables.
        names = {node.id for node in nodes if isinstance(node, ast.Name)} - set(function.__code__.co_varnames)
        named = self._members(scope, sorted(names), attributes)
        made = definition.kind, definition.settings, _bare(function), excerpt
        return _jitted, made, named, None, None, _fill_scope  # filled last, since it may call itself

    def _members(
        self, scope: dict[str, Any], names: list[str], attributes: list[str], within: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        """Of the user's own modules only what is named goes along: they may import much, or have been edited."""
        members = {name: scope[name] for name in names if name in scope}
        for name, value in members.items():
            if not isinstance(value, ModuleType):
                self.named += [] if internals.definition_of(value) else [f"{name}={value!r}"]
            elif value.__name__.partition(".")[0] not in ("triton", *sys.stdlib_module_names):
                wanted = [] if value.__name__ in within else attributes
                inner = self._members(vars(value), wanted, attributes, (*within, value.__name__))
                members[name] = _Part(value.__name__, inner)
        return members

    def _excerpt(self, definition: internals.Definition) -> Excerpt:
        path = definition.function.__code__.co_filename
        if self._kernels_path is None:
            self._kernels_path = path
        file = "cell.py" if _CELL.match(path) else plain_name(Path(path).name)
        return Excerpt(file, definition.first_line, tuple(definition.lines), path == self._kernels_path)


@dataclass
class _Part:
    name: str
    members: dict[str, Any]


def _module(name: str) -> ModuleType:
    return ModuleType(name)


def _bare(function: FunctionType) -> FunctionType:
    """With an empty scope and closure, which `_fill_scope` fills."""
    closure = function.__closure__ and tuple(CellType() for _ in function.__closure__)
    bare = FunctionType(
        function.__code__, {"__name__": function.__module__}, None, function.__defaults__, closure
    )
    bare.__annotations__, bare.__kwdefaults__ = function.__annotations__, function.__kwdefaults__
    bare.__qualname__, bare.__module__ = function.__qualname__, function.__module__
    return bare


def _jitted(kind: Any, settings: dict[str, Any], function: FunctionType, excerpt: Excerpt) -> Any:
    """Triton asks `inspect` for the source, which looks in `linecache` first."""
    file = excerpt.file if excerpt.is_own else f"called/{excerpt.file}"  # two cells must not pass for one
    function.__code__ = function.__code__.replace(co_filename=file)
    with _lending_source:
        linecache.cache[file] = (0, None, ["\n"] * (excerpt.first_line - 1) + list(excerpt.lines), file)
        try:
            return kind(function, **settings)
        finally:
            linecache.cache.pop(file, None)


def _fill_scope(jitted: Any, named: dict[str, Any]) -> None:
    function = jitted.fn
    function.__globals__.update(named)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        cell.cell_contents = named.get(name)
