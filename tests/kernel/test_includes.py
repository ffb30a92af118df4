"""The kernel's includes point one way, and only its top folder knows Python."""

import re
from pathlib import Path

import pytest

KERNEL = Path(__file__).parents[2] / "structgen" / "kernel"
# A file may include from its own folder and from the later ones.
FOLDERS = ["python", "runtime", "masks", "expressions"]


def wrong_includes(folder, source):
    """Returns the includes in `source` that a file in `folder` must not have."""
    allowed = FOLDERS[FOLDERS.index(folder) :]
    wrong = []
    for bracket, header in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', source, re.MULTILINE):
        first_part = header.split("/")[0]
        if bracket == '"' or first_part in FOLDERS:
            if first_part not in allowed or header.count("/") != 1:
                wrong.append(header)
        elif first_part in ("nanobind", "Python.h") and folder != "python":
            wrong.append(header)
    return wrong


def test_every_file_is_directly_in_one_of_the_folders():
    """The Makefile looks for the kernel's files exactly one folder deep."""
    files = [path for path in KERNEL.rglob("*") if path.suffix in (".h", ".cpp")]
    assert {path.parent for path in files} == {KERNEL / folder for folder in FOLDERS}


@pytest.mark.parametrize("folder", FOLDERS)
def test_includes_point_one_way(folder):
    for path in (KERNEL / folder).iterdir():
        assert wrong_includes(folder, path.read_text(encoding="utf-8")) == [], path


@pytest.mark.parametrize(
    "include",
    [
        '"runtime/sequence.h"',
        "<runtime/sequence.h>",
        '"walk.h"',
        '"masks/../runtime/sequence.h"',
        "<nanobind/nanobind.h>",
    ],
)
def test_a_wrong_include_is_found(include):
    source = f'#include <vector>\n#include "expressions/arena.h"\n#include {include}\n'
    assert wrong_includes("masks", source) == [include[1:-1]]
