"""Lists the files of a folder and of its subfolders, through links too."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from structgen.errors import UsageError

# Names of hidden files start with a dot. While a document is open, Office keeps a file "~$..." beside it.
_LEFT_OUT_PREFIXES = (".", "~$")


class Entry(NamedTuple):
    """A file, and its path within the folder. If it, or a subfolder, can't be read, `problem` says why."""

    path: Path
    id: str
    problem: str | None = None


def list_files(folder: Path, skipped: Collection[Path], warn: Callable[[str], None]) -> list[Entry]:
    """A folder's own files come first, by name, and then its subfolders. No folder is listed twice."""
    entries: list[Entry] = []
    root = folder.resolve()
    listed: set[Path] = set()
    waiting = collections.deque([folder])
    while waiting:
        parent = waiting.popleft()
        real_parent = parent.resolve()
        if real_parent in root.parents:
            warn(f"{parent} links to a folder that holds the input itself, and was not followed.")
        if real_parent in listed or real_parent in root.parents:
            continue
        listed.add(real_parent)
        try:
            with os.scandir(parent) as found:
                children = sorted(found, key=lambda child: child.name)
        except OSError as error:
            if parent == folder:
                raise UsageError(f"can't read {folder}: {error.strerror}") from None
            problem = f"can't read the folder: {error.strerror}"
            entries.append(Entry(parent, parent.relative_to(folder).as_posix(), problem))
            continue
        for child in children:
            path = parent / child.name
            if child.name.startswith(_LEFT_OUT_PREFIXES):
                continue
            is_link = child.is_symlink()
            if os.path.isdir(path):
                # Links wait until last, so that a file's id is its real path if it has one in the folder.
                (waiting.append if is_link else waiting.appendleft)(path)
            elif (Path(os.path.realpath(path)) if is_link else real_parent / child.name) not in skipped:
                entries.append(Entry(path, path.relative_to(folder).as_posix(), _problem(path, is_link)))
    return sorted(entries, key=lambda entry: (entry.path.parent.parts, entry.path.name))


def _problem(path: Path, is_link: bool) -> str | None:
    if os.path.isfile(path):
        return None
    if is_link and not os.path.exists(path):
        return f"the link to {os.readlink(path)} is broken. Mend it, or remove it"
    # A named pipe is never opened, because that could wait forever.
    return "the file is not a regular file, or can't be reached"
