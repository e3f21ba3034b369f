"""Where the shipped folders are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_ROOT = PACKAGE if (PACKAGE / "kernels").is_dir() else PACKAGE.parent
KERNELS = _ROOT / "kernels"
NOTEBOOKS = _ROOT / "notebooks"
