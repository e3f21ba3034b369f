import ast
from pathlib import Path

from tests.references import FOLDER

FILES = sorted(path.name for path in FOLDER.iterdir() if path.name != "README.md")


def source_of_reference_tests():
    """Each module that has a test marked `reference`, less its other tests."""
    for path in Path(__file__).parent.rglob("test_*.py"):
        statements = ast.parse(path.read_text(encoding="utf-8")).body
        pieces = [(getattr(statement, "name", ""), ast.unparse(statement)) for statement in statements]
        all_marked = any(text.startswith("pytestmark") and "mark.reference" in text for _, text in pieces)
        if all_marked or any("@pytest.mark.reference" in text for _, text in pieces):
            for name, text in pieces:
                if all_marked or "@pytest.mark.reference" in text or not name.startswith("test_"):
                    yield text


def test_every_reference_file_is_read_by_a_marked_test():
    source = "\n".join(source_of_reference_tests())
    assert FILES
    assert [name for name in FILES if name not in source] == []


def test_every_reference_file_has_its_provenance():
    note = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert [name for name in FILES if f"`{name}`" not in note] == []
