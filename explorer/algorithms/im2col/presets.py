"""im2col examples."""

from explorer.algorithms.im2col.config import UPSTREAM_RULE, Im2col
from explorer.core.conv import Conv
from explorer.core.preset import Preset

CLIFF_LAYER = Conv(channels=256, size=14, filters=256, kernel=3, padding=1, dtype="float32")
# The tensor-core and dp4a kernels must first convert NCHW to their own layouts, in a workspace as large as
# the input and the output. im2col reads NCHW in place, so it is all that a small budget allows.
BUDGET_LAYER = Conv(batch=32, channels=256, size=14, filters=1024, kernel=1, layout="NCHW", activation="relu")

PRESETS: tuple[Preset, ...] = (
    Preset(
        "im2col: the cliff from 8 workers to 9", CLIFF_LAYER, Im2col(workers=8, channel_tile=UPSTREAM_RULE)
    ),
    Preset(
        "im2col with a GPU's worth of workers",
        Conv(batch=32, channels=128, size=28, filters=128, kernel=3, padding=1, dtype="float32"),
        Im2col(),
    ),
    Preset("Memory budget: an NCHW layer whose winner changes", BUDGET_LAYER, Im2col()),
)
