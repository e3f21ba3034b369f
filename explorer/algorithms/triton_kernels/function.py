"""What a Kernel keeps of a Triton function: plain data, taken when the Kernel is made."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from explorer import checks
from explorer.algorithms.triton_kernels import internals
from explorer.algorithms.triton_kernels.pickling import snapshot_of
from explorer.core.snapshot import Snapshot


@dataclass(frozen=True)
class TritonFunction:
    name: str
    snapshot: Snapshot = field(repr=False)
    configs: Snapshot = field(repr=False)  # the autotuner's, as a list of `triton.Config`
    prune: Callable[..., Any] | None = field(repr=False)
    heuristics: tuple[tuple[str, Callable[..., Any]], ...] = field(repr=False)

    @classmethod
    def of(cls, source: Any) -> Self:
        jitted, configs, prune, heuristics = internals.undecorated(source)
        if not internals.is_kernel(jitted):
            checks.refuse("source", source, "a function under @triton.jit")
        return cls(
            jitted.fn.__name__,
            snapshot_of(jitted, is_kernel=True),
            snapshot_of(configs),
            prune,
            tuple(heuristics),
        )

    @property
    def jitted(self) -> Any:
        return self.snapshot.restored()

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.jitted.fn).parameters)

    def pre_hook(self, keywords: Mapping[str, Any]) -> Callable[..., Any] | None:
        """Of the autotuner's config that is most like these values."""

        def likeness(config: Any) -> int:
            return sum(keywords.get(name) == value for name, value in config.all_kwargs().items())

        configs = self.configs.restored()
        return max(configs, key=likeness).pre_hook if any(each.pre_hook for each in configs) else None

    @property
    def file(self) -> str:
        return self.snapshot.excerpts[0].file

    @property
    def text(self) -> str:
        """Its file or cell with only the jitted functions that it uses, each on its own lines."""
        lines = {
            number: line.rstrip()
            for each in self.snapshot.excerpts
            if each.is_own
            for number, line in enumerate(each.lines, each.first_line)
        }
        return "".join(f"{lines.get(number, '')}\n" for number in range(1, max(lines) + 1))
