"""A PDF, a Word document, a web page or an e-mail becomes a row with its text, or with the reason why not."""

import base64
import struct
import subprocess
import sys
import tracemalloc
import zlib

import docx
import pytest
from pages import ROOT
from sample_documents import (
    NAMESPACES,
    OLE,
    SCAN,
    docx_of,
    encrypted,
    in_a_form,
    mail_of,
    members_of,
    paragraph,
    pdf_of,
    pdf_with_stream,
    rows_of,
    run_of,
    saved,
    zip_of,
)

import structgen
from structgen.extraction.documents import limits
from structgen.extraction.documents.characters import cleaned
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import BadRow

# A warning that a test does not expect makes it fail.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def row_of(tmp_path):
    """Gives the row of a file, which must be the same in a folder as on its own."""

    def row_of(name, data):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else bytes(data))
        (row,) = rows_of(tmp_path)
        assert rows_of(path) == [row]
        path.unlink()
        assert (row.id if isinstance(row, BadRow) else row["id"]) == name
        return row

    return row_of


@pytest.fixture
def text_of(row_of):
    return lambda name, data: row_of(name, data)["text"]


@pytest.mark.parametrize("name", ["a.pdf", "A.PDF", "a.csv", "a.docx", "no suffix"])
def test_each_page_of_a_pdf_ends_with_a_form_feed(text_of, name):
    data = pdf_of("Café Zoë\n€5", "", in_a_form)
    assert text_of(name, data) == "Café Zoë\n€5\n\f\n\fIn a form\n\f"


def test_a_form_feed_or_a_nul_within_a_page_is_not_kept(text_of):
    data = pdf_with_stream(zlib.compress(rb"BT /F1 12 Tf (a\fb\000c) Tj ET"))
    assert text_of("a.pdf", data) == "First\n\fa\nbc\n\f"


def test_ligatures_become_letters_and_surrogates_are_mended():
    assert cleaned("o\ufb03ce \ufb01ve ½ \ud83d\ude00 \udc80\0") == "office five ½ 😀 \ufffd"


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_a_pdf_is_locked_only_if_opening_it_needs_a_password(row_of, algorithm):
    assert row_of("a.pdf", encrypted(pdf_of("Open"), "", algorithm))["text"] == "Open\n\f"
    assert "locked with a password" in row_of("a.pdf", encrypted(pdf_of("Shut"), "secret", algorithm)).error


def test_the_filled_fields_of_a_form_follow_their_page(text_of):
    def form(canvas):
        canvas.drawString(50, 700, "Application")
        canvas.acroForm.textfield(name="f1", tooltip="Surname", value="Meyer")
        canvas.acroForm.textfield(name="unfilled")
        canvas.acroForm.checkbox(name="married", checked=True)
        canvas.acroForm.checkbox(name="retired", checked=False)
        canvas.acroForm.radio(name="plan", value="basic", selected=False)
        canvas.acroForm.radio(name="plan", value="full", selected=True)

    expected = "Application\nSurname: Meyer\nmarried: Yes\nplan: full\n\fEnd\n\f"
    assert text_of("a.pdf", pdf_of(form, "End")) == expected


def test_scanned_pages_among_others_are_named_once(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf_of(SCAN, "Two", "", SCAN, SCAN, SCAN))
    with pytest.warns(UserWarning, match=r"a\.pdf: there is an image but no text on pages 1, 4-6\.") as given:
        assert rows_of(tmp_path) == [{"id": "a.pdf", "text": "\n\fTwo" + "\n\f" * 5}]
    assert len(given) == 1


def test_a_flawed_pdf_from_a_pipe_is_read_with_nothing_on_standard_error():
    data = pdf_of("Hello").replace(b"startxref\n", b"startxref\n1")
    code = (
        "import logging; logging.basicConfig()\nfrom structgen.extraction.readers import open_rows\n"
        "with open_rows('-', ['text']) as read: print([*read()])"
    )
    result = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True, check=True)
    assert (result.stdout.strip(), result.stderr) == (rb"[{'id': None, 'text': 'Hello\n\x0c'}]", b"")


