"""One warp's memory access, as the bank and sector pictures draw it."""

from dataclasses import dataclass

SHARED = "shared"


@dataclass(frozen=True)
class Access:
    """An instruction that the first warp of the main stage's first block really executes."""

    name: str
    buffer: str  # a tensor's name, WORKSPACE, PERSISTENT or SHARED
    addresses: tuple[int | None, ...]  # 32 byte offsets into that buffer; None for a lane that sits out
    access_bytes: int
    is_write: bool = False
    # cp.async writes as its data arrive, so it may take more passes than its banks need.
    is_async: bool = False
