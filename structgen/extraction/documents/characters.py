"""Makes the characters of a document's text fit for a prompt and for a search by quotes."""

from __future__ import annotations

import io
import re
import unicodedata

from structgen.extraction.documents.reading import DocumentError
from structgen.files import TextFile, is_readable

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# Text that is labelled Latin-1 is often Windows-1252, which has quotation marks and the euro sign where
# Latin-1 has control characters. Browsers read them in the same way.
_CONTROLS = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
# A form feed is replaced because it marks the end of a PDF's page and nothing else.
_REPLACEMENTS = _LIGATURES | _CONTROLS | {0: "", ord("\f"): "\n", ord("\r"): "\n"}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def cleaned(text: str) -> str:
    """The text with letters for ligatures, "\\n" for line breaks, and no NUL or lone surrogate."""
    if _LONE_SURROGATE.search(text):
        # A PDF's font may give a character as two surrogates. This joins them, and replaces the lone ones.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n").translate(_REPLACEMENTS)


def plain_text(data: bytes, encoding: str | None = None) -> str:
    """Decodes bytes as those of any text file are decoded."""
    file = TextFile(io.BytesIO(data), encoding)
    text = "".join(file.pieces()).replace("\0", "")
    if not is_readable(text):
        raise DocumentError(f"the file {file.problem()}")
    return text