@pytest.mark.parametrize("name", ["a.docx", "a.doc", "a.zip", "no suffix"])
def test_a_word_document_keeps_its_order(text_of, name):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    document.add_heading("Invoice")
    cells = [cell for row in document.add_table(2, 3).rows for cell in row.cells]
    for cell, text in zip(cells, ["Item", "Note", "Price", "Desk\nlamp", "", "€5"], strict=True):
        cell.text = text
    document.add_page_break()
    document.add_paragraph("Total:\t€5").paragraph_format.tab_stops.add_tab_stop(1000)
    expected = "Acme Ltd\n\nInvoice\nItem\tNote\tPrice\nDesk lamp\t\t€5\n\n\nTotal:\t€5\n\nConfidential"
    assert text_of(name, saved(document.save)) == expected


BOX = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
WORD_BODIES = {
    "tracked changes": (
        f"<w:p>{run_of('Pay ')}<w:del><w:r><w:delText>5</w:delText><w:tab/></w:r></w:del>"
        f"<w:ins>{run_of('7')}</w:ins><w:moveFrom>{run_of(' now')}</w:moveFrom>"
        f"<w:moveTo>{run_of(' now')}</w:moveTo></w:p>",
        "Pay 7 now",
    ),
    "a deleted paragraph mark": (
        f"<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{run_of('One ')}</w:p>{paragraph('line')}",
        "One line",
    ),
    "a deleted row": (
        f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc>{paragraph('Old')}</w:tc></w:tr>"
        f"<w:tr><w:tc>{paragraph('New')}</w:tc></w:tr></w:tbl>",
        "New",
    ),
    "content controls": (
        f"<w:sdt><w:sdtContent>{paragraph('Meyer')}</w:sdtContent></w:sdt>"
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{paragraph('Click')}</w:sdtContent></w:sdt>",
        "Meyer",
    ),
    "a text box": (
        f"<w:p>{run_of('Beside')}<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice>"
        f"<mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent></w:r></w:p>",
        "Beside\nBoxed",
    ),
    "a field and hidden text": (
        f"<w:p><w:r><w:instrText>DATE</w:instrText></w:r><w:hyperlink>{run_of('1 May')}</w:hyperlink>"
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>"
        '<w:r><w:rPr><w:vanish w:val="0"/></w:rPr><w:t>!</w:t></w:r></w:p>',
        "1 May!",
    ),
}


@pytest.mark.parametrize("case", WORD_BODIES)
def test_a_word_document_reads_as_with_all_changes_accepted(text_of, case):
    body, expected = WORD_BODIES[case]
    assert text_of("a.docx", docx_of(body)) == expected


def test_footnotes_are_numbered_as_they_are_cited(text_of):
    marks = "".join(f'<w:r><w:footnoteReference w:id="{note}"/></w:r>' for note in (7, 2))
    members = members_of(docx_of(f"<w:p>{run_of('Fee')}{marks}</w:p>"))
    notes = {0: "Not cited", 2: "Yearly", 7: "Net"}
    elements = "".join(f'<w:footnote w:id="{key}">{paragraph(notes[key])}</w:footnote>' for key in notes)
    members["word/notes.xml"] = f"<w:footnotes {NAMESPACES}>{elements}</w:footnotes>"
    link = (
        f'<Relationship Id="n" Type="{docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES}" Target="notes.xml"/>'
    )
    links = "word/_rels/document.xml.rels"
    members[links] = members[links].decode().replace("</Relationships>", f"{link}</Relationships>")
    assert text_of("a.docx", zip_of(members)) == "Fee[1][2]\n\n[1] Net\n[2] Yearly"


def test_a_file_embedded_in_a_word_document_is_not_lost_in_silence(text_of):
    with pytest.warns(UserWarning, match="a.docx: a file that is embedded in its text was not read"):
        assert text_of("a.docx", docx_of(paragraph("Terms") + "<w:altChunk/>")) == "Terms"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<title>t</title><style>p{}</style><p>A &amp; B&#233;<script>x</script><!-- c --></p>", "A & Bé"),
        ("<span>12</span><b>3</b><br>x<section>y</section><dl><dt>k<dd>v</dl>", "123\nx\ny\nk\nv"),
        ('a<p hidden>x</p><p style="DISPLAY: none !important">x</p><template>x</template>b', "ab"),
        ('<div style="display:flex">a</div><div style="display:flex;margin-top:900em">b</div>', "a\nb"),
        ("<ol><li>a<li>b</ol><ul><li>c</ul>", "1. a\n2. b\n* c"),
        ("<table><tr><th>A<th>B<th>C<tr><td><p>x</p><p>y\x01</p><td><td>z</table>", "A\tB\tC\nx y\t\tz"),
        ("<table><tr><td>a<br>b<td><table><tr><td>1<td>2</table></table>", "a\nb\n1\t2"),
        ('<pre>a\f  b</pre><div style="white-space: pre-wrap">c\nd</div>', "a\n  b\nc\nd"),
        ('<?xml version="1.0" encoding="utf-8"?><html><body>a\0</body></html><p>footer', "a\n\nfooter"),
        ("<font>" * 400 + "deep", "deep"),
    ],
    ids=lambda value: value[:20],
)
def test_html_gives_its_visible_text(text_of, markup, expected):
    assert text_of("a.htm", markup) == expected


