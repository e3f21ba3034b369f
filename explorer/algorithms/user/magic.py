"""The `%%kernel` cell magic. It imports almost nothing, since `import explorer` registers it."""

import keyword
import sys
from typing import Any


class CellSource(str):
    """CUDA source from a notebook cell."""

    def __repr__(self) -> str:
        return f"<CUDA source, {len(self.strip().splitlines())} lines>"


def register() -> None:
    """Add `%%kernel` to the running IPython, if there is one."""
    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        shell.register_magic_function(_magic_for(shell), "cell", "kernel")


def _magic_for(shell: Any) -> Any:
    def kernel(line: str, cell: str) -> None:
        """`%%kernel NAME` keeps the cell's CUDA source in the variable NAME, for `ex.Kernel(NAME, ...)`.

        With no NAME the variable is `source`.
        """
        from IPython.core.error import UsageError

        name = line.strip() or "source"
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(
                f"%%kernel takes one variable name, not {name!r}. The knobs go in ex.Kernel(...)."
            )
        # The blank line stands for the %%kernel line, so that the compiler counts lines as the cell does.
        shell.user_ns[name] = CellSource("\n" + cell)

    return kernel
