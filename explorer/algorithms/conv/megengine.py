"""MegEngine's dispatch of its int8 CHWN4 convolutions: which kernel and tiles it picks for a shape.

m is the output channel, n the batch and k the input channel. A block covers `block_width` pixels of a row.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from explorer import checks
from explorer.errors import UnsupportedProblemError
from explorer.units import ceil_div

Fragment = tuple[int, int]  # m, n; k is always 16
FRAGMENTS: dict[str, Fragment] = {"16x16x16": (16, 16), "32x8x16": (32, 8), "8x32x16": (8, 32)}
VARIANTS = (
    *(f"dp4a{loads}{form}" for loads in ("", "_ld_64bit") for form in ("", "_unroll_width")),
    *(f"imma{shape}{form}" for shape in FRAGMENTS for form in ("", "_reorder_filter", "_unroll_width")),
)
_DP4A_THREADS = (16, 8)
_DP4A_WIDTHS = {16: (2, 3, 4, 8), 32: (2, 3, 4), 64: (2,)}  # by block_n


@dataclass(frozen=True, kw_only=True)
class Launch:
    variant: str
    bounds_checked: bool
    block_m: int
    block_n: int
    block_k: int
    block_width: int
    threads: tuple[int, int]  # x runs along n and y along m
    grid: tuple[int, int, int]  # pixels, n, m
    shared_bytes: int
    # dp4a only
    register_block: tuple[int, int, int, int] | None = None  # m, n, k, width
    skew: int = 0  # words added to a row of shared memory: 1 with 32-bit loads, 2 with 64-bit
    # IMMA only
    fragment: Fragment | None = None
    # Fragments along m, n and k. Pixels take n's place if unrolled.
    warp_tile: tuple[int, int, int] | None = None
    warps: tuple[int, int] | None = None  # x, y

    @property
    def unrolls_width(self) -> bool:
        return self.variant.endswith("unroll_width")

    @property
    def reorders_filter(self) -> bool:
        return self.variant.startswith("imma") and self.variant.endswith(("reorder_filter", "unroll_width"))


def dp4a_shared_bytes(*, block_m: int, block_n: int, block_k: int, block_width: int = 1, skew: int) -> int:
    def skewed(words: int) -> int:
        return words if words % 2 else words + skew

    return block_k * (block_width * skewed(block_n) + skewed(block_m))


def imma_shared_bytes(
    *,
    fragment: Fragment,
    warp_tile: tuple[int, int, int],
    warps: tuple[int, int],
    unroll_width: bool = False,
    fw: int = 1,
    sw: int = 1,
) -> int:
    """With `unroll_width` and a filter wider than 1 this is the Conv1d form, which holds a row segment."""
    (fragment_m, fragment_n), (tile_m, tile_n, tile_k), (warps_x, warps_y) = fragment, warp_tile, warps
    taps, step = (fw, sw) if unroll_width and fw > 1 else (1, 1)
    source = ((tile_n * warps_x - 1) * step + taps) * fragment_n
    filters = taps * tile_m * fragment_m * warps_y
    accumulators = 4 * warps_x * warps_y * fragment_m * fragment_n * (1 if tile_n % 2 else 2)
    return 16 * tile_k * (source + filters) + accumulators


def dp4a_variant(n: int, wo: int, capability: int) -> str:
    unrolls = capability >= 75 and n < 128 and (wo % 2 == 0 or wo % 3 == 0)
    return "dp4a" + ("" if n % 2 else "_ld_64bit") + ("_unroll_width" if unrolls else "")


def why_unavailable(variant: str, *, n: int, ci: int, fw: int, sw: int, capability: int) -> str | None:
    is_imma = variant.startswith("imma")
    least_capability, pack = (75, 16) if is_imma else (61, 4)
    if capability < least_capability:
        return f"MegEngine's {variant} needs sm_{least_capability} or newer, not sm_{capability}."
    if ci % pack:
        return f"MegEngine's {variant} needs a multiple of {pack} input channels, not {ci}."
    if is_imma and variant.endswith("unroll_width"):
        if n % 4:
            return f"MegEngine's {variant} needs a batch that is a multiple of 4, not {n}."
        return _why_no_conv1d(fw, sw)
    return None


def choose_variant(
    *, n: int, ci: int, wo: int, fw: int, sw: int, capability: int, fragment: str | None = None
) -> str:
    """Upstream's dp4a variant or, given a fragment shape, its most specialised available IMMA variant.

    Upstream chooses only among the dp4a variants; each IMMA form is an algorithm that its caller names.
    """
    if fragment is None:
        candidates = [dp4a_variant(n, wo, capability)]
    else:
        shape = checks.name("fragment", fragment, FRAGMENTS)
        candidates = [f"imma{shape}_unroll_width", f"imma{shape}_reorder_filter"]
    for variant in candidates:
        if not (reason := why_unavailable(variant, n=n, ci=ci, fw=fw, sw=sw, capability=capability)):
            return variant
    raise UnsupportedProblemError(reason)


def upstream_launch(variant: str, n: int, co: int, ci: int, ho: int, wo: int, fw: int, sw: int) -> Launch:
    variant = checks.name("variant", variant, VARIANTS)
    if variant.startswith("dp4a"):
        return _dp4a_launch(variant, n, co, ci, ho, wo)
    return _imma_launch(variant, n, co, ci, ho, wo, fw, sw)


def _dp4a_launch(variant: str, n: int, co: int, ci: int, ho: int, wo: int) -> Launch:
    if variant.endswith("unroll_width"):
        widths = {tile: _dividing(wo, choices) for tile, choices in _DP4A_WIDTHS.items()}
    else:
        widths = dict.fromkeys(_powers(16), 1)
    tiles_n = [tile for tile, width in widths.items() if width]
    if not tiles_n:
        raise UnsupportedProblemError(f"MegEngine's {variant} needs 2 or 3 to divide the output width, {wo}.")
    skew = 2 if "64bit" in variant else 1
    block_m, block_n, bounds_checked = _tiles(co, _powers(32), n, tiles_n, has_exact_form=skew == 2)
    block_k, width = _block_k(variant, ci, (4, 8, 16)), widths[block_n]
    tiles = {"block_m": block_m, "block_n": block_n, "block_k": block_k, "block_width": width}
    return Launch(
        variant=variant,
        bounds_checked=bounds_checked,
        block_m=block_m,
        block_n=block_n,
        block_k=block_k,
        block_width=width,
        threads=_DP4A_THREADS,
        grid=(ho * wo // width, ceil_div(n, block_n), ceil_div(co, block_m)),
        shared_bytes=dp4a_shared_bytes(**tiles, skew=skew),
        register_block=(block_m // _DP4A_THREADS[1], block_n // _DP4A_THREADS[0], block_k, width),
        skew=skew,
    )


def _imma_launch(variant: str, n: int, co: int, ci: int, ho: int, wo: int, fw: int, sw: int) -> Launch:
    fragment = fragment_m, fragment_n = FRAGMENTS[variant.removeprefix("imma").partition("_")[0]]
    unrolls = variant.endswith("unroll_width")
    if unrolls and (reason := _why_no_conv1d(fw, sw)):
        raise UnsupportedProblemError(reason)
    width, warps = _unrolled_width_and_warps(fragment, n, co, wo, fw) if unrolls else (1, (2, 2))
    tiles_n = [fragment_n] if unrolls else _powers(warps[0] * fragment_n)
    block_m, block_n, bounds_checked = _tiles(co, _powers(warps[1] * fragment_m), n, tiles_n)
    block_k = _block_k(variant, ci, (16,) if unrolls and fw > 1 else (16, 32, 64))
    warp_tile = (block_m // fragment_m // warps[1], width * block_n // fragment_n // warps[0], block_k // 16)
    return Launch(
        variant=variant,
        bounds_checked=bounds_checked,
        block_m=block_m,
        block_n=block_n,
        block_k=block_k,
        block_width=width,
        threads=(32 * warps[0], warps[1]),
        grid=(ho * wo // width, ceil_div(n, block_n), ceil_div(co, block_m)),
        shared_bytes=imma_shared_bytes(
            fragment=fragment, warp_tile=warp_tile, warps=warps, unroll_width=unrolls, fw=fw, sw=sw
        ),
        fragment=fragment,
        warp_tile=warp_tile,
        warps=warps,
    )


def _unrolled_width_and_warps(
    fragment: Fragment, n: int, co: int, wo: int, fw: int
) -> tuple[int, tuple[int, int]]:
    if fragment == (16, 16) and fw == 3 and co == 16 and n % 16 == 0 and wo % 4 == 0:
        return _dividing(wo, (4, 8, 12, 16)), (4, 1)  # upstream has kernels of their own for 16 filters
    widths = [
        *range(1, 5 if fragment == (8, 32) else 9),
        *((15, 16) if fragment == (32, 8) and fw <= 3 else ()),
    ]
    # Upstream ranks exact above even, but wherever an odd width is exact, an even one is too.
    width = _dividing(wo, [width for width in widths if width % 2 == 0]) or _dividing(wo, widths)
    warps = 8 if fw >= 5 and fragment != (32, 8) else 4
    return width, (1, warps) if width % 2 else (2, warps // 2)


def _why_no_conv1d(fw: int, sw: int) -> str | None:
    if fw == 1 or (fw in (3, 5, 7) and sw in (1, 2)):
        return None
    return f"MegEngine unrolls filter widths 1, or 3, 5 and 7 at stride 1 or 2; not {fw} at stride {sw}."


def _tiles(
    co: int, tiles_m: list[int], n: int, tiles_n: list[int], has_exact_form: bool = True
) -> tuple[int, int, bool]:
    """Tiles that divide both axes need no bounds checks. Otherwise each is the largest that fits."""
    block_m, block_n = _dividing(co, tiles_m), _dividing(n, tiles_n)
    if has_exact_form and block_m and block_n:
        return block_m, block_n, False
    return _filled(co, tiles_m), _filled(n, tiles_n), True


def _block_k(variant: str, ci: int, tiles: tuple[int, ...]) -> int:
    if ci % tiles[0]:
        checks.refuse("channels", ci, f"a multiple of {tiles[0]} for MegEngine's {variant}")
    return _dividing(ci, tiles)


def _dividing(extent: int, tiles: Iterable[int]) -> int:
    """The largest tile that divides `extent`, or 0."""
    return max((tile for tile in tiles if extent % tile == 0), default=0)


def _filled(extent: int, tiles: list[int]) -> int:
    return max((tile for tile in tiles if tile <= extent), default=min(tiles))


def _powers(least: int) -> list[int]:
    return [tile for tile in (16, 32, 64, 128) if tile >= least]
