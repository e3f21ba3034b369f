"""The launch of CUDA source, by the user's own rules for its grid, block and shared memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from explorer.algorithms.user.binding import bind, bind_symbols
from explorer.algorithms.user.config import checked_knobs
from explorer.algorithms.user.entry import Entry
from explorer.algorithms.user.launch import Launch
from explorer.algorithms.user.rules import Rule
from explorer.algorithms.user.signature import Signature, find_signature, may_be_misspelt
from explorer.algorithms.user.source import absent_headers, checked_options, load_source
from explorer.core.plan import Stage, Work
from explorer.errors import ExplorerError, IllegalConfigError

_BLOCK_LIMITS = (1024, 1024, 64)


class CudaLaunch(Launch):
    def __init__(self, given: Mapping[str, Any]) -> None:
        file, text = load_source(given["source"], given["include_dirs"])
        signature = find_signature(text, given["entry"])
        self.name, self.choices = (
            signature.name,
            checked_knobs({} if given["knobs"] is None else given["knobs"]),
        )
        self._entry = Entry.of(file, text, signature, given["entry"], list(self.choices))
        self._options, self._doubt = checked_options(given["options"]), ""
        if absent := absent_headers(text, self._options):
            self.notes = (f"Compiled without {', '.join(absent)}, which was not found. See include_dirs.",)
        try:
            self.binding = bind(given["arguments"], signature, text)
        except ExplorerError as error:
            if not may_be_misspelt(text, signature):
                raise
            self.binding, self._doubt = bind(given["arguments"], Signature(signature.name), text), str(error)
        variables, self._symbols = bind_symbols({} if given["symbols"] is None else given["symbols"], text)
        self.kept = {"knobs": self.choices, "arguments": self.binding.values, "symbols": variables}
        self.values = variables | self.binding.values
        if given["block"] is None:
            raise ExplorerError(
                f"{self.name} needs a block, such as block=256 or block=lambda TILE: (TILE, TILE)."
            )
        self._grid, self._block, self._shared_bytes = (
            Rule(field, given[field], [*self.choices, *self.values])
            for field in ("grid", "block", "shared_bytes")
        )

    def role(self, knob: str) -> str:
        return self._entry.role(knob)

    @property
    def shared_memory_knobs(self) -> tuple[str, ...]:
        return tuple(name for name in self._shared_bytes.names if name in self.choices)

    def facts(self, legal: Rule, has_reference: bool) -> object:
        rules = [rule.code for rule in (self._grid, self._block, self._shared_bytes, legal)]
        facts = (self._entry, self.binding.arguments, self.binding.tensors, rules, has_reference)
        return (facts, self._options, self._symbols) if self._options or self._symbols else facts

    def stage(self, name: str, knobs: Mapping[str, Any], work: Work) -> Stage:
        values = self.named_values(knobs)
        block = self._block.dimensions(values, round_up=False)
        if any(size > limit for size, limit in zip(block, _BLOCK_LIMITS, strict=True)):
            message = f"block{self._block.at(values)} is {block}, and CUDA allows at most {_BLOCK_LIMITS}."
            raise IllegalConfigError(message, self._block.names)
        shared_bytes, kernel = self._shared_bytes.count(values), self._entry.kernel_source(dict(knobs))
        return Stage(
            name=name,
            kernel=replace(kernel, options=self._options, symbols=tuple(dict(self._symbols))),
            symbols=self._symbols,
            doubt=self._doubt,
            grid=self._grid.dimensions(values, round_up=True),
            block=block,
            arguments=self.binding.arguments,
            shared=(("dynamic", shared_bytes),) if shared_bytes else (),
            work=work,
        )
