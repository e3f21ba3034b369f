"""What is wrong with a run, as the fields of a Verdict. A mistake is named only where the run proves it."""

import math
import re
from typing import Any

import numpy as np

from explorer.core.trace import Trace
from explorer.course.cases import Case
from explorer.course.usual_outputs import usual_mistake, wrong_row_length
from explorer.course.verdict import WrongOutput
from explorer.ptx.findings import Finding, Kind
from explorer.ptx.instructions.wmma_rules import POINTER_BYTES
from explorer.ptx.launch import Traced
from explorer.ptx.program import Program
from explorer.ptx.regions import source_name
from explorer.ptx.witness import Witness, Writers

Fields = dict[str, Any]

# The gravest first: each may be the cause of those after it.
MEANINGS: dict[Kind, str] = {
    "endless": "This is an endless loop, or one with far too much work for a thread: see that each round "
    "brings it nearer to its end.",
    "divergent barrier": "Threads that wait for each other must all come to the same line, or a GPU may hang "
    "or let them through too early.",
    "out of bounds": "A GPU does not check an index: it uses whatever lies there, or stops the kernel.",
    "misaligned": "A GPU may stop a kernel that loads or stores at such an address, or give wrong numbers.",
    "race": "In a race the result depends on which thread comes first, and that can change from run to run.",
    "uninitialised": "Shared memory does not start at zero: it holds whatever was left there, until it is written.",
}
NO_ZERO = "A variable in C does not start at zero: it holds anything at all, until it is given a value."
UNSET_REGISTER = (
    "The output depends on a variable, an array or a fragment that is used before it has a value."
)
_MOST_FINDINGS = 3


def of_faults(case: Case, trace: Trace, witness: Witness, has_volatile: bool) -> Fields:
    if not trace.findings:
        is_ours = "The tracer lacks" in (trace.stopped or "")
        lines = tuple(map(int, re.findall(r"\bon line (\d+)", trace.stopped or "")[:1]))
        return {
            "outcome": "not checked" if is_ours else "does not finish",
            "message": trace.stopped,
            "lines": lines,
        }
    findings = sorted(trace.findings, key=lambda each: list(MEANINGS).index(each.kind))
    first, kinds = findings[0], {each.kind: each for each in reversed(findings)}
    told = list(reversed(kinds.values()))[:_MOST_FINDINGS]
    said = [f"{each.kind.capitalize()}: {each.message}" for each in told]
    output = _wrong_output(case, trace, witness) if trace.mismatch else None
    mistakes = [_cause(first, trace, has_volatile), case.mistake_that_gives(trace.outputs) if output else ""]
    if output and (stride := wrong_row_length(output, case.given["arguments"])):
        mistakes = [stride]
    if trace.matches_reference and first.kind != "out of bounds":
        said.append("The output happens to be right here, but on a GPU it may not be.")
    return {
        "outcome": "does not finish" if first.kind == "endless" else "fault",
        "message": " ".join(filter(None, [*said, trace.mismatch])),
        "lines": tuple(dict.fromkeys(filter(None, (first.line, first.other_line)))),
        "finding": first,
        "mistake": " ".join(filter(None, mistakes)),
        "meaning": MEANINGS[first.kind],
        "output": output,
    }


def of_wrong_output(case: Case, trace: Trace, witness: Witness) -> Fields:
    output = _wrong_output(case, trace, witness)
    writers, first = _writers(witness, output.name, output.got.size), int(output.is_wrong.argmax())
    if (line := int(writers.line[first])) > 0:
        said, lines = f"Line {line} wrote it.", [line]
    else:  # then the stores that there are fall short
        said = "No thread wrote it." * bool(output.is_untouched.flat[first])
        lines = np.unique(writers.line[writers.line > 0]).tolist()
    is_read = output.name in witness.loaded
    return {
        "outcome": "wrong output",
        "message": f"{trace.mismatch} {said}".rstrip(),
        "lines": tuple(lines),
        "mistake": case.mistake_that_gives(trace.outputs)
        or wrong_row_length(output, case.given["arguments"])
        or usual_mistake(output, writers, math.prod(case.grid), case.arrays[output.name], is_read),
        "output": output,
    }


