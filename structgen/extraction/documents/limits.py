"""The limits on one document. docs/documents.md states them, and a test compares the two."""

MAX_FILE_BYTES = 100_000_000
# This counts what has to be parsed: a PDF's streams, the XML of a DOCX file, and HTML. Images don't count.
# It must stay below 75 MB, which is where pypdf itself stops unpacking a stream.
MAX_UNPACKED_BYTES = 50_000_000
MAX_PAGES = 5_000
MAX_CHARACTERS = 10_000_000
# An e-mail's own attachments have depth 1, and those of an e-mail that it forwards have depth 2.
MAX_ATTACHMENT_DEPTH = 5