@pytest.mark.parametrize(
    ("text", "encoding", "declared"),
    [
        ("“Café” €5", "utf-8", None),
        ("“Café” €5", "utf-16", None),
        ("“Café” €5", "utf-16", "utf-8"),
        ("Señor Muñoz pagó £40", "cp1252", None),
        ("“Café” €5", "utf-8", "iso-8859-1"),
        ("“Café” €5", "cp1252", "iso-8859-1"),
        ("Привет", "cp1251", "windows-1251"),
        ("請求書", "shift_jis", "Shift_JIS"),
    ],
)
def test_html_is_decoded(text_of, text, encoding, declared):
    head = f'<meta charset="{declared}">' if declared else ""
    assert text_of("a.html", f"{head}<p>{text}</p>".encode(encoding)) == text


def test_an_e_mail_s_headers_are_decoded(text_of):
    data = (
        "Received: by relay\r\nSubject: =?utf-8?B?R3LDvMOfZQ==?=\r\n aus Köln\r\n"
        "From: =?iso-8859-1?Q?Zo=EB?= <zoe@example.org>\r\nTo: a@example.org, <broken@\r\n"
        "Cc: c@example.org\r\nDate: yesterday\r\n\r\nCafé\r\n"
    )
    expected = (
        "From: Zoë <zoe@example.org>\nTo: a@example.org, <broken@\nCc: c@example.org\nDate: yesterday\n"
        "Subject: Grüße aus Köln\n\nCafé"
    )
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert text_of("a.eml", data.encode(encoding)) == expected


@pytest.mark.parametrize("transfer", ["quoted-printable", "base64", "8bit"])
@pytest.mark.parametrize(("text", "charset"), [("é€ " * 40 + "x", "utf-8"), ("Привет", "koi8-r")])
@pytest.mark.parametrize("subtype", ["plain", "html"])
def test_an_e_mail_s_body_is_decoded(text_of, transfer, text, charset, subtype):
    body = f"<p>{text}</p>" if subtype == "html" else text
    message = mail_of(body, subtype=subtype, charset=charset, cte=transfer)
    assert text_of("a.eml", message) == f"Subject: Order\n\n{text}"


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "  \n"])
def test_quoted_printable_survives_other_line_ends(text_of, line_end):
    blank_line = line_end.lstrip(" ")
    data = f"Content-Transfer-Encoding: quoted-printable{line_end}{blank_line}Caf=C3=A9 o={line_end}pen"
    assert text_of("a.eml", data) == "Café open"


@pytest.mark.parametrize("charset", ["x-unknown", "us-ascii", "iso-8859-1"])
def test_a_body_with_the_wrong_label_is_read_as_windows_1252(text_of, charset):
    assert text_of("a.eml", f"Content-Type: text/plain; charset={charset}\n\né €5".encode("cp1252")) == "é €5"


@pytest.mark.parametrize(("plain", "expected"), [("Plain", "Plain"), (" ", "Rich")])
def test_the_plain_body_is_preferred_unless_it_is_blank(text_of, plain, expected):
    message = mail_of(plain)
    message.add_alternative("<p>Rich</p>", subtype="html")
    assert text_of("a.eml", message) == f"Subject: Order\n\n{expected}"


def test_a_body_goes_on_after_an_attachment_in_its_middle(text_of):
    message = mail_of("Before", {"a.txt": b"File"})
    message.add_attachment("After", disposition="inline")
    assert text_of("a.eml", message) == "Subject: Order\n\nBefore\n\nAfter\n\nAttachment a.txt:\nFile"


