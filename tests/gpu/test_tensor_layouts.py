import subprocess
import sys

import pytest

from explorer.locations import PACKAGE

# In a process of its own, so that the suite's holds no CUDA context.
SCRIPT = """
import cupy, numpy as np
from explorer.tensors.layouts import LAYOUTS

array = np.random.default_rng(0).integers(-128, 128, (3, 18, 4, 5), np.int8)
for name, layout in LAYOUTS.items():
    flat = layout.store(cupy.asarray(array))
    loaded = layout.load(flat, array.shape)
    if np.array_equal(flat.get(), layout.store(array)) and np.array_equal(loaded.get(), array):
        print(name)
"""


@pytest.mark.gpu
def test_layouts_store_and_load_cupy_arrays_as_they_do_numpys():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=PACKAGE.parent, capture_output=True, text=True)
    assert done.stdout.split() == ["NCHW", "NHWC", "NCHW4", "CHWN4", "CHWN16"], done.stderr
