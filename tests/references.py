"""Read the files of tests/reference. A test that does so is marked `reference` and names the file."""

import csv
import json
from pathlib import Path

FOLDER = Path(__file__).parent / "reference"


def read_reference(name):
    """A JSON file as it is, or a CSV file as a list of dicts of text."""
    text = (FOLDER / name).read_text(encoding="utf-8")
    content = json.loads(text) if name.endswith(".json") else list(csv.DictReader(text.splitlines()))
    assert content, f"{name} is empty"
    return content


def integers(cell):
    """A cell that holds a list, such as "3;0;5". An empty cell is an empty list."""
    return tuple(int(item) for item in cell.split(";") if item)
