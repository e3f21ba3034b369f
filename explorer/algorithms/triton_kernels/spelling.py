"""A config as the source of a `triton.Config`. It is plain data, so that a stored sweep needs no Triton."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from explorer.core.problem import Problem

# `triton.Config` takes these as keywords. Their defaults win over the same names in its dict.
KEYWORDS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


@dataclass(frozen=True)
class Spelling:
    function: str
    verbatim: Mapping[str, list[str]]  # for each knob, the labels that are source already, such as tl.float16
    fixed: Mapping[str, Any]  # keywords that are no knobs, and that a Config's defaults would replace

    def config(self, labels: Mapping[str, Any]) -> str:
        """A knob at None is left out."""
        given = {name: label for name, label in {**self.fixed, **labels}.items() if label is not None}
        texts = {name: self._source(name, label) for name, label in given.items()}
        constexprs = ", ".join(f'"{name}": {text}' for name, text in texts.items() if name not in KEYWORDS)
        keywords = "".join(
            f", {name}={texts[name]}" for name in KEYWORDS if texts.get(name, "None") != "None"
        )
        return f"triton.Config({{{constexprs}}}{keywords})"

    def _source(self, name: str, label: Any) -> str:
        if isinstance(label, str):
            return label if label in self.verbatim.get(name, ()) else json.dumps(label, ensure_ascii=False)
        return repr(label) if math.isfinite(label) else f'float("{label}")'


def spelling_of(problem: Problem | None) -> Spelling | None:
    """None unless it is a Triton kernel."""
    return getattr(getattr(problem, "_launch", None), "spelling", None)
