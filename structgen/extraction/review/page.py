"""Builds the review page from an output and its input, and saves it.

The records reach the browser as JSON in a script element that is never run, and the page's own script puts
them in the DOM only as text. As a second guard, a Content-Security-Policy allows no request, and no script or
style but ours.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import string
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from structgen.errors import UsageError, warn
from structgen.extraction import stored_run
from structgen.extraction.input_options import InputOptions
from structgen.extraction.readers import open_rows
from structgen.extraction.review.documents import documents_of
from structgen.extraction.review.fields import entry_for
from structgen.extraction.review.records import read_records
from structgen.extraction.rows import Template
from structgen.extraction.run_files import RunFiles

# Every page starts with these bytes, which tell it from a file that must not be overwritten.
_PAGE_START = b"<!doctype html>\n<!-- structgen review -->\n"


def write_page(
    out: Path, source: str, template: Template, reading: InputOptions, page: Path | None, unsure_below: float
) -> tuple[Path, list[dict[str, Any]]]:
    """Writes the page for the output `out`, whose input was `source`. Returns its path and its entries."""
    files = RunFiles(out)
    page = page or out.with_suffix(".html")
    _check_destination(page, source, files.paths)
    records = read_records(out)
    skipped = {*files.paths, page.resolve()}
    # An older run read HTML and e-mail as plain text, and the page must show what its model saw.
    with open_rows(
        source, template.wanted, skipped, replace(reading, log_version=stored_run.reading_version(files))
    ) as read:
        input_name = "standard input" if source == "-" else source
        documents = documents_of(records, template.tasks(read()), input_name, str(out))
    pairs = zip(records, documents.texts, strict=True)
    entries = [entry_for(record, text, unsure_below) for record, text in pairs]
    data = {
        "name": out.name,
        "unsureBelow": unsure_below if any(record["confidence"] for record in records) else None,
        "hasOtherRows": documents.has_other_rows,
        "records": entries,
    }
    _save(page, _html(data))
    if source != "-" and page.resolve().is_relative_to(Path(source).resolve()):
        problem = f"{page} is in the input folder, where `structgen extract` would take it for a document"
        warn(UserWarning(f"{problem}. Move it before you resume the run."))
    return page, entries


def _check_destination(page: Path, source: str, files_of_run: set[Path]) -> None:
    if page.resolve() in {*files_of_run, Path(source).resolve()}:
        raise UsageError(f"{page} is a file of the run. Choose another name for the page with --out.")
    try:
        if os.path.lexists(page) and not _is_review_page(page):
            raise UsageError(
                f"{page} exists, and is not a review page. Move it, or choose another name with --out."
            )
    except OSError as error:
        raise _unwritable(page, error) from None


def _is_review_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_PAGE_START)) == _PAGE_START


def _unwritable(page: Path, error: OSError) -> UsageError:
    return UsageError(f"can't write {page}: {error.strerror}. Choose another place with --out.")


def _html(data: dict[str, Any]) -> bytes:
    style, script = _asset("page.css"), _asset("page.js")
    # Without any "<", no text can end the script element or open a comment in it.
    inert = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    html = string.Template(_asset("page.html")).substitute(
        style=style, style_hash=_hash(style), script=script, script_hash=_hash(script), data=inert
    )
    # A lone surrogate can only be in a JSON string, and this writes it as JSON's own escape.
    return html.encode(errors="backslashreplace")


def _asset(name: str) -> str:
    return resources.files("structgen.extraction.review").joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _save(page: Path, html: bytes) -> None:
    """The page is moved into place when it is whole, so that a full disk leaves the earlier one as it was."""
    scratch = page.with_name(f".{page.name}.{os.getpid()}.tmp")
    try:
        file = scratch.open("xb")
        try:
            with file:
                file.write(html)
            scratch.replace(page)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(page, error) from None
