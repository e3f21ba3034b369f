"""The loss of each row of logits, in one walk: the sum is rescaled whenever a larger logit turns up."""

import triton
import triton.language as tl


@triton.jit
def cross_entropy(logits, labels, losses, classes, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    logits += row * classes
    largest, total = -float("inf"), 0.0
    for start in range(0, classes, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        values = tl.load(logits + offsets, mask=offsets < classes, other=-float("inf")).to(tl.float32)
        new_largest = tl.maximum(largest, tl.max(values, axis=0))
        total = total * tl.exp(largest - new_largest) + tl.sum(tl.exp(values - new_largest), axis=0)
        largest = new_largest
    tl.store(losses + row, largest + tl.log(total) - tl.load(logits + tl.load(labels + row)))
