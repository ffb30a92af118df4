"""Reads a grammar's file, and the files beside it that it imports."""

from __future__ import annotations

import os
import posixpath
import re

from structgen.files import read_text

# The group is the module, as in `%import .module.NAME` and in `%import .module (NAME)`.
_RELATIVE_IMPORT = re.compile(r"^[ \t]*%import[ \t]*((?:\.[\w-]+)+)(?:[ \t]*\(|\.[\w-])", re.MULTILINE)


def file_of(module: str, importer: str) -> str:
    """The relative path of a module that the file `importer` names. It is "" for a module of no file."""
    if not module.startswith("."):
        return ""
    return posixpath.join(posixpath.dirname(importer), *module.split(".")[1:]) + ".lark"


def read_with_imports(path: str) -> tuple[str, dict[str, str]]:
    """The grammar's text, and the text of each imported file by its path from the grammar's folder."""
    texts = {"": read_text(path).replace("\r\n", "\n")}
    pending = [""]
    for importer in pending:  # The loop appends to this list.
        for module in _RELATIVE_IMPORT.findall(texts[importer]):
            if (file := file_of(module, importer)) not in texts:
                texts[file] = read_text(os.path.join(os.path.dirname(path), file)).replace("\r\n", "\n")
                pending.append(file)
    return texts.pop(""), texts
