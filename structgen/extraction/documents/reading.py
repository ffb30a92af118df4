"""What the readers of all formats share: their error, their count against the limits, and their warnings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from structgen.errors import ModelError, StructgenError
from structgen.extraction.documents import limits
from structgen.extras import require

INSTALL_THE_EXTRA = 'Install structgen with its "documents" extra'


class DocumentError(StructgenError):
    """A document can't be read. The message says why and what to do, and becomes the row's error."""


class MissingExtraError(DocumentError):
    """A library that a format needs is not installed."""


def library(module: str) -> Any:
    try:
        return require(module, "documents")
    except ModelError:
        # The import's own message is left out, because an e-mail's text may quote this one.
        raise MissingExtraError(f"reading the file needs {module}. {INSTALL_THE_EXTRA}") from None


def damaged(kind: str, detail: object) -> DocumentError:
    return DocumentError(f"the {kind} is damaged ({detail!s:.200}). Get a new copy, or save it again")


def locked(kind: str) -> DocumentError:
    return DocumentError(f"the {kind} is locked with a password. Save a copy without the password")


def too_large(limit: int, unit: str) -> DocumentError:
    return DocumentError(f"the file exceeds the limit of {limit:,} {unit}. Split it into smaller files")


def too_large_unpacked() -> DocumentError:
    return too_large(limits.MAX_UNPACKED_BYTES, "bytes after decompression")


def check_characters(count: int) -> None:
    if count > limits.MAX_CHARACTERS:
        raise too_large(limits.MAX_CHARACTERS, "characters of text")


@dataclass
class Reading:
    """The state of reading one file. An e-mail shares it with its attachments, so they share the limits."""

    # These are the file's name and then, while an attachment is read, the names that lead to it.
    names: list[str]
    # This decodes bytes that declare no charset, or raises a `DocumentError`.
    plain_text: Callable[[bytes], str]
    warnings: list[str] = field(default_factory=list)
    unpacked_bytes: int = 0

    def count_unpacked(self, size: int) -> None:
        if self.unpacked_bytes + size > limits.MAX_UNPACKED_BYTES:
            raise too_large_unpacked()
        self.unpacked_bytes += size

    def warn(self, problem: str) -> None:
        self.warnings.append(f"{', attachment '.join(self.names)}: {problem}")
