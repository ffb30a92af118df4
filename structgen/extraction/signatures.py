"""The bytes by which binary formats are told apart, whatever a file's name says."""

from __future__ import annotations

from typing import IO

GZIP_START = b"\x1f\x8b"
PARQUET_START = b"PAR1"
PDF_START = b"%PDF"
RTF_START = b"{\\rt"
ZIP_START = b"PK\x03\x04"
# OLE is the container of old Office files, of Outlook's messages, and of any Office file with a password.
OLE_START = b"\xd0\xcf\x11\xe0"
# The directory of an OLE container has this name if the file has a password.
OLE_LOCKED_MARK = "EncryptedPackage".encode("utf-16-le")


def start_of(file: IO[bytes]) -> bytes:
    """The first four bytes, which are enough for each of the starts above."""
    file.seek(0)
    return file.read(4)
