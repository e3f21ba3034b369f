"""Triton kernels that ask more of the launcher than pointers and numbers, each as an `ex.Kernel`."""

import numpy as np
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import explorer as ex


class Base(np.ndarray):
    """An array that answers what `TensorDescriptor` asks of a PyTorch tensor."""

    def data_ptr(self):
        return 0

    def stride(self):
        return [each // self.itemsize for each in self.strides]


def normal(*shape, seed=0, dtype=np.float16):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@triton.jit
def multiply(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr):
    across = tl.cdiv(N, BN)
    tiles = tl.cdiv(M, BM) * across
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), warp_specialize=SPLIT):
        row, column = tile // across * BM, tile % across * BN
        total = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(K, BK)):
            total = tl.dot(a.load([row, step * BK]), b.load([column, step * BK]).T, total)
        c.store([row, column], total.to(tl.float16))


@triton.jit
def describe(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr):
    a_tiles = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    b_tiles = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BN, BK])
    c_tiles = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN])
    multiply(a_tiles, b_tiles, c_tiles, M, N, K, BM, BN, BK, SPLIT)


def set_blocks(named):
    for name, axes in {"a": ("BM", "BK"), "b": ("BN", "BK"), "c": ("BM", "BN")}.items():
        if isinstance(named[name], TensorDescriptor):
            named[name].block_shape = [named[each] for each in axes]


tuned_multiply = triton.autotune(
    [triton.Config({"BM": rows, "BN": 64, "BK": 32}, pre_hook=set_blocks) for rows in (64, 128)], key=["M"]
)(multiply)


def matmul(made_on, as_base=lambda array: array.view(Base), sizes=(200, 136, 152), programs=3, **fixed):
    """Persistent, and no tile divides its sizes."""
    m, n, k = sizes
    arrays = {"a": normal(m, k), "b": normal(n, k, seed=1), "c": np.zeros((m, n), np.float16)}
    if made_on == "host":
        arrays = {name: TensorDescriptor.from_tensor(as_base(each), [1, 1]) for name, each in arrays.items()}
    return ex.Kernel(
        tuned_multiply if made_on == "host" else describe,
        knobs={} if made_on == "host" else {"BM": [64, 128], "BN": [64], "BK": [32]},
        arguments={**arrays, "M": m, "N": n, "K": k, "SPLIT": False, **fixed},
        grid=programs,
        reference=lambda a, b: np.asarray(a, np.float32) @ np.asarray(b, np.float32).T,
        operations=2 * m * n * k,
    )


@triton.jit
def attend(q, k, v, out, length, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    head, first = tl.program_id(1), tl.program_id(0) * BM
    out_tiles = tl.make_tensor_descriptor(out + head * length * D, [length, D], [D, 1], [BM, D])
    queries = q.load([head, first, 0]).reshape(BM, D)
    largest, total = tl.full([BM], float("-inf"), tl.float32), tl.zeros([BM], tl.float32)
    mixed = tl.zeros([BM, D], tl.float32)
    for start in range(0, first + BM, BN):
        scores = tl.dot(queries, k.load([head, start, 0]).reshape(BN, D).T) * scale
        is_seen = (first + tl.arange(0, BM))[:, None] >= start + tl.arange(0, BN)
        scores = tl.where(is_seen, scores, float("-inf"))
        now = tl.maximum(largest, tl.max(scores, 1))
        weights, fading = tl.exp(scores - now[:, None]), tl.exp(largest - now)
        values = v.load([head, start, 0]).reshape(BN, D)
        mixed = tl.dot(weights.to(tl.float16), values, mixed * fading[:, None])
        largest, total = now, total * fading + tl.sum(weights, 1)
    out_tiles.store([first, 0], (mixed / total[:, None]).to(tl.float16))


def attention(heads=2, length=150):
    """Causal. Its inputs are described on the host, and each head's output in the kernel."""

    def reference(q, k, v, scale):
        scores = q.astype(np.float32) @ k.astype(np.float32).swapaxes(1, 2) * scale
        weights = np.tril(np.exp(scores))
        return weights / weights.sum(2, keepdims=True) @ v

    inputs = {
        name: {"base": normal(heads, length, 64, seed=seed), "block_shape": [1, rows, "D"]}
        for seed, (name, rows) in enumerate({"q": "BM", "k": "BN", "v": "BN"}.items())
    }
    out = np.zeros((heads, length, 64), np.float16)
    return ex.Kernel(
        attend,
        knobs={"BM": [64], "BN": [32]},
        arguments={**inputs, "out": out, "length": length, "scale": 0.125, "D": 64},
        grid=lambda BM: (length / BM, heads),
        reference=reference,
    )


@triton.jit
def fold(x, sums, peaks):
    tile = x.load([tl.program_id(0) * 16, 0])
    sums.atomic_add([0, 0], tile)
    peaks.atomic_max([0, 0], tile.to(tl.float16))


def reductions():
    x = np.round(8 * normal(64, 24, dtype=np.float32))
    arrays = {"x": x, "sums": np.ones((16, 24), np.float32), "peaks": np.zeros((16, 24), np.float16)}
    tiles = x.reshape(4, 16, 24)
    return ex.Kernel(
        fold,
        arguments={name: {"base": each, "block_shape": [16, 32]} for name, each in arrays.items()},
        grid=4,
        reference=lambda: {"sums": 1 + tiles.sum(0), "peaks": tiles.max(0).clip(0)},
    )


@triton.jit
def show_tile(x, y):
    tl.store(y + tl.arange(0, 8)[:, None] * 16 + tl.arange(0, 16), x.load([0, 0]))


def tile_of(x, **described):
    arguments = {"x": {"base": x, "block_shape": [8, 16], **described}, "y": np.zeros((8, 16), x.dtype)}
    return ex.Kernel(show_tile, arguments=arguments, grid=1)


@triton.jit
def pass_on(arrived, mail, y):
    me, everyone = tl.program_id(0), tl.num_programs(0)
    tl.store(mail + me, me + 1)
    tl.debug_barrier()
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) % everyone != 0:
        pass
    tl.store(y + me, tl.load(mail + (me + 1) % everyone))


def grid_barrier(programs, **options):
    arrays = {name: np.zeros(programs, np.int32) for name in ("arrived", "mail", "y")}
    return ex.Kernel(
        pass_on,
        arguments={**arrays, "launch_cooperative_grid": True, **options},
        grid=programs,
        reference=lambda: {"y": np.roll(np.arange(1, programs + 1), -1)},
    )


@triton.jit
def number(x, y):
    places = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    tl.store(y + places, tl.load(x + places) + tl.program_id(0))


def two_blocks():
    """The two blocks of a cluster share a row, and a program's number."""
    x = normal(3, 4096, dtype=np.float32)
    return ex.Kernel(
        number,
        arguments={"x": x, "y": np.zeros_like(x), "num_ctas": 2},
        grid=3,
        reference=lambda x: x + np.arange(3, dtype=np.float32)[:, None],
    )
