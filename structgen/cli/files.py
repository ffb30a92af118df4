"""Reads the files that users name, as their editors save them."""

from __future__ import annotations

import codecs
import json
import sys
from pathlib import Path
from typing import Any

from structgen.compilers.regex.parser import excerpt
from structgen.errors import ConstraintError, LimitError, UsageError


def read_text(name: str) -> str:
    """A file's text, or with "-" that of standard input."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise UsageError(f"can't read {name}: {error.strerror}") from None
    encodings = ["utf-8-sig", "cp1252"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        encodings = [json.detect_encoding(data)]
    for encoding in encodings:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise UsageError(f"can't read {name}: it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def read_schema(name: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if members.setdefault(key, value) != value:
                raise ConstraintError(f"{name} has the key {key!r} twice in one object, so one would be lost")
        return members

    text = read_text(name)
    try:
        schema = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        place = excerpt(line, error.colno - 1, error.colno, error.msg)
        raise ConstraintError(
            f"{name} is not JSON, at line {error.lineno}, column {error.colno}\n{place}"
        ) from None
    except RecursionError:
        raise LimitError(f"{name} passes the limit on nesting, which is Python's recursion limit") from None
    except ValueError as error:
        raise ConstraintError(
            str(error) if isinstance(error, ConstraintError) else f"can't read {name}: {error}"
        ) from None
    if not isinstance(schema, dict | bool):
        raise ConstraintError(
            f"{name} must hold a JSON Schema, which is an object, not a {type(schema).__name__}"
        )
    return schema
