"""Which Triton is installed, and whether we know its insides. Nothing here imports it."""

import os
import re
import sys
from functools import cache
from importlib import metadata

from explorer.errors import CompileError, ExplorerError

OLDEST, NEWEST = (3, 6), (3, 9)  # `./run test` tries both
_WANTED = "triton>={}.{},<{}.{}".format(*OLDEST, NEWEST[0], NEWEST[1] + 1)
MISSING = (
    f"Triton is not installed here. It needs no GPU and no PyTorch, but Linux and 1 GB: pip install '{_WANTED}', "
    "which is this package's triton extra."
)


def is_triton_function(source: object) -> bool:
    """Triton's own, or the copy that a Kernel keeps."""
    return any(kind.__module__.startswith(("triton.", f"{__package__}.")) for kind in type(source).__mro__)


def refuse_plain_python(source: object) -> None:
    text = str(source) if isinstance(source, str | os.PathLike) else ""
    if callable(source) or re.search(r"^[ \t]*@triton\.jit|\A.*\.py\Z", text, re.MULTILINE):
        raise ExplorerError(
            "source is Python. For a Triton kernel, import or define it and give the function itself, under its "
            "@triton.jit and with no [grid]."
            + ("" if installed() else f" To get Triton: pip install '{_WANTED}'")
        )


def installed() -> str | None:
    """Such as "3.6.0"."""
    return getattr(sys.modules.get("triton"), "__version__", None) or _of_the_package()


def require() -> None:
    if (version := installed()) is None:
        raise CompileError(MISSING)
    if not OLDEST <= tuple(map(int, version.split(".")[:2])) <= NEWEST:
        raise CompileError(
            f"This is Triton {version}, and only {'.'.join(map(str, OLDEST))} to {'.'.join(map(str, NEWEST))} "
            f"are known to work, since its internal interfaces change. To use one of those: pip install '{_WANTED}'"
        )


@cache
def _of_the_package() -> str | None:
    """PyTorch's own builds go by other names."""
    found = (each for name in ("triton", "pytorch-triton") for each in metadata.distributions(name=name))
    return next((each.version.partition("+")[0] for each in found), None)
