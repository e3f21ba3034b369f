"""The wrong outputs that can be recognised in any exercise."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.course.verdict import WrongOutput
from explorer.explanations.words import count
from explorer.ptx.regions import POISON
from explorer.ptx.witness import Writers


def usual_mistake(
    output: WrongOutput, writers: Writers, blocks: int, before: np.ndarray, is_read: bool
) -> str:
    """`blocks` is the grid's number. `before` is what the output held, and `is_read` whether it was loaded."""
    if _is_transposed(output):
        return "It is the right answer transposed: rows and columns have changed places."
    if (output.got[output.is_wrong].view(np.uint8) == POISON).mean() > 0.5:
        return (
            "It comes from an array that was read before it was written. "
            "Without `__shared__`, each thread has an array of its own, and sees no other's writes."
        )
    return " ".join(filter(None, (_unwritten(output, writers, blocks), _not_finite(output, before, is_read))))


def wrong_row_length(output: WrongOutput, arguments: Mapping[str, Any]) -> str:
    """If the elements written are just those that another argument would reach, taken for the rows' length."""
    if output.got.ndim != 2:
        return ""
    (rows, columns), written = np.indices(output.got.shape), np.flatnonzero(output.blocks >= 0)
    for length in arguments.values():
        if isinstance(length, int) and length > 1 and len(written) < output.got.size:
            reached = np.unique(rows * length + columns)
            if np.array_equal(written, reached[reached < output.got.size]):
                return (
                    f"The index takes a row of `{output.name}` to be {length:,} long, but it has "
                    f"{output.got.shape[1]:,} elements. Multiply the row's number by the length of a row."
                )
    return ""


def _is_transposed(output: WrongOutput) -> bool:
    got, wanted = output.got.astype(complex), output.wanted
    if got.ndim != 2 or min(got.shape) < 2:
        return False
    slack = 1e-3 * np.abs(wanted).mean()
    forms = wanted.T.reshape(got.shape), wanted.reshape(got.shape[::-1]).T
    # A nearly symmetric answer is near its transpose, whatever else is wrong with it.
    return any(
        np.allclose(got, each, 0, slack) and not np.allclose(wanted, each, 0, 9 * slack) for each in forms
    )


def _unwritten(output: WrongOutput, writers: Writers, blocks: int) -> str:
    name, is_missing, is_written = output.name, output.is_untouched, writers.block >= 0
    if not is_missing.any():
        return ""
    if is_missing.sum() == output.is_wrong.sum() and not is_written.any():
        return f"Nothing is written to `{name}`."
    missing = int(is_missing.sum())
    said = f"Only part of `{name}` is written: {count(missing, 'element')} "
    said += f"{'is' if missing == 1 else 'are'} never written"
    if blocks > 1 and writers.is_repeated[is_written].all():
        return f"{said}. The blocks all do the first block's work, or each other's: does the index use `blockIdx`?"
    if blocks > 1 and not writers.block[is_written].any():
        return f"{said}. Only the first block writes anything."
    is_blank = ~is_written.reshape(is_missing.shape)
    if is_blank.ndim == 2 and min(is_blank.shape) > 1:
        rows, columns = (_at_the_end(is_blank.all(axis=axis)) for axis in (1, 0))
        if not is_blank[: len(is_blank) - rows, : is_blank.shape[1] - columns].any():
            edges = (_last(number, noun) for number, noun in ((rows, "row"), (columns, "column")) if number)
            return f"{said}, at the edge: {' and '.join(edges)}."
    elif _at_the_end(is_blank.reshape(-1)) == is_blank.sum():
        return f"{said}, at the tail: {_last(int(is_blank.sum()), 'element')}."
    return f"{said}."


def _not_finite(output: WrongOutput, before: np.ndarray, is_read: bool) -> str:
    is_bad = output.is_wrong & ~output.is_untouched & np.isfinite(output.wanted)
    if (is_nan := is_bad & np.isnan(output.got)).any():
        said = f"It writes NaN, which means not a number, in {count(int(is_nan.sum()), 'element')}."
        if is_read and np.isnan(before[is_nan]).all():
            return (
                f"{said} `{output.name}` starts out as NaN, and the kernel reads it: any sum with NaN is NaN."
            )
        return f"{said} That comes of 0 / 0, of infinity / infinity and the like, or of another NaN."
    if infinite := int((is_bad & np.isinf(output.got)).sum()):
        return (
            f"It writes infinity in {count(infinite, 'element')}. That comes of a value too large for its type, "
            "of dividing by zero, or of another infinity."
        )
    return ""


def _at_the_end(flags: Any) -> int:
    """How many of the last are all true."""
    return int(np.logical_and.accumulate(flags[::-1]).sum())


def _last(number: int, noun: str) -> str:
    return f"the last {noun if number == 1 else count(number, noun)}"
