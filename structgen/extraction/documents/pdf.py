"""Reads a PDF's text with pypdf.

Each page's text ends with `PAGE_END`, and there is no other form feed. So the page of a place in the text is
one more than the number of form feeds before it.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import logging
from collections.abc import Iterator
from typing import Any

from structgen.extraction.documents import limits
from structgen.extraction.documents.characters import cleaned
from structgen.extraction.documents.reading import (
    INSTALL_THE_EXTRA,
    DocumentError,
    Reading,
    check_characters,
    damaged,
    library,
    locked,
    too_large,
    too_large_unpacked,
)

PAGE_END = "\n\f"

_IMAGE_OPERATORS = (b"Do", b"INLINE IMAGE")
_USE_OCR = "Add a text layer with an OCR program, such as OCRmyPDF"


def read(data: bytes, reading: Reading) -> str:
    pypdf = library("pypdf")
    try:
        with _captured_log() as log:
            pages = _pages(pypdf.PdfReader(io.BytesIO(data)))
            _unpack(pages, reading, log)
            return _text_of_pages(pages, reading)
    except pypdf.errors.LimitReachedError as error:
        raise DocumentError(f"the PDF exceeds a limit of pypdf ({error}). Print it to a new PDF") from None
    except pypdf.errors.DependencyError as error:
        raise DocumentError(f"the PDF needs another library ({error}). {INSTALL_THE_EXTRA}") from None


class _Log(logging.Handler):
    """Notes whether pypdf has met a corrupt stream. It only logs that, and goes on with what it has."""

    has_corrupt_stream = False

    def emit(self, record: logging.LogRecord) -> None:
        self.has_corrupt_stream |= "while decompressing" in record.getMessage()


@contextlib.contextmanager
def _captured_log() -> Iterator[_Log]:
    """Keeps pypdf's log off standard error. It has a line for each of the small flaws that most PDFs have."""
    logger, log = logging.getLogger("pypdf"), _Log()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(log)
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    try:
        yield log
    finally:
        logger.removeHandler(log)
        logger.setLevel(level)
        logger.propagate = propagate


def _pages(document: Any) -> list[Any]:
    # A PDF that only restricts printing or copying is encrypted with the empty password.
    if document.is_encrypted and not document.decrypt(""):
        raise locked("PDF")
    if len(document.pages) > limits.MAX_PAGES:
        raise too_large(limits.MAX_PAGES, "pages")
    if not document.pages:
        raise damaged("PDF", "it has no pages")
    # pypdf skips a page that it can't find, which would shift the numbers of all later pages.
    stated = document.root_object["/Pages"].get("/Count")
    if isinstance(stated, int) and stated > len(document.pages):
        raise damaged("PDF", f"it should have {stated} pages, but has {len(document.pages)}")
    return list(document.pages)


def _unpack(pages: list[Any], reading: Reading, log: _Log) -> None:
    """Unpacks and counts all that the text comes from, so that a bomb is refused before any slow parsing."""
    pypdf = library("pypdf")
    seen: set[int] = set()
    for number, page in enumerate(pages, 1):
        contents = _entry(page, "/Contents", None)
        items: list[Any] = [contents] if isinstance(contents, dict) else contents or []
        streams = [item.get_object() for item in items]
        is_lost = isinstance(page.get("/Contents"), pypdf.generic.IndirectObject) and contents is None
        if is_lost or not all(isinstance(stream, pypdf.generic.StreamObject) for stream in streams):
            raise damaged("PDF", f"the content of page {number} is missing")
        for stream in itertools.chain(streams, _resource_streams(page, seen)):
            if isinstance(stream, pypdf.generic.StreamObject):
                try:
                    reading.count_unpacked(len(stream.get_data()))
                except pypdf.errors.LimitReachedError:
                    raise too_large_unpacked() from None
        if log.has_corrupt_stream:
            raise damaged("PDF", f"page {number} can't be decompressed")


def _entry(dictionary: Any, key: str, default: Any) -> Any:
    """A PDF dictionary's entry, with a reference resolved. An entry that is null counts as absent."""
    value = dictionary.get(key) if isinstance(dictionary, dict) else None
    value = None if value is None else value.get_object()
    return value if isinstance(value, dict | list | str) else default


def _resource_streams(owner: Any, seen: set[int]) -> Iterator[Any]:
    """Yields each character map and each form (a drawing that may hold text) that is not yet in `seen`."""
    resources = _entry(owner, "/Resources", {})
    fonts, drawings = _entry(resources, "/Font", {}), _entry(resources, "/XObject", {})
    character_maps = [_entry(_entry(fonts, name, {}), "/ToUnicode", None) for name in fonts]
    for stream in (*character_maps, *(_entry(drawings, name, None) for name in drawings)):
        if id(stream) not in seen and _entry(stream, "/Subtype", "") != "/Image":
            seen.add(id(stream))
            yield stream
            yield from _resource_streams(stream, seen)


class _Watcher:
    """Follows pypdf through the pages. A page can repeat a form often, so text is counted as it comes."""

    characters = 0
    page_has_image = False

    def on_operator(self, operator: bytes, *_: object) -> None:
        self.page_has_image |= operator in _IMAGE_OPERATORS

    def on_text(self, text: str, *_: object) -> None:
        self.characters += len(text)
        check_characters(self.characters)


def _text_of_pages(pages: list[Any], reading: Reading) -> str:
    texts, scanned, watcher = [], [], _Watcher()
    for number, page in enumerate(pages, 1):
        watcher.page_has_image = False
        lines = [page.extract_text(visitor_operand_before=watcher.on_operator, visitor_text=watcher.on_text)]
        if watcher.page_has_image and not cleaned(lines[0]).strip():
            scanned.append(number)
        for line in _filled_fields(page):
            watcher.on_text(line)
            lines.append(line)
        texts.append(cleaned("\n".join(map(str.strip, lines))).strip())
    if not any(texts):
        raise DocumentError(f"the PDF has no text, so it is probably scanned. {_USE_OCR}")
    if scanned:
        noun = "page" if len(scanned) == 1 else "pages"
        reading.warn(f"there is an image but no text on {noun} {_as_ranges(scanned)}. {_USE_OCR}.")
    return "".join(text + PAGE_END for text in texts)


def _filled_fields(page: Any) -> Iterator[str]:
    """Yields "name: value" for each field that someone filled in. A page's own text lacks these values."""
    seen = set()
    for reference in _entry(page, "/Annots", []):
        widget = reference.get_object()
        if _entry(widget, "/Subtype", "") != "/Widget":
            continue
        # The buttons of a radio group are widgets without a name, whose parent is the field.
        field = widget if "/T" in widget else _entry(widget, "/Parent", {})
        value = _entry(field, "/V", "")
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        if isinstance(value, str) and value not in ("", "/Off") and id(field) not in seen:
            seen.add(id(field))
            is_button_state = isinstance(value, library("pypdf").generic.NameObject)
            name = _entry(field, "/TU", "") or _entry(field, "/T", "")
            yield f"{name}: {value.removeprefix('/') if is_button_state else value}"


def _as_ranges(numbers: list[int]) -> str:
    """Writes rising numbers in the form "2, 5-9"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