def test_each_attachment_is_read_or_named_with_the_reason(text_of):
    attachments = {
        "März.pdf": pdf_of("One", "Two"),
        "terms": docx_of(paragraph("Net 30")),
        "list.csv": "Crème brûlée,1".encode("cp1252"),
        "old.eml": mail_of("Earlier", {"page.html": b"<p>Web</p>"}),
        "shut.pdf": encrypted(pdf_of("Shut"), "secret"),
        "logo.png": b"\x89PNG\0",
    }
    assert text_of("a.eml", mail_of(attachments=attachments)) == (
        "Subject: Order\n\nSee below.\n\nAttachment März.pdf:\nOne\n\nTwo\n\nAttachment terms:\nNet 30\n\n"
        "Attachment list.csv:\nCrème brûlée,1\n\n"
        "Attachment old.eml:\nSubject: Order\n\nEarlier\n\nAttachment page.html:\nWeb\n\n"
        "Attachment shut.pdf was not read: the PDF is locked with a password. Save a copy without the "
        "password.\n\n"
        "Attachment logo.png was not read: structgen can't read its type, application/octet-stream."
    )


def test_a_forwarded_e_mail_in_base64_is_decoded(text_of):
    data = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    text = text_of("a.eml", data + base64.encodebytes(bytes(mail_of("Inner"))))
    assert text == "Attachment unnamed message/rfc822:\nSubject: Order\n\nInner"


@pytest.mark.parametrize("form", [bytes, lambda message: message], ids=["as a file", "as a message"])
def test_forwarded_e_mails_are_read_to_a_bounded_depth(text_of, form):
    message = mail_of("Level 7")
    for level in reversed(range(7)):
        message = mail_of(f"Level {level}", {"inner.eml": form(message)})
    assert text_of("a.eml", message).endswith(
        "Level 5\n\nAttachment inner.eml was not read: it exceeds the limit of 5 levels of attachments."
    )


def test_an_e_mail_warns_of_what_it_lacks(text_of):
    data = bytes(mail_of(attachments={"b.pdf": pdf_of("One", SCAN)}))
    with pytest.warns(
        UserWarning, match=r"a\.eml, attachment b\.pdf: there is an image but no text on page 2"
    ):
        text_of("a.eml", data)
    with pytest.warns(UserWarning, match="seems to be cut short"):
        assert text_of("a.eml", data[: data.index(b" below")]) == "Subject: Order\n\nSee"


