"""Sentences on why an im2col workspace is the size that it is."""

from explorer.algorithms.im2col.sizes import Sizes
from explorer.algorithms.im2col.tiles import product_shape
from explorer.units import format_bytes


def notes(sizes: Sizes) -> tuple[str, ...]:
    problem, kernel, workers = sizes.problem, sizes.kernel, sizes.workers
    _, reduction, pixels = product_shape(problem)
    each = format_bytes(sizes.worker_bytes)
    holding = f"The one worker holds {each}" if workers == 1 else f"Each of {workers:,} workers holds {each}"
    if sizes.tasks < workers:
        holding += f", although only {sizes.tasks:,} of them get{'s' * (sizes.tasks == 1)} a task"
    found = [sizes.tiles.reason, f"{holding}."]
    if sizes.channel_tiles > 1:
        found.append(f"Each of the {sizes.channel_tiles} channel tiles unfolds the same pixels again.")
    found.append(
        f"Unfolded whole, one image{' and group' * (problem.groups > 1)} would be a {reduction:,} × {pixels:,} "
        f"matrix of {reduction * pixels:,} elements."
    )
    if kernel.mode == "ONLY_PACKA":
        found.append(
            f"The packed filter rests on vendor_bytes={sizes.vendor_bytes:,}, which is given, not exact."
        )
    is_pointwise = problem.kernel == 1 and problem.stride == 1
    if is_pointwise or problem.dilation != 1:
        kind = "1×1" if is_pointwise else "dilated"
        found.append(
            f"MegEngine leaves {kind} filters to other algorithms; its formulas are applied all the same."
        )
    return (*found, "The sizes are those of MegEngine's CPU algorithm; the times are the GPU's.")
