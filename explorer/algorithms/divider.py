"""The host's half of kernels/divider.cuh."""

from explorer.core.arguments import Scalar
from explorer.units import ceil_div


def divider_fields(**divisors: int) -> dict[str, Scalar]:
    """The fields of one C `Divider` for each divisor, to go into a Struct."""
    fields = {}
    for name, divisor in divisors.items():
        shift = 31 + (divisor - 1).bit_length()
        fields[name] = Scalar(divisor)
        fields[f"{name}_multiplier"] = Scalar(ceil_div(1 << shift, divisor), "uint32")
        fields[f"{name}_shift"] = Scalar(shift)
    return fields
