"""The launch of PTX. Its code is fixed, so knobs reach only the grid, the block and the shared memory."""

import math
from collections.abc import Mapping
from typing import Any

from explorer.algorithms.ptx_kernels import outline
from explorer.algorithms.ptx_kernels.arguments import bind_parameters, bind_variables
from explorer.algorithms.ptx_kernels.mangling import demangled
from explorer.algorithms.ptx_kernels.numba_abi import bind_numba
from explorer.algorithms.ptx_kernels.text import load_ptx
from explorer.algorithms.user.binding import checked_arguments
from explorer.algorithms.user.config import checked_knobs
from explorer.algorithms.user.launch import RuledLaunch
from explorer.algorithms.user.rules import Rule
from explorer.algorithms.user.source import listed_options
from explorer.core.kernel_source import KernelSource
from explorer.core.plan import Stage, Work
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.hardware.device import Device


class PtxLaunch(RuledLaunch):
    def __init__(self, given: Mapping[str, Any]) -> None:
        file, text = load_ptx(given["source"])
        code = outline.code_of(text)
        self._target, entry = outline.Target.of(file, code), outline.find_entry(file, code, given["entry"])
        if given["include_dirs"]:
            raise ExplorerError("PTX includes nothing, so leave include_dirs out.")
        self.name, self.choices = entry.name, checked_knobs({} if given["knobs"] is None else given["knobs"])
        bind = bind_numba if demangled(entry.symbol).is_numbas else bind_parameters
        self.binding = bind(checked_arguments(given["arguments"]), entry)
        variables, contents = bind_variables(given["symbols"], file, code)
        self._symbols = tuple((demangled(name).path[-1], content) for name, content in contents.items())
        self._kernel = KernelSource(
            file,
            entry.symbol,
            text=text,
            arch_specific=self._target.suffix == "a",
            is_users=True,
            options=listed_options(given["options"]),
            symbols=tuple(contents),
            language="ptx",
        )
        self.kept = {"knobs": self.choices, "arguments": self.binding.values, "symbols": variables}
        self.values = variables | self.binding.values
        self._required, self._most = entry.threads("reqntid"), entry.threads("maxntid")
        self._read_rules({**given, "block": self._required or None} if given["block"] is None else given)
        if not self._shared_bytes.given and any(map(entry.names, outline.dynamic_shared_arrays(code))):
            self.notes = (
                "The kernel uses dynamic shared memory, whose size PTX does not hold. Give it as shared_bytes: "
                "for Triton's, that is the compiled kernel's metadata.shared.",
            )

    def role(self, knob: str) -> str:
        return "The PTX is fixed, so only the launch rule sees it."

    def refusal(self, device: Device) -> str | None:
        return self._target.refusal(self._kernel.file, device)

    def facts(self, legal: Rule, has_reference: bool) -> object:
        code = self._kernel.version, self._kernel.entry, self._kernel.options, self._symbols
        return code, self.binding.arguments, self.binding.tensors, self._rule_codes(legal), has_reference

    def stage(self, name: str, knobs: Mapping[str, Any], work: Work) -> Stage:
        stage = self._stage(name, knobs, work, kernel=self._kernel, symbols=self._symbols)
        start = f"block{self._block.at(self.named_values(knobs))} is {stage.block}, and the kernel's"
        if self._required and stage.block != self._required:
            raise IllegalConfigError(f"{start} .reqntid demands {self._required}.", self._block.names)
        if self._most and stage.threads > (most := math.prod(self._most)):
            raise IllegalConfigError(f"{start} .maxntid allows {most:,} threads.", self._block.names)
        return stage