def of_overwritten_input(case: Case, traced: Traced, witness: Witness) -> Fields | None:
    for name in (each for each in case.inputs if each in witness.writers):
        before = case.arrays[name]
        after = traced.buffers[name].make().view(before.dtype).reshape(before.shape)
        is_changed = (after != before) & ~(np.isnan(after) & np.isnan(before))
        if is_changed.any():
            line = int(witness.writers[name].line[first := is_changed.argmax()])
            place = ", ".join(map(str, np.unravel_index(first, before.shape)))
            return {
                "outcome": "wrong output",
                "message": f"An input is overwritten: line {line} changes `{name}[{place}]`, and whoever "
                f"launched the kernel may still need `{name}`.",
                "lines": (line,),
                "output": WrongOutput(
                    name, after, before, is_changed, np.zeros_like(is_changed), np.full(before.shape, -1)
                ),
            }
    return None


def of_undefined_shuffle(witness: Witness) -> Fields:
    line, what = next(iter(witness.undefined_shuffles.items()))
    return {
        "lines": (line,),
        "mistake": f"Line {line} has {what}, which takes no part in that shuffle: it has returned, taken another "
        "branch, or is not in the mask. On a GPU the value is undefined, so the check gave it a huge one.",
    }


def of_unset_variable(line: int, name: str) -> Fields:
    return {
        "outcome": "fault",
        "message": f"Uninitialised: Line {line} uses `{name}` before it has a value.",
        "lines": (line,),
        "meaning": NO_ZERO,
    }


def unaligned_tiles(program: Program, traced: Traced) -> tuple[Finding, ...]:
    """The tracer puts each shared array at a round address, which a GPU need not."""
    loose = {
        source_name(each) for each, _ in program.linked.shared if each.size and each.alignment < POINTER_BYTES
    }
    for site in traced.counts.traffic:
        if site.instruction.opcode == "wmma" and site.space == "shared" and site.name in loose:
            line = site.instruction.line
            message = (
                f"Line {line} gives `wmma` a tile in `{site.name}`, and nothing makes that array start at a "
                f"multiple of {POINTER_BYTES} bytes. Declare it with `alignas({POINTER_BYTES})`."
            )
            return (Finding("misaligned", line, message),)
    return ()


def _cause(finding: Finding, trace: Trace, has_volatile: bool) -> str:
    if finding.kind == "out of bounds" and finding.space == "global" and trace.matches_reference:
        return "The output is right otherwise, so a bounds check is missing here, or lets too many threads through."
    if finding.kind == "divergent barrier" and finding.touches:
        return "This barrier is inside a branch or a loop that only some of the block's threads take."
    if finding.kind != "race" or len(finding.touches) != 2:
        return ""
    one, other = finding.touches
    if one.block != other.block:
        if one.verb == other.verb:
            return "Threads of different blocks write the same element. Each needs its own, so look at the index."
        return (
            "No barrier can mend this, since the threads are in different blocks. "
            "If they all add to this element, use `atomicAdd`. If not, each needs its own."
        )
    if one.line == other.line and one.verb == other.verb:
        return "Both write the same element: give each thread its own, or let them take turns."
    if has_volatile and one.warp == other.warp:
        return (
            "`volatile` makes no thread wait, and a warp's threads need not run in step: "
            "a `__syncwarp()` or a barrier is missing between the two."
        )
    if one.line == other.line:
        return (
            "If these threads all add to this element, each needs its own, or an atomic. "
            "If one reads its neighbour's, a barrier is missing between the read and the write."
        )
    return (
        "If both threads are meant to use this element, a barrier is missing "
        f"after line {one.line} and before line {other.line}{' next runs' * (other.line < one.line)}."
        + " It will order only the threads of one block."
        * (finding.space == "global")
    )


def _wrong_output(case: Case, trace: Trace, witness: Witness) -> WrongOutput:
    name = next(name for name, each in case.expected.items() if each.mismatches(trace.outputs[name]))
    got, before = trace.outputs[name], case.arrays[name]
    is_wrong, blocks = (
        case.expected[name].wrong(got),
        _writers(witness, name, got.size).block.reshape(got.shape),
    )
    is_same = (got == before) | (np.isnan(got) & np.isnan(before))
    return WrongOutput(
        name, got, case.expected[name].values, is_wrong, is_wrong & is_same & (blocks < 0), blocks
    )


def _writers(witness: Witness, name: str, size: int) -> Writers:
    return witness.writers.get(name) or Writers(size)
