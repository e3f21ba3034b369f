"""The manual's examples run, with no GPU, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from explorer.locations import PACKAGE

ROOT = PACKAGE.parent
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]
}
EXAMPLE = re.compile(
    r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL
)  # ```py marks one that cannot run here


def script_of(page):
    """The page's examples, each on its own line numbers, so that a traceback points into the page."""
    script = ""
    for example in EXAMPLE.finditer(page):
        script += "\n" * (page.count("\n", 0, example.start(1)) - script.count("\n")) + example[1]
    return script


@pytest.mark.parametrize(
    "path", sorted(path for path in PAGES if script_of(PAGES[path])), ids=lambda path: path.name
)
def test_examples_run(path, tmp_path):
    script = tmp_path / path.name
    script.write_text(script_of(PAGES[path]), encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TILE_EXPLORER_NO_GPU": "1"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr


def test_links_within_the_project_exist():
    links = [
        (path, target)
        for path, page in PAGES.items()
        for target in re.findall(r"\]\(([\w./-]+)(?:#[^)]*)?\)", re.sub(r"(?s)```.*?```|`[^`]*`", "", page))
    ]
    assert links
    assert [f"{path.name}: {target}" for path, target in links if not (path.parent / target).exists()] == []
