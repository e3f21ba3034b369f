"""Start a Jupyter server of either kind on this machine alone."""

import argparse
import os
import sys
from importlib.util import find_spec

from explorer import checks, locations
from explorer.commands._system import hand_over
from explorer.errors import ExplorerError


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="the port on localhost (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="print the address and open nothing")
    parser.set_defaults(passed_on=[])


def require(module: str) -> None:
    if find_spec(module) is None:
        raise ExplorerError(f"This command needs {module}. Install it with: {pip_command(module)}")


def pip_command(requirements: str) -> str:
    """Names this very Python, since the `pip` on the PATH may be another environment's."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"{python} -m pip install {requirements}"


def serve(module: str, options: list[str], arguments: argparse.Namespace) -> int:
    command = [sys.executable, "-m", module, *options]
    if arguments.port is not None:
        command.append(f"--port={checks.integer('port', arguments.port, 1, 65535)}")
    if arguments.no_browser:
        command.append("--no-browser")
    environment = dict(os.environ)
    if is_checkout():  # its kernels must find the package even if it is not installed
        paths = (str(locations.PACKAGE.parent), environment.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return hand_over([*command, *arguments.passed_on], environment)


def is_checkout() -> bool:
    return locations.NOTEBOOKS.parent != locations.PACKAGE
