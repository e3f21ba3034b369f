"""Serve the dashboard as a web page with no code showing.

The server listens on localhost. Other options are passed on to Voila.
"""

import argparse

from explorer import locations
from explorer.commands import _serving


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _serving.add_server_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    _serving.require("voila")
    return _serving.serve("voila", [str(locations.NOTEBOOKS / "app.ipynb")], arguments)
