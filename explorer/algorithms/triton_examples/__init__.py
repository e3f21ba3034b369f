"""The kernels of `kernels/triton`, each as an `ex.Kernel`. Triton is imported only when one is made.

`TRITON_EXAMPLES[name](large)` makes one: at a size worth timing, or at an awkward one that the tracer runs whole.
"""

from explorer.algorithms.triton_examples import attending, elements, products, rows
from explorer.algorithms.triton_examples.declaring import TRITON_EXAMPLES

__all__ = ["TRITON_EXAMPLES", "attending", "elements", "products", "rows"]
