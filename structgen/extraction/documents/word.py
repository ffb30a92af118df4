"""Reads the text of a Word document, which is a ZIP archive of XML parts.

python-docx parses the parts and resolves the links between them. Its `Document` is not used, because that
unpacks every image with no limit, and its text lacks tracked insertions, content controls and text boxes.
"""

from __future__ import annotations

import io
import zipfile
from typing import Any

from structgen.extraction.documents.characters import cleaned
from structgen.extraction.documents.reading import Reading, damaged, library

# Elements are known by their names without a namespace, since Word's "Strict" format has other namespaces.
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# These hold deleted text, the old place of moved text, a reading aid, and formatting such as tab stops.
_LEFT_OUT = {"del", "moveFrom", "rt", "pPr", "rPr", "sdtPr"}
# An element is left out too if it has the mark here: a hidden run, a deleted row, or an unfilled control.
_LEFT_OUT_WITH = {"r": "{*}rPr/{*}vanish", "tr": "{*}trPr/{*}del", "sdt": "{*}sdtPr/{*}showingPlcHdr"}
_PIECE_BYTES = 1 << 20


def read(data: bytes, reading: Reading) -> str:
    package = _Package(data, reading)
    main_parts = package.linked(library("docx.opc.packuri").PACKAGE_URI, "officeDocument")
    if not main_parts:
        raise damaged("Word document", "it has no main part")
    main, renderer = main_parts[0], _Renderer()

    def distinct_texts(kind: str) -> list[str]:
        texts = (renderer.text(package.xml(uri)).strip() for uri in package.linked(main, kind))
        return list(dict.fromkeys(texts))

    body = package.xml(main)
    if body.find(".//{*}altChunk") is not None:
        reading.warn("a file that is embedded in its text was not read. Open it in Word, and save it again.")
    blocks = [*distinct_texts("header"), renderer.text(body).strip("\n")]
    note_parts = [*package.linked(main, "footnotes"), *package.linked(main, "endnotes")]
    blocks.append(renderer.notes([note for uri in note_parts for note in package.xml(uri)]))
    blocks += distinct_texts("footer")
    return cleaned("\n\n".join(filter(None, blocks)))


class _Package:
    """The parts of the archive. Only those that are asked for are unpacked."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._members = {
            member.filename.replace("\\", "/").lower(): member for member in self._archive.filelist
        }
        self._reading = reading

    def linked(self, source: Any, kind: str) -> list[Any]:
        """The addresses of the parts of one kind that a part links to."""
        if source.rels_uri.membername.lower() not in self._members:
            return []
        resolve = library("docx.opc.packuri").PackURI.from_rel_ref
        links = [link for link in self.xml(source.rels_uri) if link.get("Type", "").endswith(f"/{kind}")]
        return [resolve(source.baseURI, link.get("Target")) for link in links]

    def xml(self, uri: Any) -> Any:
        member = self._members.get(uri.membername.lower())
        if member is None:
            raise damaged("Word document", f"its part {uri} is missing")
        # DOCX allows only these two methods, and `zipfile` can't unpack the others piece by piece.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged("Word document", "it is compressed in a way that Word does not use")
        self._reading.count_unpacked(member.file_size)
        with self._archive.open(member) as file:
            # Reading in pieces stops at the size that was counted, even if the archive has understated it.
            data = b"".join(iter(lambda: file.read(_PIECE_BYTES), b""))
        return library("docx.oxml").parse_xml(data)


def _name(element: Any) -> str:
    """An element's name without its namespace. A comment or an entity has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _attribute(element: Any, name: str) -> str:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _has_mark(element: Any, path: str) -> bool:
    mark = element.find(path)
    return mark is not None and _attribute(mark, "val") not in ("0", "false", "off")


class _Renderer:
    """Turns XML into text, and numbers the footnotes and endnotes in the order in which they are cited."""

    def __init__(self) -> None:
        self._note_numbers: dict[tuple[str, str], int] = {}

    def text(self, element: Any) -> str:
        name = _name(element)
        if name in _LEFT_OUT or (name in _LEFT_OUT_WITH and _has_mark(element, _LEFT_OUT_WITH[name])):
            return ""
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name == "t":
            return element.text or ""
        if name in ("footnoteReference", "endnoteReference"):
            note = name.removesuffix("Reference"), _attribute(element, "id")
            return f"[{self._note_numbers.setdefault(note, len(self._note_numbers) + 1)}]"
        if name == "AlternateContent":
            # Word stores a text box twice, for newer and for older programs.
            return next(filter(None, map(self.text, element)), "")
        inner = "".join(map(self.text, element))
        match name:
            case "p" if not _has_mark(element, "{*}pPr/{*}rPr/{*}del"):
                return inner + "\n"
            case "tc":
                return " ".join(inner.split()) + "\t"
            case "tr":
                return inner.removesuffix("\t") + "\n"
            case "txbxContent":
                return "\n" + inner
        return inner

    def notes(self, elements: list[Any]) -> str:
        """A line for each note that the text so far has cited."""
        by_key = {(_name(element), _attribute(element, "id")): element for element in elements}
        cited = [(number, by_key[key]) for key, number in self._note_numbers.items() if key in by_key]
        return "\n".join(f"[{number}] {self.text(element).strip()}" for number, element in cited)
