"""Global scratch memory as named slots. What is plotted is what is allocated."""

from dataclasses import dataclass
from typing import Literal

from explorer.sources import Source

# "given" is a size that only a closed library knows, so the user supplies it.
SlotKind = Literal["data", "zero fill", "pitch padding", "given"]


@dataclass(frozen=True)
class Slot:
    """Bytes of a slot that no child covers, and of the workspace that no slot covers, are alignment slack."""

    name: str
    offset: int  # from the start of its parent
    size: int  # of one copy, before alignment
    kind: SlotKind = "data"
    children: tuple["Slot", ...] = ()
    copies: int = 1  # back to back, `size` bytes apart
    scattered: tuple[tuple[SlotKind, int], ...] = ()  # bytes of other kinds mixed in among its `size`


@dataclass(frozen=True)
class Workspace:
    """Offsets count from a base aligned to 512 bytes, which every runner provides."""

    total_bytes: int = 0
    slots: tuple[Slot, ...] = ()
    persistent_bytes: int = 0
    persistent_slots: tuple[Slot, ...] = ()
    source: Source = "exact"
