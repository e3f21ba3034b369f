"""Rows of a table by their numbers. The second load cannot start until the first has come back."""

import triton
import triton.language as tl


@triton.jit
def embedding(table, tokens, y, WIDTH: tl.constexpr, TOKENS: tl.constexpr):
    places = tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)[:, None]
    columns = tl.arange(0, WIDTH)[None, :]
    tl.store(y + places * WIDTH + columns, tl.load(table + tl.load(tokens + places) * WIDTH + columns))
