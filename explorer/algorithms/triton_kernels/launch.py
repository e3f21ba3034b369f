"""From a config's knobs to the launch that `function[grid](...)` would make."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from explorer.algorithms.triton_kernels import arguments as passing
from explorer.algorithms.triton_kernels import internals
from explorer.algorithms.triton_kernels.function import TritonFunction
from explorer.algorithms.triton_kernels.knobs import OPTIONS, TritonKnobs, label_of
from explorer.algorithms.triton_kernels.pickling import snapshot_of
from explorer.algorithms.triton_kernels.spelling import KEYWORDS, Spelling
from explorer.algorithms.user.launch import Launch
from explorer.algorithms.user.rules import Rule
from explorer.core.kernel_source import KernelSource
from explorer.core.plan import Stage, Work
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.hardware.banks import LANES

_NOT_FOR_TRITON = {
    "block": "num_warps sets it",
    "shared_bytes": "the compiler works that out",
    "entry": "the function is the kernel",
    "include_dirs": "Python's imports find what it calls",
    "options": "give a launch's options, such as maxnreg, in knobs or arguments",
    "symbols": "it has no __constant__ variables",
}


class TritonLaunch(Launch):
    def __init__(self, given: Mapping[str, Any]) -> None:
        for field, reason in _NOT_FOR_TRITON.items():
            if given[field]:
                raise ExplorerError(f"A Triton kernel takes no {field}: {reason}.")
        source = given["source"]
        self.function = function = source if isinstance(source, TritonFunction) else TritonFunction.of(source)
        self.name, own_knobs = function.name, {} if given["knobs"] is None else given["knobs"]
        configs = function.configs.restored()
        knobs = TritonKnobs.of(own_knobs, function, configs)
        supplied = [*knobs.values, *dict(function.heuristics)]
        self._names = passing.parameter_names(given["arguments"], function, supplied)
        if both := [name for name in self._names if name in knobs.values and name not in own_knobs]:
            raise ExplorerError(
                f"{both[0]} is in both arguments and the autotuner's configs. Take it out of arguments: "
                f"knobs={{{both[0]!r}: [value]}} holds it at one value."
            )
        arguments = {name: passing.kept(name, value) for name, value in given["arguments"].items()}
        self._arguments = {self._names[name]: value for name, value in arguments.items()}
        if function.prune:
            knobs = TritonKnobs.of(own_knobs, function, self._pruned(function.prune, configs))
        self._knobs, self.choices, self.listed = knobs, knobs.choices, knobs.listed
        own_knobs = {name: list(knobs.values[name].values()) for name in own_knobs}
        self.kept = {"source": function, "arguments": arguments, "knobs": own_knobs}
        if any(config.pre_hook for config in configs):
            self.notes += ("A config's pre_hook only sets up tensor descriptors here, and changes no array.",)
        if shared := passing.sharing_memory(arguments):
            self.notes += (
                f"The same array was given for more than one of {', '.join(shared)}. Each has its own copy here, "
                "so a store through one is not seen through another, and their bytes count separately.",
            )

        types = {name: self._type_of(self._names[name]) for name in arguments}
        self.binding = passing.binding_of(arguments, types)
        self.values = self.binding.values
        self.derived = tuple(
            dict.fromkeys(name for name in (*supplied, *function.parameters) if name not in self.choices)
        )
        grid, names = given["grid"], [*self.choices, *self.values, *self.derived]
        self._takes_meta = _takes_meta(grid, names)
        self._grid = Rule("grid", grid, [*inspect.signature(grid).parameters] if self._takes_meta else names)

    @cached_property
    def spelling(self) -> Spelling:
        verbatim = {
            name: [
                label for label, value in values.items() if isinstance(label, str) and type(value) is not str
            ]
            for name, values in self._knobs.values.items()
        }
        given = self._with_defaults(self._arguments)
        fixed = {name: given[name] for name in KEYWORDS if type(given.get(name)) is int}
        return Spelling(self.name, {name: its for name, its in verbatim.items() if its}, fixed)

    def role(self, knob: str) -> str:
        return OPTIONS.get(knob) or f"The parameter {knob} of {self.name}."

    @property
    def shared_memory_knobs(self) -> tuple[str, ...]:
        sizes = [name for name in self.choices if name in self.function.parameters or name == "num_stages"]
        return tuple(sorted(sizes, key=lambda name: name != "num_stages"))

    def facts(self, legal: Rule, has_reference: bool) -> object:
        hooks = dict.fromkeys(config.pre_hook for config in self.function.configs.restored())
        heuristics = [
            (name, Rule(name, each, inspect.signature(each).parameters).code)
            for name, each in (*self.function.heuristics, *(("pre_hook", hook) for hook in hooks if hook))
        ]
        arguments = {name: label_of(value) for name, value in self._for_the_compiler(self._arguments).items()}
        return (
            self.function.snapshot.digest,
            arguments,
            heuristics,
            self._grid.code,
            legal.code,
            has_reference,
        )

    def named_values(self, knobs: Mapping[str, Any]) -> dict[str, Any]:
        keywords = self._with_defaults(self._keywords(knobs))
        return {name: passing.for_rules(value) for name, value in keywords.items()} | self.values

    def stage(self, name: str, knobs: Mapping[str, Any], work: Work) -> Stage:
        """Its shared memory and arguments are the compiler's to say: see `runtime.launchable.as_compiled`."""
        keywords = self._keywords(knobs)
        options = internals.option_defaults() | keywords
        warps, blocks = (_power_of_two(option, options[option]) for option in ("num_warps", "num_ctas"))
        bound, verdicts = self._with_defaults(keywords), self._specialised(keywords)
        spelled = {parameter: own for own, parameter in self._names.items()}
        arguments = [
            argument
            for parameter, (kind, _) in verdicts.items()
            for argument in passing.launch_arguments(
                spelled.get(parameter, parameter), bound[parameter], kind
            )
        ]
        meta = {name: passing.for_heuristics(value) for name, value in bound.items()}
        values = dict.fromkeys(self._grid.names, meta) if self._takes_meta else self.named_values(knobs)
        x, y, z = self._grid.dimensions(values, round_up=True)
        return Stage(
            name=name,
            kernel=self._kernel_source(keywords, verdicts),
            grid=(x * blocks, y, z),
            block=(LANES * warps, 1, 1),
            cluster=blocks,
            arguments=(),
            call=tuple(arguments),
            starts_early=bool(options["launch_pdl"]),
            is_cooperative=bool(options["launch_cooperative_grid"]),
            work=work,
        )

    def _kernel_source(self, keywords: dict[str, Any], verdicts: dict[str, tuple[Any, Any]]) -> KernelSource:
        fixed = {name: value for name, (kind, value) in verdicts.items() if kind == "constexpr"}
        fixed |= {name: value for name, value in keywords.items() if name not in verdicts}
        call = snapshot_of(self._for_the_compiler(keywords))
        types = (f"{name}: {verdict}" for name, verdict in verdicts.items() if verdict[0] != "constexpr")
        return replace(
            self._source,
            constants=tuple(
                (name, repr(value) if isinstance(value, float | str) else label_of(value))
                for name, value in fixed.items()
            ),
            options=(self.function.snapshot.digest, call.digest, *types),
            snapshots=(self.function.snapshot, call),
        )

    @cached_property
    def _source(self) -> KernelSource:
        function = self.function
        return KernelSource(
            function.file, function.name, text=function.text, is_users=True, language="triton"
        )

    def _keywords(self, knobs: Mapping[str, Any]) -> dict[str, Any]:
        """All that the launch is given, by the function's own names."""
        keywords = self._arguments | self._knobs.meaning(knobs)
        keywords = passing.with_block_shapes(keywords, self.function.pre_hook(keywords))
        for name, heuristic in self.function.heuristics:
            try:
                value = heuristic({key: passing.for_heuristics(each) for key, each in keywords.items()})
            except Exception as error:
                message = f"The heuristic for {name} raised {type(error).__name__}: {error}"
                raise IllegalConfigError(message) from error
            keywords[name] = passing.kept(name, value)
        return keywords

    def _with_defaults(self, keywords: dict[str, Any]) -> dict[str, Any]:
        return {name: each.default for name, each in self.function.parameters.items()} | keywords

    def _specialised(self, keywords: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
        try:
            return internals.specialised(self.function.jitted, self._for_the_compiler(keywords))
        except (TypeError, KeyError, OverflowError) as error:
            raise ExplorerError(f"Triton refuses the arguments of {self.name}: {error}.") from None

    def _type_of(self, parameter: str) -> Any:
        """It depends on no other argument."""
        value = self._arguments[parameter]
        try:
            verdicts = self._specialised(dict.fromkeys(self.function.parameters, 0) | {parameter: value})
        except ExplorerError as error:
            raise ExplorerError(
                f"Triton cannot pass {parameter}, which must be a number, None, a tuple, or an array of a type "
                f"that it knows. {error}"
            ) from None
        return verdicts.get(parameter, ("constexpr",))[0]

    def _pruned(self, prune: Callable[..., Any], configs: list[Any]) -> list[Any]:
        """A launch passes some arguments by position and some by name, and this function may look in either."""
        named = {name: passing.for_heuristics(value) for name, value in self._arguments.items()}
        for name, heuristic in self.function.heuristics:
            with suppress(Exception):  # one that is under the autotuner may need a config
                named[name] = heuristic(named)
        has_keywords = any(
            each.kind is each.VAR_KEYWORD for each in inspect.signature(prune).parameters.values()
        )
        try:
            return list(prune(configs, named, **(named if has_keywords else {}))) or configs
        except Exception as error:  # it may well ask for a GPU
            self.notes += (
                f"All its configs are kept, since early_config_prune raised {type(error).__name__}: {error}.",
            )
            return configs

    @staticmethod
    def _for_the_compiler(keywords: Mapping[str, Any]) -> dict[str, Any]:
        return {name: passing.for_the_compiler(value) for name, value in keywords.items()}


def _takes_meta(grid: Any, names: list[str]) -> bool:
    """Triton's way: one parameter, which gets everything as a dict."""
    try:
        required = [
            each for each in inspect.signature(grid).parameters.values() if each.default is each.empty
        ]
    except (TypeError, ValueError):
        return False
    return (
        len(required) == 1
        and required[0].kind is required[0].POSITIONAL_OR_KEYWORD
        and required[0].name not in names
    )


def _power_of_two(name: str, value: Any) -> int:
    if type(value) is not int or value < 1 or value & (value - 1):
        raise IllegalConfigError(f"{name} is {value!r}, and Triton takes only powers of two.", (name,))
    return value
