"""A value with Triton's functions in it, as plain data. Only restoring it imports Triton."""

import pickle
import re
import textwrap
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

_restored = lru_cache(maxsize=32)(pickle.loads)


@dataclass(frozen=True)
class Excerpt:
    """One function's source, and where it stands."""

    file: str
    first_line: int
    lines: tuple[str, ...]
    is_own: bool  # in the kernel's own file or cell; other code is charged to the line that calls it

    @property
    def definition_line(self) -> int:
        return self.first_line + next(i for i, line in enumerate(self.lines) if re.match(r"\s*def\s", line))

    @property
    def body(self) -> str:
        """From its `def` on, as the compiler quotes it."""
        return textwrap.dedent("".join(self.lines[self.definition_line - self.first_line :]))


@dataclass(frozen=True)
class Snapshot:
    content: bytes
    digest: str  # the same in every process
    excerpts: tuple[Excerpt, ...]

    def restored(self) -> Any:
        return _restored(self.content)
