"""The launch of CUDA source, whose knobs are macros or template arguments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from explorer.algorithms.user.binding import bind, bind_symbols
from explorer.algorithms.user.config import checked_knobs
from explorer.algorithms.user.entry import Entry
from explorer.algorithms.user.launch import RuledLaunch
from explorer.algorithms.user.rules import Rule
from explorer.algorithms.user.signature import Signature, find_signature, may_be_misspelt
from explorer.algorithms.user.source import absent_headers, checked_options, load_source
from explorer.core.plan import Stage, Work
from explorer.errors import ExplorerError


class CudaLaunch(RuledLaunch):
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
        variables, self._symbols = bind_symbols(given["symbols"], text)
        self.kept = {"knobs": self.choices, "arguments": self.binding.values, "symbols": variables}
        self.values = variables | self.binding.values
        self._read_rules(given)

    def role(self, knob: str) -> str:
        return self._entry.role(knob)

    def facts(self, legal: Rule, has_reference: bool) -> object:
        rules = self._rule_codes(legal)
        facts = (self._entry, self.binding.arguments, self.binding.tensors, rules, has_reference)
        return (facts, self._options, self._symbols) if self._options or self._symbols else facts

    def stage(self, name: str, knobs: Mapping[str, Any], work: Work) -> Stage:
        kernel = self._entry.kernel_source(dict(knobs))
        kernel = replace(kernel, options=self._options, symbols=tuple(dict(self._symbols)))
        return self._stage(name, knobs, work, kernel=kernel, symbols=self._symbols, doubt=self._doubt)
