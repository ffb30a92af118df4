"""Decodes an e-mail into its main headers, its body, and the text of its attachments."""

from __future__ import annotations

import base64
import codecs
import contextlib
import email
import email.errors
import email.headerregistry
import email.policy
import re
from collections.abc import Callable, Iterator
from typing import Any

from structgen.extraction.documents import html, limits
from structgen.extraction.documents.characters import cleaned
from structgen.extraction.documents.reading import DocumentError, Reading, check_characters, damaged

# This reads an attachment's bytes if its content or its suffix shows a document, and otherwise gives None.
DocumentReader = Callable[[bytes, str, Reading], str | None]

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_ENCRYPTED_TYPES = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_FORWARDED_TYPES = ("message/rfc822", "message/global")
# Mail programs often label any attachment as mere bytes, so these suffixes stand for text too.
_TEXT_SUFFIXES = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".log", ".ics")
# A mail server may pad lines with blanks. After these endings, the padding would mislead the library.
_PADDING = re.compile(rb"(=|quoted-printable|base64)[ \t]+(?=\r?\n)", re.IGNORECASE)


def read(data: bytes, reading: Reading, read_document: DocumentReader) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = reading.plain_text(data).encode()
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    return _Decoder(reading, read_document).text(_parsed(_PADDING.sub(rb"\1", data)))


def _parsed(data: bytes) -> Any:
    # The headers are decoded but not interpreted, so that a malformed address or date is kept as written.
    headers: Any = email.headerregistry.HeaderRegistry()
    for name in _HEADERS:
        headers.map_to_type(name, email.headerregistry.UnstructuredHeader)
    policy = email.policy.default.clone(header_factory=headers)
    return email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip(), policy=policy)


class _Decoder:
    """Turns a message into text, and likewise the messages that it forwards."""

    def __init__(self, reading: Reading, read_document: DocumentReader) -> None:
        self._reading = reading
        self._read_document = read_document

    def text(self, message: Any) -> str:
        if message.get_content_type() in _ENCRYPTED_TYPES:
            raise DocumentError("the e-mail is locked with S/MIME or PGP. Save a decrypted copy")
        if message.get_content_maintype() == "multipart" and not message.is_multipart():
            raise damaged("e-mail", "its parts can't be found")
        if _has_defect(message, email.errors.CloseBoundaryNotFoundDefect):
            self._reading.warn("the e-mail seems to be cut short, so its end may be missing.")
        headers = [f"{name}: {value.strip()}" for name in _HEADERS for value in message.get_all(name, [])]
        blocks = ["\n".join(headers), *map(self._text_of_part, _body_parts(message))]
        characters = sum(map(len, blocks))
        for part in _leaves(message):
            if not _is_body(part):
                blocks.append(self._attachment(part, characters))
                characters += len(blocks[-1])
        return "\n\n".join(cleaned(block).strip("\n") for block in blocks if block.strip())

    def _text_of_part(self, part: Any) -> str:
        data = _bytes_of(part)
        is_html = part.get_content_type() == "text/html"
        text = _in_declared_charset(data, part.get_content_charset("us-ascii"))
        if text is None:
            return html.read(data, self._reading) if is_html else self._reading.plain_text(data)
        return html.text_of_markup(text, self._reading) if is_html else text

    def _attachment(self, part: Any, characters_before: int) -> str:
        name = " ".join((part.get_filename() or f"unnamed {part.get_content_type()}").split())
        self._reading.names.append(name)
        try:
            text = self._text_of_attachment(part, name.lower())
            check_characters(characters_before + len(text))
        except DocumentError as error:
            return f"Attachment {name} was not read: {error}."
        finally:
            self._reading.names.pop()
        return f"Attachment {name}:\n{text.rstrip()}"

    def _text_of_attachment(self, part: Any, name: str) -> str:
        if len(self._reading.names) - 1 > limits.MAX_ATTACHMENT_DEPTH:
            raise DocumentError(
                f"it exceeds the limit of {limits.MAX_ATTACHMENT_DEPTH} levels of attachments"
            )
        kind = part.get_content_type()
        if kind in _FORWARDED_TYPES:
            return self.text(_forwarded(part))
        if kind == "text/html":
            return self._text_of_part(part)
        if not part.is_multipart():
            if (text := self._read_document(_bytes_of(part), name, self._reading)) is not None:
                return text
            if kind.startswith("text/") or name.endswith(_TEXT_SUFFIXES):
                return self._text_of_part(part)
        raise DocumentError(f"structgen can't read its type, {kind}")


def _has_defect(part: Any, kind: type) -> bool:
    return any(isinstance(defect, kind) for defect in part.defects)


def _bytes_of(part: Any) -> bytes:
    data: bytes = part.get_payload(decode=True)
    # With this defect, the library returns the base64 itself.
    if _has_defect(part, email.errors.InvalidBase64LengthDefect):
        raise damaged("e-mail", "its base64 is cut short")
    return data


def _in_declared_charset(data: bytes, charset: str) -> str | None:
    """The text, or None if the charset is unknown. ASCII counts as unknown, since it is only the default."""
    with contextlib.suppress(LookupError, ValueError):
        if codecs.lookup(charset).name != "ascii":
            return data.decode(charset, "replace")
    return None


def _forwarded(part: Any) -> Any:
    message = part.get_payload(0)
    # The standard forbids base64 here, so the library has taken it for the body of a message with no headers.
    if part.get("Content-Transfer-Encoding", "").strip().lower() == "base64" and not message.keys():
        return _parsed(base64.b64decode(message.get_payload()))
    return message


def _children(part: Any) -> list[Any]:
    """The parts of a multipart. A forwarded message has none here, since it counts as one attachment."""
    return list(part.iter_parts()) if part.get_content_maintype() == "multipart" else []


def _leaves(part: Any) -> Iterator[Any]:
    if children := _children(part):
        for child in children:
            yield from _leaves(child)
    else:
        yield part


def _is_body(part: Any) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not part.is_attachment() and not part.get_filename()


def _body_parts(part: Any) -> list[Any]:
    """The parts that make up the body. There are several where attachments stand in the middle of it."""
    if _is_body(part):
        return [part] if _bytes_of(part).strip() else []
    bodies = [body for body in map(_body_parts, _children(part)) if body]
    if part.get_content_subtype() == "alternative":
        return min(bodies, key=lambda body: body[0].get_content_type() != "text/plain", default=[])
    return [piece for body in bodies for piece in body]
