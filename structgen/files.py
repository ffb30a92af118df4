"""Reads the files that users name, as their editors save them."""

from __future__ import annotations

import codecs
import json
import sys
from pathlib import Path

from structgen.errors import UsageError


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
