"""PTX from any compiler as the source of a Kernel."""
