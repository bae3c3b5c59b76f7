"""The one walk over folders. It opens no file."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# In lower case. The recycle bin holds scans that the user has deleted.
_CLUTTER = ("__macosx", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini")


@dataclass
class Listing:
    """A folder's entries by name, less what macOS and Windows leave behind."""

    folder: Path
    files: list[os.DirEntry[str]] = field(default_factory=list)  # regular ones, or links to them
    folders: list[os.DirEntry[str]] = field(default_factory=list)
    faults: dict[Path, str] = field(default_factory=dict)  # the folder itself, or a broken link, and why

    def holds(self, name: str) -> bool:
        return any(entry.name == name for entry in self.files)


def is_clutter(name: str) -> bool:
    return name.lower() in _CLUTTER or name.startswith("._")


def walk(root: Path, *, hidden: bool = False) -> Iterator[Listing]:
    """Depth first. Links are followed, and each folder is entered once, if left in its parent's `folders`."""
    waiting, visited = [root], set()
    while waiting:
        if (real := os.path.realpath(folder := waiting.pop())) not in visited:
            visited.add(real)
            yield (listing := list_folder(folder, hidden=hidden))
            # A folder is met under its own name before a link beside it leads there.
            waiting += map(Path, sorted(listing.folders, key=os.DirEntry.is_symlink)[::-1])


def list_folder(folder: Path, *, hidden: bool = False) -> Listing:
    """`hidden` includes the folders whose names start with a dot."""
    listing = Listing(folder)
    try:
        with os.scandir(folder) as found:
            entries = sorted((entry for entry in found if not is_clutter(entry.name)), key=lambda e: e.name)
    except OSError as error:
        listing.faults[folder] = f"cannot be read: {error.strerror}"
        return listing
    for entry in entries:
        try:
            entry.stat()  # the entry keeps the answer
        except OSError as error:
            listing.faults[Path(entry)] = f"cannot be read: {error.strerror}"
            continue
        if entry.is_file():
            listing.files.append(entry)
        elif entry.is_dir() and (hidden or not entry.name.startswith(".")):
            listing.folders.append(entry)
    return listing
