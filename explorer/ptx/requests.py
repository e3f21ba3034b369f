"""What many warps' requests cost, all at once. `hardware.banks` states the same rules for one warp.

`addresses` has a row of 32 for each request, with IDLE for a lane that sits out.
"""

import numpy as np

from explorer.hardware.banks import BANKS, LANES, WORD_BYTES

IDLE = -1
_HASH = np.random.default_rng(0).integers(2**63, size=LANES) | 1


def firsts(ordered: np.ndarray) -> np.ndarray:
    """Marks the first of each value in sorted rows."""
    is_first = ordered != IDLE
    is_first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    return is_first


def most_on_one_address(ordered: np.ndarray) -> np.ndarray:
    """Atomics on one address take turns."""
    column = np.arange(LANES)
    run_start = np.maximum.accumulate(np.where(firsts(ordered), column, 0), axis=1)
    return np.where(ordered == IDLE, 0, column - run_start + 1).max(axis=1)


def wavefronts(addresses: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each request's passes through shared memory, and how many it would take with no bank conflict."""
    # Every block and every round asks for much the same, so alike requests are worked out once.
    _, first, alike = np.unique(addresses @ _HASH, return_index=True, return_inverse=True)
    passes, ideal = _wavefronts(addresses[first], size)
    return passes[alike], ideal[alike]


def _wavefronts(addresses: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    width = min(16, max(size, WORD_BYTES))
    units, per_phase = addresses // width, LANES * WORD_BYTES // width
    ways = _ways(units, per_phase, per_phase)
    passes, ideal = ways.sum(axis=1), (ways > 0).sum(axis=1)
    if width > WORD_BYTES:
        partners = (units[:, np.arange(LANES) ^ distance] for distance in (1, 2))
        is_paired = [((other == units) | (other == IDLE) | (units == IDLE)).all(axis=1) for other in partners]
        paired = np.flatnonzero(is_paired[0] | is_paired[1])
        merged = _ways(units[paired], 2 * per_phase, per_phase)
        is_clean = (merged <= 1).all(axis=1)
        passes[paired[is_clean]] = ideal[paired[is_clean]] = merged[is_clean].sum(axis=1)
    return passes, ideal


def _ways(units: np.ndarray, lanes: int, banks: int) -> np.ndarray:
    """For each phase of `lanes` lanes, the most distinct units that one bank is asked for."""
    ordered = np.sort(units.reshape(-1, lanes), axis=1)
    cells = np.arange(len(ordered))[:, None] * banks + (ordered & min(banks, BANKS) - 1)
    asked = np.bincount(cells[firsts(ordered)], minlength=len(ordered) * banks)
    return asked.reshape(len(units), LANES // lanes, banks).max(axis=2)
