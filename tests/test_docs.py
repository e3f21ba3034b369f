"""The manual's examples run, with no GPU, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from explorer.locations import PACKAGE

ROOT = PACKAGE.parent
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]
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
    if "import triton" in script_of(PAGES[path]):
        pytest.importorskip("triton")
    script = tmp_path / path.name
    script.write_text(script_of(PAGES[path]), encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TILE_EXPLORER_NO_GPU": "1"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr


def leads_somewhere(path, heading):
    headings = re.findall(r"^#+ (.*)", PAGES.get(path.resolve(), ""), re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    return heading in anchors if heading else path.exists()


def test_links_within_the_project_lead_to_a_file_and_its_heading():
    links = [
        (path, *link)
        for path, page in PAGES.items()
        for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", re.sub(r"(?s)```.*?```|`[^`]*`", "", page))
    ]
    assert (ROOT / "README.md", "CONTRIBUTING.md", "") in links
    assert [
        f"{path.name}: {target}#{heading}"
        for path, target, heading in links
        if not leads_somewhere(path.parent / target if target else path, heading)
    ] == []


def test_the_files_that_it_names_exist():
    names = {name for page in PAGES.values() for name in re.findall(r"`(\w+/[\w/]+\.py)`", page)}
    assert "algorithms/registry.py" in names
    homes = (ROOT, PACKAGE, ROOT / "tests")
    assert [name for name in names if not any((home / name).exists() for home in homes)] == []
