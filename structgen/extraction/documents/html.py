"""Reads the visible text of HTML with inscriptis. No script is run, and nothing is fetched."""

from __future__ import annotations

import re
from typing import Any

from structgen.extraction.documents.characters import cleaned
from structgen.extraction.documents.reading import (
    INSTALL_THE_EXTRA,
    DocumentError,
    MissingExtraError,
    Reading,
    library,
)

_RAW_MARKUP_WARNING = f"HTML is given to the model as raw markup. {INSTALL_THE_EXTRA} to get only its text."

# inscriptis would run the text of these elements together or, in a table, pad it into columns.
_BLOCKS = (
    *("caption", "center", "dd", "details", "dl", "dt", "fieldset", "form", "hr", "legend", "option"),
    *("section", "summary", "table", "td", "th", "tr"),
)
_HIDING_STYLE = re.compile(r"(?:^|;)\s*display\s*:\s*none", re.IGNORECASE)
# Other styles are dropped, since inscriptis would turn margins and paddings into any number of blanks.
_KEPT_STYLE = re.compile(r"display\s*:\s*block|white-space\s*:\s*pre[\w-]*", re.IGNORECASE)
# A browser shows what follows these tags, such as a mail server's footer, but lxml may drop it.
_CLOSING_TAG = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)


def read(data: bytes, reading: Reading) -> str:
    return text_of_markup(_decoded(data, reading), reading)


def _decoded(data: bytes, reading: Reading) -> str:
    try:
        dammit = library("bs4.dammit")
    except MissingExtraError:
        return reading.plain_text(data)
    # If no charset is declared, the library guesses one, and its guess often turns "£40" into "Ł40".
    if not dammit.EncodingDetector.find_declared_encoding(data, is_html=True):
        return reading.plain_text(data)
    return dammit.UnicodeDammit(data, is_html=True, user_encodings=["utf-8"]).unicode_markup or ""


def text_of_markup(markup: str, reading: Reading) -> str:
    markup = cleaned(markup)
    try:
        library("inscriptis")
    except MissingExtraError:
        reading.warnings.append(_RAW_MARKUP_WARNING)
        return markup
    data = _CLOSING_TAG.sub("", markup).encode()
    reading.count_unpacked(len(data))
    parser = library("lxml.html").HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = library("lxml.etree").fromstring(data, parser) if data.strip() else None
    if fatal := parser.error_log.filter_from_fatals():
        raise DocumentError(f"the HTML can't be parsed ({fatal[0].message.strip()}). Save it as text")
    if root is None:
        return ""
    _drop_what_is_hidden(root)
    render = _Renderer()
    _join_cells(root, render)
    lines = "\n".join(line.rstrip(" \xa0") for line in cleaned(render(root)).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")


class _Renderer:
    """Turns an element into text with no indentation."""

    def __init__(self) -> None:
        profile = library("inscriptis.css_profiles").CSS_PROFILES["strict"]
        css = profile | dict.fromkeys((*_BLOCKS, "ol", "ul"), profile["div"])
        no_handlers = dict.fromkeys(("table", "td", "th", "tr"))
        handlers = library("inscriptis.model.tag").CustomHtmlTagHandlerMapping(no_handlers, no_handlers)
        parser_config = library("inscriptis.model.config").ParserConfig
        self._config = parser_config(css=css, custom_html_tag_handler_mapping=handlers)
        self._engine = library("inscriptis").Inscriptis

    def __call__(self, element: Any) -> str:
        return str(self._engine(element, self._config).get_text())


def _drop_what_is_hidden(root: Any) -> None:
    for element in root.xpath("//*[@style or @hidden or self::template]"):
        style = element.get("style", "")
        is_hidden = element.tag == "template" or "hidden" in element.attrib or _HIDING_STYLE.search(style)
        # A page that hides itself whole does so only until its script has run.
        if is_hidden and element.tag not in ("html", "body"):
            element.drop_tree()
        else:
            element.set("style", ";".join(" ".join(kept.split()) for kept in _KEPT_STYLE.findall(style)))


def _join_cells(root: Any, render: _Renderer) -> None:
    """Puts each table row on one line, with tabs between its cells.

    A row that has one cell, or holds another table, only lays out the page. Its cells keep their lines.
    """
    for row in root.xpath("//tr[count(td | th) > 1 and not(.//tr)]"):
        line = "\t".join(" ".join(render(cell).split()) for cell in row.iterchildren("td", "th"))
        row.clear(keep_tail=True)
        # lxml refuses the control characters that XML forbids, although HTML may hold them.
        row.tag, row.text = "pre", re.sub("[\0-\x08\x0a-\x1f\ufffe\uffff]", "", line)
