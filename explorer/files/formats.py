"""What our stored formats share: a name and version up front, and one JSON object a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from explorer import checks
from explorer.errors import ExplorerError


def header(name: str, version: int) -> dict[str, Any]:
    return {"format": name, "version": version}


def check_header(content: object, name: str, version: int, path: str | Path) -> None:
    if not isinstance(content, dict) or content.get("format") != name:
        raise ExplorerError(f"{path} is not a {name} file.")
    found = content.get("version")
    if not checks.is_integer(found):
        raise ExplorerError(f"{path} is damaged: its version is {found!r:.40}, not a whole number.")
    if found not in range(1, version + 1):
        raise ExplorerError(
            f"{path} is version {found!r} of the {name} format, and this release reads up to version "
            f"{version}. Upgrade tile-explorer."
        )


def json_line(content: dict[str, Any]) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False) + "\n"


def parse_lines(text: str, name: str, version: int, path: str | Path) -> Iterator[dict[str, Any]]:
    """The header, then the entries. A last line that a kill cut short is dropped."""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if number > 1 and not line.strip():
            continue
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            entry = None
        if number == 1:
            check_header(entry, name, version, path)
        if isinstance(entry, dict):
            yield entry
        elif number < len(lines):
            raise ExplorerError(f"Line {number:,} of {path} is not a JSON object.")
