"""What any compiler gives back."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Output(NamedTuple):
    image: bytes  # a cubin, or PTX
    entry: str  # the kernel's name in it
    log: str  # with ptxas's report
    ptx: str = ""  # that a cubin was made from
    symbols: tuple[str, ...] = ()  # the names in it of the kernel's `symbols`
    listings: Mapping[str, str] = {}  # see `Compiled`
    launch: Mapping[str, Any] = {}
    figures: Mapping[str, int] = {}  # a linker's, which replace ptxas's, by the words of its report
