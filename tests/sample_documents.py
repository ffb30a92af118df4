"""Makes PDFs, Word documents and e-mails for tests, and reads them as rows."""

import io
import zipfile
from email.message import EmailMessage

import docx
import pypdf
from docx.oxml import parse_xml
from PIL import Image
from pypdf.generic import NameObject, StreamObject
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from structgen.extraction.readers import open_rows

SCAN = object()
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500)
NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def pdf_of(*pages):
    """Each page is a text, `SCAN`, or a function that draws it."""
    canvas = Canvas(None)
    for page in pages:
        if page is SCAN:
            canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0)
        elif callable(page):
            page(canvas)
        else:
            for number, line in enumerate(page.splitlines()):
                canvas.drawString(50, 700 - 20 * number, line)
        canvas.showPage()
    return canvas.getpdfdata()


def encrypted(data, password, algorithm="AES-256"):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(data))
    writer.encrypt(password, "the owner", algorithm=algorithm)
    return saved(writer.write)


def in_a_form(canvas, repeats=1):
    canvas.beginForm("form")
    canvas.drawString(50, 700, "In a form")
    canvas.endForm()
    for _ in range(repeats):
        canvas.doForm("form")


def pdf_with_stream(deflated, in_form=False):
    """A PDF whose second page, or the form on that page, has this compressed content."""
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf_of("First", in_a_form)))
    page = writer.pages[1]
    stream = next(iter(page["/Resources"]["/XObject"].values())) if in_form else page["/Contents"]
    StreamObject.set_data(stream.get_object(), deflated)
    stream.get_object()[NameObject("/Filter")] = NameObject("/FlateDecode")
    return saved(writer.write)


def run_of(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(text):
    return f"<w:p>{run_of(text)}</w:p>"


def docx_of(body):
    document = docx.Document()
    document.element.body[:0] = list(parse_xml(f"<w:body {NAMESPACES}>{body}</w:body>"))
    return saved(document.save)


def zip_of(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def mail_of(body="See below.", attachments=(), **content):
    message = EmailMessage()
    message["Subject"] = "Order"
    message.set_content(body, **content)
    for name, data in dict(attachments).items():
        kind = {"maintype": "application", "subtype": "octet-stream"} if isinstance(data, bytes) else {}
        message.add_attachment(data, filename=name, **kind)
    return message


def rows_of(path, **options):
    """The rows of an input. It is read twice, as a run reads it."""
    with open_rows(path, ["text"], **options) as read:
        rows = list(read())
        assert rows == list(read())
    return rows