UNREADABLE = {
    "scan.pdf": (lambda: pdf_of(SCAN, SCAN), "probably scanned. Add a text layer with an OCR"),
    "cut.pdf": (lambda: pdf_of("Text")[:600], "the PDF is damaged"),
    "error page.pdf": (lambda: b"<html>Not found</html>", "the PDF is damaged"),
    "corrupt.pdf": (lambda: pdf_with_stream(b"x\x9c" + b"\xff" * 40), "damaged (page 2 can't be decomp"),
    "lost page.pdf": (lambda: pdf_of("A", "B").replace(b"/Count 2", b"/Count 3"), "should have 3 pages"),
    "lost content.pdf": (lambda: pdf_of("A").replace(b"/Contents ", b"/Contents 9"), "page 1 is missing"),
    "empty.pdf": (lambda: b"", "the file is empty"),
    "cut.docx": (lambda: docx_of(paragraph("Text"))[:5000], "the Word document is damaged"),
    "bad xml.docx": (lambda: zip_of(members_of(docx_of("")) | {"word/document.xml": "<a"}), "is damaged"),
    "blank.docx": (lambda: docx_of("<w:p/>"), "the Word document has no text"),
    "locked.docx": (lambda: OLE + "EncryptedPackage".encode("utf-16-le"), "locked with a password"),
    "old.doc": (lambda: OLE, "Save it as .docx"),
    "rich.doc": (lambda: rb"{\rtf1 Text}", "Save it as .docx"),
    "outlook.msg": (lambda: OLE, "Save it as .eml"),
    "app.html": (lambda: b"<script>start()</script>", "the HTML file has no text"),
    "comment.html": (lambda: b"<!-- nothing -->", "the HTML file has no text"),
    "no charset.html": (lambda: "<p>Привет</p>".encode("cp1251"), "is not text in UTF-8"),
    "deep.html": (lambda: b"a" + b"<div>" * 1500 + b"b", "nested too deeply"),
    "deeper.html": (lambda: b"a" + b"<div>" * 5000 + b"b", "can't be parsed"),
    "locked.eml": (lambda: b"Content-Type: application/pkcs7-mime\n\nMIAG", "Save a decrypted copy"),
    "no parts.eml": (lambda: b"Content-Type: multipart/mixed; boundary=b\n\nx", "the e-mail is damaged"),
    "cut.eml": (lambda: b"Content-Transfer-Encoding: base64\n\nQUJDR", "base64 is cut short"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_document_that_can_t_be_read_is_a_row_error_that_says_why(row_of, name):
    make, message = UNREADABLE[name]
    assert message in row_of(name, make()).error


def test_other_files_are_treated_as_before_and_lock_files_are_left_out(tmp_path):
    (tmp_path / "book.docx").write_bytes(zip_of({"xl/workbook.xml": "<a/>"}))
    (tmp_path / "commit.msg").write_text("<b>Plain</b>")
    (tmp_path / "~$letter.docx").write_bytes(b"\x05Meyer\0\0")
    book, plain = rows_of(tmp_path)
    assert "is not text" in book.error and plain == {"id": "commit.msg", "text": "<b>Plain</b>"}
    with pytest.raises(structgen.UsageError, match="Excel workbook"):
        rows_of(tmp_path / "book.docx")


@pytest.mark.parametrize(
    ("limit", "name", "make", "unit"),
    [
        ("MAX_FILE_BYTES", "a.eml", lambda size: "x" * size, "bytes"),
        ("MAX_PAGES", "a.pdf", lambda size: pdf_of(*["x"] * size), "pages"),
        ("MAX_CHARACTERS", "a.docx", lambda size: docx_of(paragraph("x" * size)), "characters of text"),
        ("MAX_UNPACKED_BYTES", "a.html", lambda size: "x" * size, "bytes after decompression"),
    ],
)
def test_a_limit_holds_exactly(row_of, monkeypatch, limit, name, make, unit):
    monkeypatch.setattr(limits, limit, 20)
    assert row_of(name, make(20))["text"].count("x") == 20
    assert f"exceeds the limit of 20 {unit}. Split it" in row_of(name, make(21)).error


def test_a_repeated_form_counts_against_the_limit_on_characters(row_of, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 100)
    assert "100 characters" in row_of("a.pdf", pdf_of(lambda canvas: in_a_form(canvas, 50))).error


def test_attachments_share_the_limits_of_their_e_mail(text_of, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 15)
    text = text_of("a.eml", mail_of(attachments={"a.html": b"<p>First</p>", "b.html": b"<p>Second</p>"}))
    assert "a.html:\nFirst\n\nAttachment b.html was not read: the file exceeds the limit of 15 bytes" in text


def deflated_blanks(megabytes):
    packer = zlib.compressobj(1)
    return b"".join(packer.compress(b" " * 1_000_000) for _ in range(megabytes)) + packer.flush()


def word_bomb(stated_size=None):
    members = members_of(docx_of(""))
    del members["word/document.xml"]
    data = bytearray(zip_of(members | {"word/document.xml": b" " * 60_000_000}))
    if stated_size:
        struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, stated_size)
    return data


@pytest.mark.parametrize(
    ("make", "message", "most_megabytes"),
    [
        (word_bomb, "50,000,000 bytes after decompression", 10),
        (lambda: word_bomb(stated_size=1000), "is damaged", 10),
        (lambda: pdf_with_stream(deflated_blanks(400)), "50,000,000 bytes after decompression", 200),
        (lambda: pdf_with_stream(deflated_blanks(60), in_form=True), "bytes after decompression", 200),
    ],
    ids=["docx", "docx that understates its size", "pdf", "pdf form"],
)
def test_a_bomb_is_refused_without_being_held_in_memory(tmp_path, make, message, most_megabytes):
    (tmp_path / "bomb").write_bytes(make())
    tracemalloc.start()
    with open_rows(tmp_path, ["text"]) as read:
        (row,) = read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert message in row.error and peak < most_megabytes * 1_000_000


def test_the_manual_states_every_limit():
    page = (ROOT / "docs" / "documents.md").read_text()
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"| {value // 1_000_000} MB |" if name.endswith("BYTES") else f"| {value:,} |") in page
