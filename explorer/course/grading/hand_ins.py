"""Who handed in which files, by their names alone."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from explorer.errors import ExplorerError

SUFFIXES = (".cu", ".ipynb")
MOST_FILES = 20_000
_LITTER = re.compile(r"__MACOSX|__pycache__|\.DS_Store|Thumbs\.db|desktop\.ini|\._.*", re.IGNORECASE)
_DOWNLOADS = (  # as Moodle, Blackboard and Canvas name them
    re.compile(r"(?P<who>.+?)_(?P<id>\d+)_assignsubmission_"),
    re.compile(r".+_(?P<who>(?P<id>[^_]+))_attempt_\d{4}(?:-\d\d){5}"),
    re.compile(r"(?P<who>[^_]+)(?:_(?:LATE|late))?_(?P<id>\d{2,})_\d{3,}_."),
)


@dataclass
class HandIn:
    """One student's files, by their paths within the folder."""

    who: str
    files: list[str] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)  # with the reason


def find_hand_ins(folder: Path, not_theirs: Iterable[Path] = ()) -> tuple[list[HandIn], int]:
    """In the order of their names, and the number of hidden folders and system files that were passed over."""
    if not folder.is_dir():
        raise ExplorerError(f"{folder} is not a folder. Give the folder of hand-ins, unpacked.")
    root, others = folder.resolve(), {each.resolve() for each in not_theirs}
    found: dict[tuple[str, str], HandIn] = {}
    litter = 0
    for count, (path, kind) in enumerate(_entries(root)):
        if count == MOST_FILES:
            raise ExplorerError(f"{folder} holds more than the limit of {MOST_FILES:,} files.")
        if path in others:
            continue
        name = path.relative_to(root)
        litter += kind == "litter"
        if kind == "litter" and len(name.parts) == 1:
            continue
        owner = _owner(name, kind == "empty")
        if kind == "litter":
            owner = _owner(name.parent, True)
        hand_in = found.setdefault(owner, HandIn(owner[0]))
        if kind == "file" and path.suffix.lower() in SUFFIXES:
            hand_in.files.append(name.as_posix())
        elif kind not in ("litter", "empty"):
            hand_in.unread[name.as_posix()] = "it is neither .cu nor .ipynb" if kind == "file" else kind
    if not found:
        raise ExplorerError(f"{folder} holds no hand-ins.")
    namesakes = Counter(who for who, _ in found)
    for (who, number), hand_in in found.items():
        if number and namesakes[who] > 1:
            hand_in.who = f"{who} ({number})"
    return sorted(found.values(), key=lambda each: each.who.casefold()), litter


def _entries(root: Path) -> Iterator[tuple[Path, str]]:
    """Each "file", "litter" or "empty" folder, and anything else with the reason for not reading it."""
    folders = [root]
    for folder in folders:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            if folder == root:
                raise ExplorerError(f"Cannot read {root}: {error.strerror}.") from None
            yield folder, f"it cannot be opened ({error.strerror})"
            continue
        if not entries and folder != root:
            yield folder, "empty"
        for entry in entries:
            path = Path(entry.path)
            if _LITTER.fullmatch(entry.name) or (entry.name.startswith(".") and entry.is_dir()):
                yield path, "litter"
            elif os.path.realpath(path) != entry.path or entry.is_symlink():  # Windows has junctions too
                yield path, "it is a link, which could lead to another's work"
            elif entry.is_dir():
                folders.append(path)
            else:
                yield path, "file" if entry.is_file() else "it is not a plain file"


def _owner(name: Path, is_folder: bool) -> tuple[str, str]:
    """A name, and the number that tells namesakes apart. The outermost part decides, since students name the rest."""
    first = unicodedata.normalize("NFC", name.parts[0])  # macOS keeps accents apart from their letters
    for pattern in _DOWNLOADS:
        if found := pattern.match(first):
            return found["who"], found["id"]
    return first if is_folder or len(name.parts) > 1 else Path(first).stem, ""
